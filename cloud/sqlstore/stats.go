package sqlstore

import (
	"context"
	"time"

	"rsscloud/cloud"
)

// Totals counts what the store holds. It reads every feed.
func (s *Store) Totals(ctx context.Context) (t cloud.Totals, err error) {
	_, err = s.read.queryRow(`SELECT count(*), count(*) FILTER (WHERE `+isWanted+`),
		count(*) FILTER (WHERE listed = ?), count(*) FILTER (WHERE listed = ?), coalesce(sum(subscribers), 0), max(changed_at),
		(SELECT count(*) FROM blocks), (SELECT count(*) FROM tokens) FROM feeds`,
		args{int64(cloud.ListingLinked), int64(cloud.ListingWithheld)},
		&t.Feeds, &t.Wanted, &t.Listed, &t.Withheld, &t.Subscriptions, asTime(&t.LastChange), &t.Blocks, &t.Tokens)
	if err != nil {
		return t, err
	}
	t.Backlog, err = s.Backlog(ctx)
	return t, err
}

// Backlog counts the work that waits, and the size of the data. It reads no feed.
func (s *Store) Backlog(context.Context) (b cloud.Backlog, err error) {
	_, err = s.read.queryRow(`SELECT (SELECT count(*) FROM subscriptions WHERE due IS NOT NULL AND due < ?),
		(SELECT count(*) FROM fanouts WHERE slice = 0)`, args{never}, &b.Owed, &b.FanOuts)
	if err != nil {
		return b, err
	}
	b.Bytes, err = s.bytesInUse()
	return b, err
}

// TopNetworks returns the networks that have made the most feeds wanted.
func (s *Store) TopNetworks(_ context.Context, limit int) ([]cloud.Weight, error) {
	var w cloud.Weight
	return collect(s.read, &w, `SELECT network, feeds FROM callers WHERE feeds > 0 ORDER BY feeds DESC, network LIMIT ?`,
		args{limit}, &w.Target, &w.Count)
}

// WalkFeeds calls feed for every feed, and subscription with the protocol and callback of every live subscription. It reads
// them range by range.
func (s *Store) WalkFeeds(ctx context.Context, now time.Time, feed func(cloud.FeedSummary), subscription func(cloud.Protocol, string)) error {
	return s.eachRange(ctx, "feeds", rowsPerWrite, func(first, last int64) error {
		subscribers := map[int64]int{} // by feed
		var feedID, protocol int64
		var callback string
		onSubscription := func() {
			subscribers[feedID]++
			subscription(cloud.Protocol(protocol), callback)
		}
		err := s.read.queryRows(`SELECT feed_id, protocol, callback FROM subscriptions WHERE feed_id BETWEEN ? AND ? AND expires > ?`,
			args{first, last, millis(now)}, onSubscription, &feedID, &protocol, &callback)
		if err != nil {
			return err
		}

		var f cloud.FeedSummary
		onFeed := func() {
			f.Subscribers = subscribers[f.ID]
			feed(f)
		}
		return s.read.queryRows(`SELECT id, url, listed, changed_at FROM feeds WHERE id BETWEEN ?1 AND ?2`,
			args{first, last}, onFeed, &f.ID, &f.URL, &f.Listing, asTime(&f.Changed))
	})
}

// DescribeFeeds returns those of the feeds that still exist, in the same order, with their present URLs, titles, listings
// and times of change.
func (s *Store) DescribeFeeds(_ context.Context, feeds []cloud.FeedSummary) ([]cloud.FeedSummary, error) {
	described := make([]cloud.FeedSummary, 0, len(feeds))
	err := inGroups(feeds, func(group []cloud.FeedSummary) error {
		stored := make(map[int64]cloud.FeedSummary, len(group))
		var row cloud.FeedSummary
		params := appendEach(args{}, group, func(f cloud.FeedSummary) int64 { return f.ID })
		err := s.read.queryRows(`SELECT id, url, title, listed, changed_at FROM feeds WHERE id IN `+placeholders(len(group)),
			params, func() { stored[row.ID] = row }, &row.ID, &row.URL, &row.Title, &row.Listing, asTime(&row.Changed))
		if err != nil {
			return err
		}
		for _, asked := range group {
			if f, ok := stored[asked.ID]; ok {
				f.Subscribers = asked.Subscribers
				described = append(described, f)
			}
		}
		return nil
	})
	return described, err
}
