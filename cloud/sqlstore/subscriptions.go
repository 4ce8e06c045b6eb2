package sqlstore

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"rsscloud/cloud"
)

// leasesPerWrite keeps a registration for many feeds from holding up other writes.
const leasesPerWrite = 125

// Subscribe adds or renews subscriptions. It reports, for each, whether the caller's limit on feeds refused it.
func (s *Store) Subscribe(_ context.Context, g cloud.Grant) ([]bool, error) {
	refused := make([]bool, len(g.Leases))
	for first := 0; first < len(g.Leases); first += leasesPerWrite {
		end := min(first+leasesPerWrite, len(g.Leases))
		if err := s.subscribeBatch(&g, g.Leases[first:end], refused[first:end]); err != nil {
			return nil, err
		}
	}
	return refused, nil
}

// subscribeBatch saves some of a grant's leases in one write, and sets refused for each of them.
func (s *Store) subscribeBatch(g *cloud.Grant, leases []cloud.Lease, refused []bool) error {
	keys := make([]string, 0, 1+len(leases))
	keys = append(keys, g.Caller)
	for _, l := range leases {
		keys = append(keys, l.FeedURL)
	}
	return s.writeShared(keys, func(tx *session) error {
		current, err := isCurrentRequest(tx, g.Answer)
		if err != nil || !current {
			return err
		}
		for i, l := range leases {
			granted, err := subscribe(tx, g, l)
			if err != nil {
				return fmt.Errorf("subscribe: %w", err)
			}
			refused[i] = !granted
		}
		if refused[0] {
			return nil // The hub request stays stored until the subscriber has been sent its denial.
		}
		return finishRequest(tx, g.Answer)
	})
}

func subscribe(tx *session, g *cloud.Grant, l cloud.Lease) (granted bool, err error) {
	feed, err := wantForSubscriber(tx, wantRequest{
		url: l.FeedURL, alias: l.Alias, caller: g.Caller, maxFeeds: g.MaxFeeds, now: g.Now, poll: g.Poll,
	})
	if err != nil || feed.id == 0 {
		return false, err
	}
	if err := feed.keepContents(tx, g.BodyUntil, g.EntriesUntil); err != nil {
		return false, err
	}
	if tx.dialect.nodes() > 1 && l.Protocol.Fat() {
		if err := oweUnderNewSecret(tx, feed.id, l, g.Now); err != nil {
			return false, err
		}
	}
	// A new subscription is owed a notification if its feed changed while its consent was being tested. A renewal makes
	// whatever is owed due now.
	err = tx.exec(`INSERT INTO subscriptions (feed_id, key, expires, has, due, protocol, callback, topic, procedure, hub, secret, only_new)
		VALUES (?1, ?2, ?3, ?4, CASE WHEN ?5 > ?4 THEN ?6 END, ?7, ?8, ?9, ?10, ?11, ?12, ?13)
		ON CONFLICT (feed_id, key) DO UPDATE SET expires = ?3, protocol = ?7, callback = ?8, topic = ?9, procedure = ?10, hub = ?11, secret = ?12,
			only_new = ?13, due = CASE WHEN subscriptions.due IS NOT NULL THEN ?6 END, attempts = 0`,
		feed.id, l.Key(), millis(g.Expires), min(l.Noted, feed.version), feed.version, millis(g.Now),
		int64(l.Protocol), l.Callback, storedTopic(l), l.Procedure, l.Hub, blobOrNull(l.Secret), l.OnlyNew)
	return true, err
}

// storedTopic returns a lease's topic as it is stored: empty if it is spelled like the feed's URL.
func storedTopic(l cloud.Lease) string {
	if l.Topic == l.FeedURL {
		return ""
	}
	return l.Topic
}

// A subscribedFeed is what adding a subscription needs to know of its feed.
type subscribedFeed struct {
	id, version             int64
	wanted                  bool
	bodyUntil, entriesUntil int64
}

// wantForSubscriber reads a feed, and makes it wanted if it is not. The id is 0 if the caller has reached its limit.
func wantForSubscriber(tx *session, w wantRequest) (*subscribedFeed, error) {
	f := new(subscribedFeed)
	_, err := tx.queryRow(`SELECT id, version, `+isWanted+`, body_until, entries_until FROM feeds WHERE url = ?`,
		args{w.url}, &f.id, &f.version, &f.wanted, &f.bodyUntil, &f.entriesUntil)
	if err != nil || f.wanted {
		return f, err
	}
	f.id, err = startWanting(tx, f.id, w)
	return f, err
}

// keepContents has the feed's bodies and entries stored until at least the given times. It writes only if one of them is
// later than the feed's.
func (f *subscribedFeed) keepContents(tx *session, bodyUntil, entriesUntil time.Time) error {
	if millis(bodyUntil) <= f.bodyUntil && millis(entriesUntil) <= f.entriesUntil {
		return nil
	}
	f.bodyUntil = max(f.bodyUntil, millis(bodyUntil))
	f.entriesUntil = max(f.entriesUntil, millis(entriesUntil))
	return keepContents(tx, f.id, bodyUntil, entriesUntil)
}

// oweUnderNewSecret makes a notification owed if a renewal replaces the subscriber's secret while one may be on its way.
// Another node may still sign that one with the old secret, and the subscriber would answer 2xx and discard it. If it is
// a retry that has been claimed, resend keeps its success from counting.
func oweUnderNewSecret(tx *session, feedID int64, l cloud.Lease, now time.Time) error {
	return tx.exec(`UPDATE subscriptions SET due = ?4,
		resend = CASE WHEN +claimed = 0 OR due IS NULL THEN resend ELSE 1 END,
		claimed = CASE WHEN due IS NULL THEN 0 ELSE claimed END,
		has = coalesce((SELECT from_version FROM fanouts WHERE feed_id = ?1 AND slice = 0 AND due IS NULL AND from_version > has), has)
		WHERE feed_id = ?1 AND key = ?2 AND secret IS DISTINCT FROM ?3
		AND (due IS NOT NULL OR EXISTS (SELECT 1 FROM fanouts WHERE feed_id = ?1 AND to_version > has))`,
		feedID, l.Key(), blobOrNull(l.Secret), millis(now))
}

// Unsubscribe removes a subscription.
func (s *Store) Unsubscribe(_ context.Context, feedURL string, key int64, a cloud.Answer) error {
	return s.writeShared([]string{feedURL}, func(tx *session) error {
		current, err := isCurrentRequest(tx, a)
		if err != nil || !current {
			return err
		}
		err = tx.exec(`DELETE FROM subscriptions WHERE feed_id = (SELECT id FROM feeds WHERE url = ?) AND key = ?`, feedURL, key)
		if err != nil {
			return err
		}
		return finishRequest(tx, a)
	})
}

// isCurrentRequest reports false if a answers a stored hub request that a later request has overtaken.
func isCurrentRequest(tx *session, a cloud.Answer) (bool, error) {
	if !a.Stored {
		return true, nil
	}
	return hasTask(tx, cloud.TaskVerify, a.Key)
}

// finishRequest deletes the hub request that a answers, if any, and all earlier ones for the same subscription.
func finishRequest(tx *session, a cloud.Answer) error {
	if a.Key == "" {
		return nil
	}
	err := tx.exec(`DELETE FROM tasks WHERE kind = ? AND key BETWEEN ? AND ?`, int64(cloud.TaskVerify), a.FirstKey, a.Key)
	if err != nil || a.Put == nil {
		return err
	}
	return putTask(tx, *a.Put)
}

// sweepSubscriptions walks all subscriptions in ranges, and sweeps each range.
func (s *Store) sweepSubscriptions(ctx context.Context, r cloud.Retention) error {
	var after cloud.SubscriptionID
	for {
		last := cloud.SubscriptionID{FeedID: math.MaxInt64}
		more, err := s.read.queryRow(`SELECT feed_id, key FROM subscriptions WHERE (feed_id, key) > (?, ?) ORDER BY feed_id, key LIMIT 1 OFFSET ?`,
			args{after.FeedID, after.Key, rowsPerWrite}, &last.FeedID, &last.Key)
		if err != nil {
			return err
		}
		if err := s.sweepSubscriptionRange(ctx, r, after, last); err != nil {
			return err
		}
		if !more || ctx.Err() != nil {
			return ctx.Err()
		}
		after = last
	}
}

// sweepSubscriptionRange deletes the subscriptions in a range that expired long ago, and makes misdated retries due.
func (s *Store) sweepSubscriptionRange(ctx context.Context, r cloud.Retention, after, last cloud.SubscriptionID) error {
	inRange := `(feed_id, key) > (?, ?) AND (feed_id, key) <= (?, ?)`
	bounds := args{after.FeedID, after.Key, last.FeedID, last.Key}
	if after.FeedID == last.FeedID {
		// With a pair as the upper bound, PostgreSQL would read on to the end of the feed's subscriptions at every step.
		inRange = `feed_id = ? AND key > ? AND key <= ?`
		bounds = args{after.FeedID, after.Key, last.Key}
	}

	const isExpired = `expires < ?`
	expired := args{millis(r.Subscriptions)}
	// Only a wrong clock can put a retry this far in the future, or leave a live subscription's retry at never.
	const isMisdated = `+due > ? AND (+due < ? OR expires > ?)`
	misdated := args{millis(r.Now.Add(r.LongestWait)), never, millis(r.Now)}

	found, err := s.read.exists(`SELECT 1 FROM subscriptions WHERE `+inRange+` AND (`+isExpired+` OR `+isMisdated+`) LIMIT 1`,
		slices.Concat(bounds, expired, misdated)...)
	if err != nil || !found {
		return err
	}
	return s.exclusiveStep(ctx, func(tx *session) error {
		err := tx.exec(`DELETE FROM subscriptions WHERE `+inRange+` AND `+isExpired, slices.Concat(bounds, expired)...)
		if err != nil {
			return err
		}
		return tx.exec(`UPDATE subscriptions SET due = ? WHERE `+inRange+` AND `+isMisdated,
			slices.Concat(args{millis(r.Now)}, bounds, misdated)...)
	})
}
