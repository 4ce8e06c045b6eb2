package sqlstore

import (
	"context"
	"errors"
	"fmt"

	"rsscloud/cloud"
)

// A sweeper deletes or repairs one kind of row. It stands in the same file as the other code for that kind.
type sweeper func(context.Context, cloud.Retention) error

// Sweep deletes what is past its retention, and reports whether the data is still over its size limit.
//
// It walks the tables in short steps. Indexes on the times would make a sweep faster, but every other write slower.
func (s *Store) Sweep(ctx context.Context, r cloud.Retention) (full bool, err error) {
	sweepers := []sweeper{
		s.renewAccounts,
		s.sweepLists,
		s.sweepFollows,
		s.sweepSubscriptions,
		s.sweepCallers,
		s.sweepCheckTasks,
		s.logSweeper("history"),
		s.logSweeper("attempts"),
		s.sweepQueries,
		s.logSweeper("track_matches"),
		s.logSweeper("track_entries"),
		s.sweepEvents,
		s.sweepFeeds,
		s.sweepPolls,
		s.sweepContents,
		s.sweepMemory,
		s.sweepUploads,
	}
	for _, sweep := range sweepers {
		err := sweep(ctx, r)
		if err != nil && !errors.Is(err, errStopWalk) {
			return false, fmt.Errorf("sweep: %w", err)
		}
	}
	if err := s.writeNotice(cloud.NoticeLog, ""); err != nil {
		return false, err
	}
	return s.makeRoom(ctx, r.MaxBytes)
}

// sweepCallers forgets the networks that no longer have any wanted feed counted against them.
func (s *Store) sweepCallers(ctx context.Context, _ cloud.Retention) error {
	return s.exclusiveStep(ctx, func(tx *session) error { return tx.exec(`DELETE FROM callers WHERE feeds <= 0`) })
}

// logSweeper returns the sweeper for a log: a table that has the columns id and at, and whose rows are only appended.
func (s *Store) logSweeper(table string) sweeper {
	return func(ctx context.Context, r cloud.Retention) error {
		return s.eachRange(ctx, table, rowsPerWrite, func(first, last int64) error {
			// The walk ends at the first recent row. A row that a wrong clock dated in the future does not end it.
			reachedRecent, err := s.read.exists(`SELECT 1 FROM `+table+` WHERE id BETWEEN ? AND ? AND at BETWEEN ? AND ? LIMIT 1`,
				first, last, millis(r.History), millis(r.Now))
			if err != nil {
				return err
			}
			if err := s.trimLog(ctx, table, first, last, millis(r.History)); err != nil {
				return err
			}
			if reachedRecent {
				return errStopWalk
			}
			return nil
		})
	}
}

// trimLog deletes the rows in a range of ids that are dated before a time. It never deletes the log's last row, because
// the next row's id must be greater than that one's.
func (s *Store) trimLog(ctx context.Context, table string, first, last, before int64) error {
	return s.sharedStep(ctx, func(tx *session) error {
		return tx.exec(`DELETE FROM `+table+` WHERE id BETWEEN ? AND ? AND at < ? AND id < (SELECT max(id) FROM `+table+`)`, first, last, before)
	})
}
