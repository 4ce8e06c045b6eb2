package sqlstore

import (
	"cmp"
	"context"
	"time"

	"rsscloud/cloud"
)

// FeedReport counts a feed's subscriptions in one pass. Grouping by protocol would sort them first.
func (s *Store) FeedReport(_ context.Context, feedID int64, now time.Time) (r cloud.FeedReport, err error) {
	var stored int
	if _, err := s.read.row(`SELECT title, changed_at, named_until > 0, subscribers, (SELECT min(due) FROM tasks WHERE kind = ?2 AND key BETWEEN url AND url || ' ~')
		FROM feeds WHERE id = ?1`, args{feedID, int64(cloud.TaskRecheck)}, &r.Title, when(&r.Changed), &r.Followed, &stored, when(&r.NextLook)); err != nil {
		return r, err
	}
	var live [cloud.XMPP + 1]int
	_, err = s.read.row(`SELECT count(*) FILTER (WHERE protocol = 1), count(*) FILTER (WHERE protocol = 2), count(*) FILTER (WHERE protocol = 3),
		count(*) FILTER (WHERE protocol = 4), count(*) FILTER (WHERE protocol = 5), count(*) FILTER (WHERE protocol = 6),
		count(*) FILTER (WHERE protocol = 7), count(*) FILTER (WHERE protocol = 8), count(due), min(due)
		FROM subscriptions WHERE feed_id = ? AND expires > ?`, args{feedID, ms(now)},
		&live[1], &live[2], &live[3], &live[4], &live[5], &live[6], &live[7], &live[8], &r.Owed, when(&r.NextRetry))
	r.Live = map[cloud.Protocol]int{}
	for p, n := range live {
		if stored -= n; n > 0 {
			r.Live[cloud.Protocol(p)] = n
		}
	}
	r.Expired = max(stored, 0) // some may have been added between the two reads
	return r, err
}

// leastListed is the least value of listed that is public. Even where all feeds are, those withheld are not.
func leastListed(all bool) int64 {
	if all {
		return 0
	}
	return 1
}

// activitySpan is how many records Activity looks back over.
const activitySpan = 5000

// Activity returns the newest records of all feeds, or of the listed.
func (s *Store) Activity(_ context.Context, after int64, all bool, limit int) (records []cloud.Activity, cursor int64, err error) {
	if _, err := s.read.row(`SELECT coalesce(max(id), 0) FROM history`, nil, &cursor); err != nil || cursor == after {
		return nil, after, err
	}
	var a cloud.Activity
	records, err = collect(s.read, &a, `SELECT `+recordColumns+`, url, subscribers FROM history h JOIN feeds f ON f.id = feed_id
		WHERE h.id > ? AND h.id <= ? AND listed >= ? ORDER BY h.id DESC LIMIT ?`,
		args{max(after, cursor-activitySpan), cursor, leastListed(all), limit}, append(recordFields(&a.Record), &a.URL, &a.Subscribers)...)
	return records, cursor, err
}

// SubscriptionState returns a subscription.
func (s *Store) SubscriptionState(_ context.Context, feedID, key int64) (*cloud.SubscriptionState, error) {
	var st cloud.SubscriptionState
	found, err := s.read.row(`SELECT protocol, secret IS NOT NULL, expires, has, due IS NOT NULL, due IS NOT NULL AND claimed > 0, due
		FROM subscriptions WHERE feed_id = ? AND key = ?`, args{feedID, key},
		&st.Protocol, &st.Signed, when(&st.Expires), &st.Has, &st.Owed, &st.Sending, when(&st.Due))
	if !found {
		return nil, err
	}
	return &st, err
}

// addAttempt keeps a subscription's newest records.
func addAttempt(tx *session, key int64, r *cloud.Record) error {
	err := tx.exec(`INSERT INTO attempts (key, at, outcome, version, micros, cause, status, detail) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
		key, ms(r.At), string(r.Outcome), r.Version, r.Took.Microseconds(), string(r.Cause), int64(r.Status), r.Detail)
	if err != nil {
		return err
	}
	return tx.exec(`DELETE FROM attempts WHERE id = (SELECT id FROM attempts WHERE key = ? ORDER BY id DESC LIMIT 1 OFFSET ?)`, key, cloud.KeptAttempts)
}

// Attempts returns a subscription's records.
func (s *Store) Attempts(_ context.Context, key int64) ([]cloud.Record, error) {
	r := cloud.Record{Kind: cloud.RecordNotification}
	return collect(s.read, &r, `SELECT at, outcome, version, micros * 1000, cause, status, detail FROM attempts WHERE key = ? ORDER BY id DESC`,
		args{key}, when(&r.At), &r.Outcome, &r.Version, &r.Took, &r.Cause, &r.Status, &r.Detail)
}

// LastTask returns the last task in a range of keys.
func (s *Store) LastTask(_ context.Context, kind cloud.TaskKind, first, last string) (*cloud.Task, error) {
	t := cloud.Task{Kind: kind}
	found, err := s.read.row(`SELECT key, due, claimed > 0, data FROM tasks WHERE kind = ? AND key BETWEEN ? AND ? ORDER BY key DESC LIMIT 1`,
		args{int64(kind), first, last}, &t.Key, when(&t.Due), &t.Claimed, &t.Data)
	if !found {
		return nil, err
	}
	return &t, err
}

// WalkFeeds reads the feeds and their subscriptions range by range.
func (s *Store) WalkFeeds(ctx context.Context, now time.Time, all bool, feed func(cloud.FeedSummary), subscription func(cloud.Protocol, string)) error {
	return s.eachRange(ctx, "feeds", rowsAtOnce, func(first, last int64) error {
		var id, protocol int64
		var callback string
		var f cloud.FeedSummary
		live := map[int64]int{}
		return cmp.Or(
			s.read.rows(`SELECT feed_id, protocol, callback FROM subscriptions WHERE feed_id BETWEEN ? AND ? AND expires > ?`,
				args{first, last, ms(now)}, func() { live[id]++; subscription(cloud.Protocol(protocol), callback) }, &id, &protocol, &callback),
			s.read.rows(`SELECT id, url, listed >= ?3, changed_at FROM feeds WHERE id BETWEEN ?1 AND ?2`,
				args{first, last, leastListed(all)}, func() { f.Subscribers = live[f.ID]; feed(f) }, &f.ID, &f.URL, &f.Listed, when(&f.Changed)))
	})
}

// DescribeFeeds reads the feeds' names.
func (s *Store) DescribeFeeds(_ context.Context, feeds []cloud.FeedSummary, all bool) ([]cloud.FeedSummary, error) {
	named := make([]cloud.FeedSummary, 0, len(feeds))
	err := inGroups(feeds, func(some []cloud.FeedSummary) error {
		var f cloud.FeedSummary
		found := make(map[int64]cloud.FeedSummary, len(some))
		ids, params := listOf(args{leastListed(all)}, some, func(f cloud.FeedSummary) int64 { return f.ID })
		err := s.read.rows(`SELECT id, url, title, changed_at FROM feeds WHERE listed >= ? AND id IN `+ids, params,
			func() { found[f.ID] = f }, &f.ID, &f.URL, &f.Title, when(&f.Changed))
		for _, asked := range some {
			if f, ok := found[asked.ID]; ok {
				f.Listed, f.Subscribers = true, asked.Subscribers
				named = append(named, f)
			}
		}
		return err
	})
	return named, err
}
