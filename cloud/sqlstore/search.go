package sqlstore

import (
	"cmp"
	"context"
	"math"
	"strings"
	"time"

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
		AND (?4 = '' OR `+network+` = ?4) AND (NOT ?5 OR listed < 0) ORDER BY id LIMIT ?6`,
		args{from, cmp.Or(next, math.MaxInt64), containing(f.Text), f.Network, f.Withheld, limit + 1},
		&e.ID, &e.URL, &e.Title, &e.Subscribers, &e.Version, when(&e.Changed), &e.Network, &e.Listed, &e.Withheld)
	if len(found) > limit {
		return found[:limit], found[limit].ID, err
	}
	return found, next, err
}

// subscriptionsFrom returns the bounds of the next subscriptions, as the parameters of inSpan, and what follows them.
func (s *Store) subscriptionsFrom(from cloud.SubscriptionID, lastFeed int64) (span args, next cloud.SubscriptionID, err error) {
	_, err = s.read.row(`SELECT feed_id, key FROM subscriptions WHERE (feed_id, key) >= (?, ?) AND feed_id <= ?
		ORDER BY feed_id, key LIMIT 1 OFFSET ?`, args{from.FeedID, from.Key, lastFeed, scanRows}, &next.FeedID, &next.Key)
	end := cmp.Or(next, cloud.SubscriptionID{FeedID: lastFeed, Key: math.MaxInt64})
	return args{from.FeedID, from.Key, end.FeedID, end.Key}, next, err
}

const inSpan = ` FROM subscriptions WHERE (feed_id, key) >= (?1, ?2) AND (feed_id, key) < (?3, ?4) `

// ScanSubscriptions returns the matches among the next subscriptions.
func (s *Store) ScanSubscriptions(_ context.Context, f cloud.SubscriptionFilter, from cloud.SubscriptionID, limit int) ([]cloud.SubscriptionEntry, cloud.SubscriptionID, error) {
	span, next, err := s.subscriptionsFrom(from, cmp.Or(f.FeedID, math.MaxInt64))
	if err != nil {
		return nil, next, err
	}
	var e cloud.SubscriptionEntry
	found, err := collect(s.read, &e, `SELECT feed_id, key, (SELECT url FROM feeds WHERE id = feed_id), callback, protocol, expires,
		due IS NOT NULL, attempts, due`+inSpan+`AND (NOT ?6 OR due IS NOT NULL) AND callback LIKE ?5 ESCAPE '!' ORDER BY feed_id, key LIMIT ?7`,
		append(span, containing(f.Text), f.Owed, limit+1),
		&e.ID.FeedID, &e.ID.Key, &e.FeedURL, &e.Callback, &e.Protocol, when(&e.Expires), &e.Owed, &e.Attempts, when(&e.Due))
	if len(found) > limit {
		return found[:limit], found[limit].ID, err
	}
	return found, next, err
}

// EachURL reads in short steps, and rests after each for as long as it took: one long read would keep the log of
// writes from being reused, and take a core from notifications.
func (s *Store) EachURL(ctx context.Context, feed, callback func(url string)) error {
	var url string
	step := func(query string, params args, each func(string)) error {
		start := time.Now()
		err := s.read.rows(query, params, func() { each(url) }, &url)
		time.Sleep(time.Since(start))
		return cmp.Or(err, ctx.Err())
	}
	err := s.eachRange(ctx, "feeds", scanRows, func(first, last int64) error {
		return step(`SELECT url FROM feeds WHERE id BETWEEN ? AND ?`, args{first, last}, feed)
	})
	for from, more := (cloud.SubscriptionID{}), true; more && err == nil; more = from.FeedID != 0 {
		var span args
		if span, from, err = s.subscriptionsFrom(from, math.MaxInt64); err == nil {
			err = step(`SELECT callback`+inSpan, span, callback)
		}
	}
	return err
}
