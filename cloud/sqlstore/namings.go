package sqlstore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"rsscloud/cloud"
)

// LookUp fills in what is known of feeds.
func (s *Store) LookUp(_ context.Context, feeds []cloud.NamedFeed) (err error) {
	for i := 0; err == nil && i < len(feeds); i++ {
		f := &feeds[i]
		_, err = s.read.row(`SELECT id, named_until, entries_until FROM feeds WHERE url = ?`, args{f.URL}, &f.ID, when(&f.Until), when(&f.EntriesUntil))
	}
	return err
}

// writeEach runs a step for each item, in commits too short to hold up other writes. keys gives an item's, as
// for writeRows.
func writeEach[T any](s *Store, items []T, keys func(T) []string, step func(*session, T) error) error {
	for few := range slices.Chunk(items, leasesAtOnce) {
		var all []string
		for _, item := range few {
			all = append(all, keys(item)...)
		}
		err := s.writeRows(all, func(tx *session) (err error) {
			for i := 0; err == nil && i < len(few); i++ {
				err = step(tx, few[i])
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Name makes feeds wanted.
func (s *Store) Name(_ context.Context, n cloud.Naming) error {
	keys := func(f *cloud.NamedFeed) []string { return []string{n.Caller, f.URL} }
	return writeEach(s, n.Feeds, keys, func(tx *session, f *cloud.NamedFeed) error {
		if err := name(tx, n, f); err != nil {
			return fmt.Errorf("name a feed: %w", err)
		}
		return nil
	})
}

func name(tx *session, n cloud.Naming, f *cloud.NamedFeed) error {
	var wanted bool
	f.ID, f.Unread = 0, true
	_, err := tx.row(`SELECT id, subscribers > 0 OR named_until > 0, named_until = 0 AND coalesce(length(digest), 0) = 0
		FROM feeds WHERE url = ?`, args{f.URL}, &f.ID, &wanted, &f.Unread)
	if err == nil && !wanted {
		f.ID, err = want(tx, wanting{f.ID, f.URL, f.Alias, n.Caller, n.MaxFeeds, n.Now, n.Poll})
	}
	if f.OverLimit = f.ID == 0; err != nil || f.OverLimit {
		return err
	}
	if f.Unread && n.QueueBaselines {
		if err := putTask(tx, cloud.Task{Kind: cloud.TaskBaseline, Key: f.URL, Due: n.Now}); err != nil {
			return err
		}
	}
	return tx.exec(raiseNamed, f.ID, ms(n.Until), ms(n.EntriesUntil))
}

const raiseNamed = `UPDATE feeds SET named_until = CASE WHEN ?2 > named_until THEN ?2 ELSE named_until END,
	entries_until = CASE WHEN ?3 > entries_until THEN ?3 ELSE entries_until END WHERE id = ?1`

// KeepNamed raises the times of feeds that are still named.
func (s *Store) KeepNamed(_ context.Context, feedIDs []int64, until, entriesUntil time.Time) error {
	return writeEach(s, feedIDs, func(int64) []string { return []string{"namings"} }, func(tx *session, id int64) error {
		return tx.exec(raiseNamed+` AND named_until > 0`, id, ms(until), ms(entriesUntil))
	})
}

// sweepNamings ends the namings that have run out.
func (s *Store) sweepNamings(ctx context.Context, r cloud.Retention) error {
	const ended = ` id BETWEEN ?1 AND ?2 AND named_until > 0 AND named_until < ?3`
	return s.eachRange(ctx, "feeds", rowsAtOnce, func(first, last int64) error {
		params := args{first, last, ms(r.Contents)}
		var work bool
		if _, err := s.read.row(`SELECT EXISTS (SELECT 1 FROM feeds WHERE`+ended+`)`, params, &work); !work {
			return err
		}
		return s.step(ctx, func(tx *session) error { return tx.exec(`UPDATE feeds SET named_until = 0 WHERE`+ended, params...) })
	})
}
