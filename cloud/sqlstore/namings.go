package sqlstore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"rsscloud/cloud"
)

// LookUp fills in what is known of feeds.
func (s *Store) LookUp(_ context.Context, feeds []cloud.FollowedFeed) error {
	return inGroups(feeds, func(group []cloud.FollowedFeed) error {
		var f cloud.FollowedFeed
		urls, params := listOf(nil, group, urlOf)
		return s.read.rows(`SELECT url, id, named_until, entries_until FROM feeds WHERE url IN `+urls, params, func() {
			asked := &group[slices.IndexFunc(group, func(asked cloud.FollowedFeed) bool { return asked.URL == f.URL })]
			asked.ID, asked.Until, asked.EntriesUntil = f.ID, f.Until, f.EntriesUntil
		}, &f.URL, &f.ID, when(&f.Until), when(&f.EntriesUntil))
	})
}

func urlOf(f cloud.FollowedFeed) string { return f.URL }

// FollowFeeds makes distinct feeds wanted.
func (s *Store) FollowFeeds(_ context.Context, n cloud.FollowRequest) error {
	keys := func(f *cloud.FollowedFeed) []string { return []string{n.Caller, f.URL} }
	return writeGroups(s, n.Feeds, keys, func(tx *session, group []*cloud.FollowedFeed) error {
		if err := name(tx, n, group); err != nil {
			return fmt.Errorf("name feeds: %w", err)
		}
		return nil
	})
}

func name(tx *session, n cloud.FollowRequest, feeds []*cloud.FollowedFeed) error {
	type state struct {
		id           int64
		wanted, read bool
	}
	var url string
	var row state
	known := map[string]state{}
	urls, params := listOf(nil, feeds, func(f *cloud.FollowedFeed) string { return f.URL })
	err := tx.rows(`SELECT url, id, subscribers > 0 OR named_until > 0, named_until > 0 OR coalesce(length(digest), 0) > 0
		FROM feeds WHERE url IN `+urls, params, func() { known[url] = row }, &url, &row.id, &row.wanted, &row.read)
	for i := 0; err == nil && i < len(feeds); i++ {
		f, was := feeds[i], known[feeds[i].URL]
		if f.ID, f.Unread = was.id, !was.read; !was.wanted {
			f.ID, err = want(tx, wanting{f.ID, f.URL, f.Alias, n.Caller, n.MaxFeeds, n.Now, n.Poll})
		}
		if f.OverLimit = f.ID == 0; err == nil && !f.OverLimit && f.Unread && n.QueueBaselines {
			err = putTask(tx, cloud.Task{Kind: cloud.TaskBaseline, Key: f.URL, Due: n.Now})
		}
	}
	if err != nil {
		return err
	}
	ids, params := listOf(args{ms(n.Until), ms(n.EntriesUntil)}, feeds, func(f *cloud.FollowedFeed) int64 { return f.ID })
	return tx.exec(raiseNamed+ids, params...)
}

const raiseNamed = `UPDATE feeds SET named_until = CASE WHEN ?1 > named_until THEN ?1 ELSE named_until END,
	entries_until = CASE WHEN ?2 > entries_until THEN ?2 ELSE entries_until END WHERE id IN `

// KeepFollowed raises the times of feeds that are still named.
func (s *Store) KeepFollowed(_ context.Context, feedIDs []int64, until, entriesUntil time.Time) error {
	return writeGroups(s, feedIDs, func(int64) []string { return []string{"namings"} }, func(tx *session, group []int64) error {
		ids, params := listOf(args{ms(until), ms(entriesUntil)}, group, func(id int64) int64 { return id })
		return tx.exec(raiseNamed+ids+` AND named_until > 0`, params...)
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
