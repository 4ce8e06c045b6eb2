package sqlstore

import (
	"context"
	"time"

	"rsscloud/cloud"
)

// ofAccount spells out cloud.XMPP, which allows the partial index.
const ofAccount = ` protocol = 8 AND procedure = ?1 `

// CountOfAccount counts an account's subscriptions.
func (s *Store) CountOfAccount(_ context.Context, name string) (count int, err error) {
	_, err = s.read.row(`SELECT count(*) FROM subscriptions WHERE`+ofAccount, args{name}, &count)
	return count, err
}

// SubscriptionsOfAccount returns a range of an account's subscriptions.
func (s *Store) SubscriptionsOfAccount(_ context.Context, name string, feedID int64, after cloud.SubscriptionID, limit int) ([]cloud.AccountSubscription, error) {
	first, last := feedID, feedID
	if feedID == 0 {
		last = never
	}
	var sub cloud.AccountSubscription
	return collect(s.read, &sub, `SELECT feed_id, key, CASE WHEN topic = '' THEN (SELECT url FROM feeds WHERE id = feed_id) ELSE topic END, callback
		FROM subscriptions WHERE`+ofAccount+`AND feed_id BETWEEN ?2 AND ?3 AND (feed_id, key) > (?4, ?5) ORDER BY feed_id, key LIMIT ?6`,
		args{name, first, last, after.FeedID, after.Key, limit}, &sub.ID.FeedID, &sub.ID.Key, &sub.Topic, &sub.Callback)
}

// DropAccount removes an account's subscriptions, in steps that hold up no other write.
func (s *Store) DropAccount(ctx context.Context, a cloud.Account) (dropped int, err error) {
	const some = `SELECT feed_id, key FROM subscriptions WHERE` + ofAccount + `AND (callback = ?2 OR procedure = ?2) LIMIT ?3`
	params := args{a.Name, a.Callback, rowsAtOnce}
	for {
		var id, n int64
		if found, err := s.read.row(some, params, &id, &id); !found {
			return dropped, err
		}
		err := s.step(ctx, func(tx *session) (err error) {
			n, err = tx.change(`DELETE FROM subscriptions WHERE (feed_id, key) IN (`+some+`)`, params...)
			return err
		})
		if err != nil {
			return dropped, err
		}
		dropped += int(n)
	}
}

// MakeAccountsDue brings forward the retries of all accounts, likewise in steps.
func (s *Store) MakeAccountsDue(ctx context.Context, now time.Time) error {
	// Those that fail again meanwhile are due later once more, so the steps are counted first.
	const waiting = ` FROM subscriptions WHERE claimed = 0 AND due > ?1 AND protocol = 8 AND expires > ?1`
	var left int
	_, err := s.read.row(`SELECT count(*)`+waiting, args{ms(now)}, &left)
	for ; err == nil && left > 0; left -= rowsAtOnce {
		err = s.step(ctx, func(tx *session) error {
			return tx.exec(`UPDATE subscriptions SET due = ?1 WHERE (feed_id, key) IN (SELECT feed_id, key`+waiting+` ORDER BY due LIMIT ?2)`, ms(now), rowsAtOnce)
		})
	}
	return err
}

// renewAccounts walks the index of accounts, and extends the leases that are running out.
func (s *Store) renewAccounts(ctx context.Context, r cloud.Retention) error {
	var last struct {
		account     string
		feedID, key int64
	}
	for renewal := r.Accounts; !renewal.Before.IsZero(); {
		some, err := collect(s.read, &last, `SELECT procedure, feed_id, key FROM subscriptions
			WHERE protocol = 8 AND (procedure, feed_id, key) > (?, ?, ?) AND expires < ? ORDER BY procedure, feed_id, key LIMIT ?`,
			args{last.account, last.feedID, last.key, ms(renewal.Before), feedsAtOnce}, &last.account, &last.feedID, &last.key)
		if err != nil || len(some) == 0 {
			return err
		}
		err = s.step(ctx, func(tx *session) (err error) {
			for i := 0; err == nil && i < len(some); i++ {
				err = tx.exec(`UPDATE subscriptions SET expires = ? WHERE feed_id = ? AND key = ?`, ms(renewal.Expires), some[i].feedID, some[i].key)
				if err == nil {
					err = keepContent(tx, some[i].feedID, renewal.BodyUntil, renewal.EntriesUntil)
				}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
