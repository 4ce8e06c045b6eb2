package sqlstore

import (
	"cmp"
	"context"
	"math"
	"strings"

	"rsscloud/cloud"
)

// scanRows is what one step of a search looks at, in a few milliseconds.
const scanRows = 5000

// containing returns the LIKE pattern, with ! as its escape, of the texts that hold part.
func containing(part string) string {
	return "%" + strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(part) + "%"
}

// ScanFeeds returns the matches among the next feeds.
func (s *Store) ScanFeeds(_ context.Context, f cloud.FeedFilter, from int64, limit int) (found []cloud.FeedEntry, next int64, err error) {
	if _, err := s.read.row(`SELECT id FROM feeds WHERE id >= ? ORDER BY id LIMIT 1 OFFSET ?`, args{from, scanRows}, &next); err != nil {
		return nil, 0, err
	}
	const network = `CASE WHEN subscribers > 0 OR named_until > 0 THEN wanted_by ELSE '' END`
	var e cloud.FeedEntry
	found, err = collect(s.read, &e, `SELECT id, url, title, subscribers, version, changed_at, `+network+`, listed > 0, listed < 0
		FROM feeds WHERE id >= ?1 AND id < ?2 AND (url LIKE ?3 ESCAPE '!' OR title LIKE ?3 ESCAPE '!')
		AND (?4 = '' OR `+network+` = ?4) AND (?5 = 0 OR listed < 0) ORDER BY id LIMIT ?6`,
		args{from, cmp.Or(next, math.MaxInt64), containing(f.Text), f.Network, f.Withheld, limit + 1},
		&e.ID, &e.URL, &e.Title, &e.Subscribers, &e.Version, when(&e.Changed), &e.Network, &e.Listed, &e.Withheld)
	if len(found) > limit {
		return found[:limit], found[limit].ID, err
	}
	return found, next, err
}

// ScanSubscriptions returns the matches among the next subscriptions.
func (s *Store) ScanSubscriptions(_ context.Context, f cloud.SubscriptionFilter, from cloud.SubscriptionID, limit int) ([]cloud.SubscriptionEntry, cloud.SubscriptionID, error) {
	var next cloud.SubscriptionID
	last := cloud.SubscriptionID{FeedID: cmp.Or(f.FeedID, math.MaxInt64), Key: math.MaxInt64}
	_, err := s.read.row(`SELECT feed_id, key FROM subscriptions WHERE (feed_id, key) >= (?, ?) AND feed_id <= ?
		ORDER BY feed_id, key LIMIT 1 OFFSET ?`, args{from.FeedID, from.Key, last.FeedID, scanRows}, &next.FeedID, &next.Key)
	if err != nil {
		return nil, next, err
	}
	end := cmp.Or(next, last)
	var e cloud.SubscriptionEntry
	found, err := collect(s.read, &e, `SELECT feed_id, key, (SELECT url FROM feeds WHERE id = feed_id), callback, protocol, expires,
		due IS NOT NULL, attempts, due FROM subscriptions WHERE (feed_id, key) >= (?1, ?2) AND (feed_id, key) < (?3, ?4)
		AND (?6 = 0 OR due IS NOT NULL) AND callback LIKE ?5 ESCAPE '!' ORDER BY feed_id, key LIMIT ?7`,
		args{from.FeedID, from.Key, end.FeedID, end.Key, containing(f.Text), f.Owed, limit + 1},
		&e.ID.FeedID, &e.ID.Key, &e.FeedURL, &e.Callback, &e.Protocol, when(&e.Expires), &e.Owed, &e.Attempts, when(&e.Due))
	if len(found) > limit {
		return found[:limit], found[limit].ID, err
	}
	return found, next, err
}
