package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"rsscloud/cloud"
)

// The rows that one step of a sweep looks at. Other writes wait for it, so it takes a few milliseconds at most.
const (
	rowsAtOnce   = 250
	feedsAtOnce  = 100
	piecesAtOnce = 8
)

// Sweep walks the tables in short steps. Indexes on the times would make it shorter, and every write longer.
func (s *Store) Sweep(ctx context.Context, r cloud.Retention) (full bool, err error) {
	for _, sweep := range []func(context.Context, cloud.Retention) error{
		s.renewAccounts, s.sweepLists, s.sweepNamings, s.sweepSubscriptions, s.sweepLog("history"), s.sweepLog("attempts"),
		s.sweepQueries, s.sweepLog("track_matches"), s.sweepLog("track_entries"),
		s.sweepEvents, s.sweepFeeds, s.sweepPolls, s.sweepContents, s.sweepUploads,
	} {
		if err := sweep(ctx, r); err != nil && !errors.Is(err, errReached) {
			return false, fmt.Errorf("sweep: %w", err)
		}
	}
	if err := s.post(cloud.NoticeLog, ""); err != nil {
		return false, err
	}
	return s.shrink(ctx, r)
}

// step runs one write of a sweep, and then leaves the writer to others for as long again.
func (s *Store) step(ctx context.Context, steps func(*session) error) error {
	return s.paced(ctx, &write{}, steps)
}

// trim is step for deleting rows that no other write relies on. These are most of a busy cloud's steps, and a cluster
// could not stop for each.
func (s *Store) trim(ctx context.Context, steps func(*session) error) error {
	return s.paced(ctx, &write{beside: true}, steps)
}

func (s *Store) paced(ctx context.Context, w *write, steps func(*session) error) error {
	var took time.Duration
	w.steps = func(tx *session) error {
		defer func(start time.Time) { took = time.Since(start) }(time.Now())
		return steps(tx)
	}
	if err := s.submit(w); err != nil {
		return err
	}
	time.Sleep(took)
	return ctx.Err()
}

func (s *Store) sweepSubscriptions(ctx context.Context, r cloud.Retention) error {
	var afterFeed, afterKey int64
	for more := true; more; {
		feed, key := int64(math.MaxInt64), int64(0)
		var err error
		if more, err = s.read.row(`SELECT feed_id, key FROM subscriptions WHERE (feed_id, key) > (?, ?) ORDER BY feed_id, key LIMIT 1 OFFSET ?`,
			args{afterFeed, afterKey, rowsAtOnce}, &feed, &key); err != nil {
			return err
		}
		inRange := args{afterFeed, afterKey, feed, key, ms(r.Subscriptions), ms(r.Now), ms(r.Now.Add(r.LongestWait)), int64(never)}
		within := ` (feed_id, key) > (?1, ?2) AND (feed_id, key) <= (?3, ?4) `
		if feed == afterFeed {
			// With a pair for its bound, PostgreSQL would read on to the feed's end at every step.
			within = ` feed_id = ?1 AND key > ?2 AND key <= ?4 `
		}
		// Only a wrong clock puts a retry this far off, or has a live subscription wait for a renewal.
		const misdated = `+due > ?7 AND (+due < ?8 OR expires > ?6)`
		var one int64
		work, err := s.read.row(`SELECT 1 FROM subscriptions WHERE`+within+`AND (expires < ?5 OR `+misdated+`) LIMIT 1`, inRange, &one)
		if work {
			err = s.step(ctx, func(tx *session) error {
				if err := tx.exec(`DELETE FROM subscriptions WHERE`+within+`AND expires < ?5`, inRange[:5]...); err != nil {
					return err
				}
				return tx.exec(`UPDATE subscriptions SET due = ?6 WHERE`+within+`AND `+misdated, inRange...)
			})
		}
		if err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		afterFeed, afterKey = feed, key
	}
	return s.step(ctx, func(tx *session) error {
		if err := tx.exec(`DELETE FROM callers WHERE feeds <= 0`); err != nil {
			return err
		}
		return tx.exec(`UPDATE tasks SET due = ?1 WHERE kind IN (?3, ?4) AND claimed = 0 AND due > ?2`,
			ms(r.Now), ms(r.Now.Add(r.LongestWait)), int64(cloud.TaskRecheck), int64(cloud.TaskBaseline))
	})
}

// errReached ends a walk that has come to the rows to keep.
var errReached = errors.New("reached")

// sweepLog returns the sweep of a table of records.
func (s *Store) sweepLog(table string) func(context.Context, cloud.Retention) error {
	return func(ctx context.Context, r cloud.Retention) error {
		return s.eachRange(ctx, table, rowsAtOnce, func(first, last int64) error {
			var reached bool
			// Rows that a wrong clock dated in the future are passed over.
			if _, err := s.read.row(`SELECT EXISTS (SELECT 1 FROM `+table+` WHERE id BETWEEN ? AND ? AND at BETWEEN ? AND ?)`,
				args{first, last, ms(r.History), ms(r.Now)}, &reached); err != nil {
				return err
			}
			if err := s.trimLog(ctx, table, first, last, ms(r.History)); err != nil || !reached {
				return err
			}
			return errReached
		})
	}
}

// trimLog deletes the rows of a range that are older than a time; but never a log's last, whose id the next must exceed.
func (s *Store) trimLog(ctx context.Context, table string, first, last, before int64) error {
	return s.trim(ctx, func(tx *session) error {
		return tx.exec(`DELETE FROM `+table+` WHERE id BETWEEN ? AND ? AND at < ? AND id < (SELECT max(id) FROM `+table+`)`, first, last, before)
	})
}

// eachRange calls do with the first and last ids of successive ranges of a table's rows.
func (s *Store) eachRange(ctx context.Context, table string, rows int, do func(first, last int64) error) error {
	for first, more := int64(0), true; more; {
		last := int64(math.MaxInt64)
		var err error
		if more, err = s.read.row(`SELECT id FROM `+table+` WHERE id >= ? ORDER BY id LIMIT 1 OFFSET ?`, args{first, rows}, &last); err != nil {
			return err
		}
		if err := cmp.Or(do(first, last), ctx.Err()); err != nil {
			return err
		}
		first = last + 1
	}
	return nil
}

// sweepFeeds forgets the feeds that nobody wants or has pinged lately, and the pages that no ping names any more.
// A withheld feed stays, or its next ping would list it again.
func (s *Store) sweepFeeds(ctx context.Context, r cloud.Retention) error {
	const (
		unused = `SELECT id FROM feeds WHERE id BETWEEN ?1 AND ?2 AND subscribers = 0 AND named_until = 0 AND touched_at < ?3 AND listed <> -1
			AND NOT EXISTS (SELECT 1 FROM fanouts WHERE feed_id = id) AND NOT EXISTS (SELECT 1 FROM hosted WHERE feed_id = id)`
		// A page is searched again at each ping, so one that was not, long before the feed's last, is out of use.
		// A hosted feed is its own page, which nobody searches.
		disused = ` listings WHERE feed_id BETWEEN ?1 AND ?2 AND changed_at < ?3 AND searched_at < ?3
			AND (SELECT listing_at FROM feeds WHERE id = feed_id) - searched_at > 86400000
			AND NOT EXISTS (SELECT 1 FROM hosted JOIN feeds ON id = hosted.feed_id WHERE hosted.feed_id = listings.feed_id AND url = page)`
	)
	return s.eachRange(ctx, "feeds", feedsAtOnce, func(first, last int64) error {
		params := args{first, last, ms(r.History)}
		var work bool
		if _, err := s.read.row(`SELECT EXISTS (`+unused+`) OR EXISTS (SELECT 1 FROM`+disused+`)`, params, &work); !work {
			return err
		}
		return s.step(ctx, func(tx *session) error {
			err := tx.execEach(params,
				`DELETE FROM aliases WHERE feed_id IN (`+unused+`)`,
				`DELETE FROM listings WHERE feed_id IN (`+unused+`)`,
				`DELETE FROM tasks WHERE kind = 6 AND key IN (SELECT url FROM feeds WHERE id IN (`+unused+`))`, // its poll, if polling is off
				`DELETE FROM feeds WHERE id IN (`+unused+`)`,
				`DELETE FROM`+disused)
			if err != nil {
				return err
			}
			return tx.exec(relist, first, last)
		})
	})
}

func (s *Store) sweepContents(ctx context.Context, r cloud.Retention) error {
	return s.eachRange(ctx, "contents", rowsAtOnce, func(first, last int64) error {
		var id int64
		ids, err := collect(s.read, &id, `SELECT c.id FROM contents c LEFT JOIN feeds f ON f.id = feed_id WHERE c.id BETWEEN ?1 AND ?2 AND (
			f.id IS NULL OR
			part = 0 AND (c.version < f.version OR body_until < ?3) OR
			part = 1 AND (at < ?4 OR entries_until < ?3 AND at < ?5))`, args{first, last, ms(r.Contents), ms(r.Entries), ms(r.Firehose)}, &id)
		return cmp.Or(err, s.dropContents(ctx, ids))
	})
}

func (s *Store) dropContents(ctx context.Context, ids []int64) error {
	for some := range slices.Chunk(ids, piecesAtOnce) {
		err := s.trim(ctx, func(tx *session) (err error) {
			for i := 0; err == nil && i < len(some); i++ {
				err = tx.exec(`DELETE FROM contents WHERE id = ?`, some[i])
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// shrink makes room in a store that is over its limit: bodies go first, as they can be fetched again, and then
// history. What is owed stays.
func (s *Store) shrink(ctx context.Context, r cloud.Retention) (full bool, err error) {
	whileFull := func(free func(first, last int64) error) func(first, last int64) error {
		return func(first, last int64) error {
			if full, err := s.Over(r.MaxBytes); !full {
				return cmp.Or(err, errReached)
			}
			return free(first, last)
		}
	}
	err = s.eachRange(ctx, "contents", 8*piecesAtOnce, whileFull(func(first, last int64) error {
		var id int64
		ids, err := collect(s.read, &id, `SELECT id FROM contents WHERE id BETWEEN ? AND ? AND part = 0`, args{first, last}, &id)
		return cmp.Or(err, s.dropContents(ctx, ids))
	}))
	for _, table := range []string{"attempts", "history"} {
		if err == nil {
			err = s.eachRange(ctx, table, rowsAtOnce, whileFull(func(first, last int64) error {
				return s.trimLog(ctx, table, first, last, never)
			}))
		}
	}
	if err != nil && !errors.Is(err, errReached) {
		return false, fmt.Errorf("make room: %w", err)
	}
	return s.Over(r.MaxBytes)
}

// Over reports whether the data takes more than so many bytes.
func (s *Store) Over(limit int64) (bool, error) {
	var size int64
	_, err := s.read.row(s.dialect.Size, nil, &size)
	return size > limit, err
}
