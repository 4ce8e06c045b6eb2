package sqlstore

import (
	"context"
	"time"

	"rsscloud/cloud"
)

// Totals counts what the store holds. It reads every feed.
func (s *Store) Totals(context.Context) (t cloud.Totals, err error) {
	_, err = s.read.queryRow(`SELECT count(*), count(*) FILTER (WHERE `+isWanted+`),
		count(*) FILTER (WHERE listed = ?), count(*) FILTER (WHERE listed = ?), coalesce(sum(subscribers), 0), max(changed_at),
		(SELECT count(*) FROM subscriptions WHERE due IS NOT NULL AND due < ?), (SELECT count(*) FROM fanouts WHERE slice = 0),
		(SELECT count(*) FROM blocks), (SELECT count(*) FROM tokens) FROM feeds`,
		args{int64(listingLinked), int64(listingWithheld), never},
		&t.Feeds, &t.Wanted, &t.Listed, &t.Withheld, &t.Subscriptions, asTime(&t.LastChange), &t.Owed, &t.FanOuts, &t.Blocks, &t.Tokens)
	if err != nil {
		return t, err
	}
	t.Bytes, err = s.bytesInUse()
	return t, err
}

// TopNetworks returns the networks that have made the most feeds wanted.
func (s *Store) TopNetworks(_ context.Context, limit int) ([]cloud.Weight, error) {
	var w cloud.Weight
	return collect(s.read, &w, `SELECT network, feeds FROM callers WHERE feeds > 0 ORDER BY feeds DESC, network LIMIT ?`,
		args{limit}, &w.Target, &w.Count)
}

// WalkFeeds calls feed for every feed, and subscription with the protocol and callback of every live subscription. It reads
// them range by range. all says whether the cloud lists all feeds.
func (s *Store) WalkFeeds(ctx context.Context, now time.Time, all bool, feed func(cloud.FeedSummary), subscription func(cloud.Protocol, string)) error {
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
		return s.read.queryRows(`SELECT id, url, listed >= ?3, changed_at FROM feeds WHERE id BETWEEN ?1 AND ?2`,
			args{first, last, leastPublicListing(all)}, onFeed, &f.ID, &f.URL, &f.Listed, asTime(&f.Changed))
	})
}

// DescribeFeeds returns those of the feeds that are still public, in the same order, with their present URLs, titles and
// times of change.
func (s *Store) DescribeFeeds(_ context.Context, feeds []cloud.FeedSummary, all bool) ([]cloud.FeedSummary, error) {
	described := make([]cloud.FeedSummary, 0, len(feeds))
	err := inGroups(feeds, func(group []cloud.FeedSummary) error {
		public := make(map[int64]cloud.FeedSummary, len(group))
		row := cloud.FeedSummary{Listed: true}
		params := appendEach(args{leastPublicListing(all)}, group, func(f cloud.FeedSummary) int64 { return f.ID })
		err := s.read.queryRows(`SELECT id, url, title, changed_at FROM feeds WHERE listed >= ? AND id IN `+placeholders(len(group)),
			params, func() { public[row.ID] = row }, &row.ID, &row.URL, &row.Title, asTime(&row.Changed))
		if err != nil {
			return err
		}
		for _, asked := range group {
			if f, ok := public[asked.ID]; ok {
				f.Subscribers = asked.Subscribers
				described = append(described, f)
			}
		}
		return nil
	})
	return described, err
}
