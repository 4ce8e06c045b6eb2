package sqlstore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"rsscloud/cloud"
)

// leasesAtOnce keeps a registration of many feeds from holding up other writes.
const leasesAtOnce = 125

// Subscribe adds or renews subscriptions.
func (s *Store) Subscribe(_ context.Context, g cloud.Grant) ([]bool, error) {
	refused := make([]bool, len(g.Leases))
	first := 0
	for leases := range slices.Chunk(g.Leases, leasesAtOnce) {
		keys := append(make([]string, 0, 1+len(leases)), g.Caller)
		for _, l := range leases {
			keys = append(keys, l.FeedURL)
		}
		err := s.writeRows(keys, func(tx *session) error {
			if current, err := isCurrent(tx, g.Answer); !current {
				return err
			}
			for i, l := range leases {
				granted, err := subscribe(tx, g, l)
				if err != nil {
					return fmt.Errorf("subscribe: %w", err)
				}
				refused[first+i] = !granted
			}
			if refused[first] {
				return nil // the request stays, for its denial
			}
			return answer(tx, g.Answer)
		})
		if err != nil {
			return nil, err
		}
		first += len(leases)
	}
	return refused, nil
}

func subscribe(tx *session, g cloud.Grant, l cloud.Lease) (granted bool, err error) {
	var id, version, wanted, bodyUntil, entriesUntil int64
	_, err = tx.row(`SELECT id, version, subscribers + named_until, body_until, entries_until FROM feeds WHERE url = ?`,
		args{l.FeedURL}, &id, &version, &wanted, &bodyUntil, &entriesUntil)
	if err == nil && wanted == 0 {
		id, err = want(tx, wanting{id, l.FeedURL, l.Alias, g.Caller, g.MaxFeeds, g.Now, g.Poll})
	}
	if id == 0 || err != nil {
		return false, err
	}
	if ms(g.BodyUntil) > bodyUntil || ms(g.EntriesUntil) > entriesUntil {
		if err := keepContent(tx, id, g.BodyUntil, g.EntriesUntil); err != nil {
			return false, err
		}
	}
	if c := tx.dialect.Cluster; c != nil && c.Nodes() > 1 && l.Protocol.Fat() {
		if err := oweUnderNewSecret(tx, id, l, g.Now); err != nil {
			return false, err
		}
	}
	topic := l.Topic
	if topic == l.FeedURL {
		topic = ""
	}
	return true, tx.exec(`INSERT INTO subscriptions (feed_id, key, expires, has, due, protocol, callback, topic, procedure, hub, secret)
		VALUES (?1, ?2, ?3, ?4, CASE WHEN ?5 > ?4 THEN ?6 END, ?7, ?8, ?9, ?10, ?11, ?12)
		ON CONFLICT (feed_id, key) DO UPDATE SET expires = ?3, protocol = ?7, callback = ?8, topic = ?9, procedure = ?10, hub = ?11, secret = ?12,
			due = CASE WHEN subscriptions.due IS NOT NULL THEN ?6 END, attempts = 0`,
		id, l.Key(), ms(g.Expires), min(l.Noted, version), version, ms(g.Now),
		int64(l.Protocol), l.Callback, topic, l.Procedure, l.Hub, blob(l.Secret))
}

// oweUnderNewSecret covers a notification that another node may still sign with the secret that is being replaced: it
// would be answered 2xx and thrown away. As in oweAgain, a negative earliest keeps a retry's success from counting.
func oweUnderNewSecret(tx *session, feedID int64, l cloud.Lease, now time.Time) error {
	return tx.exec(`UPDATE subscriptions SET due = ?4, earliest = CASE WHEN +claimed = 0 OR due IS NULL THEN earliest ELSE -1 END,
		claimed = CASE WHEN due IS NULL THEN 0 ELSE claimed END,
		has = coalesce((SELECT from_version FROM fanouts WHERE feed_id = ?1 AND slice = 0 AND due IS NULL AND from_version > has), has)
		WHERE feed_id = ?1 AND key = ?2 AND secret IS DISTINCT FROM ?3
		AND (due IS NOT NULL OR EXISTS (SELECT 1 FROM fanouts WHERE feed_id = ?1 AND to_version > has))`, feedID, l.Key(), blob(l.Secret), ms(now))
}

// A wanting is the first wish for a feed that nobody wants. Its feedID is zero if the feed is unknown.
type wanting struct {
	feedID   int64
	url      string
	alias    cloud.Alias
	caller   string
	maxFeeds int
	now      time.Time
	poll     time.Duration
}

// want counts a feed against a caller, and returns its id; or zero, if that is past the caller's limit.
func want(tx *session, w wanting) (id int64, err error) {
	counted, err := tx.change(`INSERT INTO callers (network, feeds) VALUES (?1, 1)
		ON CONFLICT (network) DO UPDATE SET feeds = callers.feeds + 1 WHERE ?2 = 0 OR callers.feeds < ?2`, w.caller, w.maxFeeds)
	if counted == 0 {
		return 0, err
	}
	if id = w.feedID; id == 0 {
		if id, err = feedID(tx, w.url, w.now); err != nil {
			return 0, err
		}
	}
	if err := tx.exec(`UPDATE feeds SET wanted_by = ? WHERE id = ?`, w.caller, id); err != nil {
		return 0, err
	}
	if err := startPolls(tx, w.url, cloud.FirstPoll(w.url, w.now, w.poll)); err != nil {
		return 0, err
	}
	return id, addAliases(tx, id, w.alias)
}

// blob stores an empty string as NULL, which is cheaper to read.
func blob(s string) []byte {
	if s == "" {
		return nil
	}
	return []byte(s)
}

// Unsubscribe removes a subscription.
func (s *Store) Unsubscribe(_ context.Context, feedURL string, key int64, a cloud.Answer) error {
	return s.writeRows([]string{feedURL}, func(tx *session) error {
		if current, err := isCurrent(tx, a); !current {
			return err
		}
		if err := tx.exec(`DELETE FROM subscriptions WHERE feed_id = (SELECT id FROM feeds WHERE url = ?) AND key = ?`, feedURL, key); err != nil {
			return err
		}
		return answer(tx, a)
	})
}

// isCurrent reports false for a stored request that a later one has overtaken.
func isCurrent(tx *session, a cloud.Answer) (bool, error) {
	if !a.Stored {
		return true, nil
	}
	return hasTask(tx, cloud.TaskVerify, a.Key)
}

func answer(tx *session, a cloud.Answer) error {
	if a.Key == "" {
		return nil
	}
	err := tx.exec(`DELETE FROM tasks WHERE kind = ? AND key BETWEEN ? AND ?`, int64(cloud.TaskVerify), a.FirstKey, a.Key)
	if err != nil || a.Put == nil {
		return err
	}
	return putTask(tx, *a.Put)
}
