package sqlstore

import (
	"cmp"
	"context"
	"math"
	"strings"

	"rsscloud/cloud"
)

// rowsPerScan is the number of rows that one step of a search examines, which takes a few milliseconds.
const rowsPerScan = 5000

// likeContaining returns the LIKE pattern for the texts that contain part. Its escape character is !.
func likeContaining(part string) string {
	return "%" + strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(part) + "%"
}

// ScanFeeds examines some feeds from an id on, and returns up to limit that pass a filter. next is the id to go on from,
// or 0 at the end.
func (s *Store) ScanFeeds(_ context.Context, f cloud.FeedFilter, from int64, limit int) (found []cloud.FeedEntry, next int64, err error) {
	if _, err := s.read.queryRow(`SELECT id FROM feeds WHERE id >= ? ORDER BY id LIMIT 1 OFFSET ?`, args{from, rowsPerScan}, &next); err != nil {
		return nil, 0, err
	}
	end := cmp.Or(next, math.MaxInt64)

	var e cloud.FeedEntry
	const network = `CASE WHEN ` + isWanted + ` THEN wanted_by ELSE '' END`
	found, err = collect(s.read, &e, `SELECT id, url, title, subscribers, version, changed_at, `+network+`, listed
		FROM feeds WHERE id >= ?1 AND id < ?2 AND (url LIKE ?3 ESCAPE '!' OR title LIKE ?3 ESCAPE '!')
		AND (?4 = '' OR `+network+` = ?4) AND (?5 = 0 OR listed = `+literal(cloud.ListingWithheld)+`) ORDER BY id LIMIT ?6`,
		args{from, end, likeContaining(f.Text), f.Network, f.Withheld, limit + 1},
		&e.ID, &e.URL, &e.Title, &e.Subscribers, &e.Version, asTime(&e.Changed), &e.Network, &e.Listing)
	if len(found) > limit {
		return found[:limit], found[limit].ID, err
	}
	return found, next, err
}

// ScanSubscriptions is like ScanFeeds, for subscriptions.
func (s *Store) ScanSubscriptions(_ context.Context, f cloud.SubscriptionFilter, from cloud.SubscriptionID, limit int) ([]cloud.SubscriptionEntry, cloud.SubscriptionID, error) {
	lastFeedID := cmp.Or(f.FeedID, math.MaxInt64)
	var next cloud.SubscriptionID
	more, err := s.read.queryRow(`SELECT feed_id, key FROM subscriptions WHERE (feed_id, key) >= (?, ?) AND feed_id <= ?
		ORDER BY feed_id, key LIMIT 1 OFFSET ?`, args{from.FeedID, from.Key, lastFeedID, rowsPerScan}, &next.FeedID, &next.Key)
	if err != nil {
		return nil, next, err
	}
	end := cloud.SubscriptionID{FeedID: lastFeedID, Key: math.MaxInt64}
	if more {
		end = next
	}

	var e cloud.SubscriptionEntry
	found, err := collect(s.read, &e, `SELECT feed_id, key, (SELECT url FROM feeds WHERE id = feed_id), callback, protocol, expires,
		due IS NOT NULL, attempts, due FROM subscriptions WHERE (feed_id, key) >= (?1, ?2) AND (feed_id, key) < (?3, ?4)
		AND (?6 = 0 OR due IS NOT NULL) AND callback LIKE ?5 ESCAPE '!' ORDER BY feed_id, key LIMIT ?7`,
		args{from.FeedID, from.Key, end.FeedID, end.Key, likeContaining(f.Text), f.Owed, limit + 1},
		&e.ID.FeedID, &e.ID.Key, &e.FeedURL, &e.Callback, &e.Protocol, asTime(&e.Expires), &e.Owed, &e.Attempts, asTime(&e.Due))
	if len(found) > limit {
		return found[:limit], found[limit].ID, err
	}
	return found, next, err
}
