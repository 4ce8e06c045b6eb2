package sqlstore

import (
	"context"
	"math"
	"time"

	"rsscloud/cloud"
)

// An XMPP subscription has the name of its account in the column procedure. The protocol must be a literal in these
// conditions, or the database could not use the partial index subscriptions_by_account.
var (
	isXMPP    = `protocol = ` + literal(cloud.XMPP)
	ofAccount = isXMPP + ` AND procedure = ?1`
)

// CountOfAccount counts an account's subscriptions.
func (s *Store) CountOfAccount(_ context.Context, name string) (count int, err error) {
	_, err = s.read.queryRow(`SELECT count(*) FROM subscriptions WHERE `+ofAccount, args{name}, &count)
	return count, err
}

// SubscriptionsOfAccount returns up to limit subscriptions of an account that follow after. Unless feedID is 0, it returns
// only those to that feed.
func (s *Store) SubscriptionsOfAccount(_ context.Context, name string, feedID int64, after cloud.SubscriptionID, limit int) ([]cloud.AccountSubscription, error) {
	lastFeedID := feedID
	if feedID == 0 {
		lastFeedID = math.MaxInt64
	}
	var sub cloud.AccountSubscription
	return collect(s.read, &sub, `SELECT feed_id, key, CASE WHEN topic = '' THEN (SELECT url FROM feeds WHERE id = feed_id) ELSE topic END, callback
		FROM subscriptions WHERE `+ofAccount+` AND feed_id BETWEEN ?2 AND ?3 AND (feed_id, key) > (?4, ?5) ORDER BY feed_id, key LIMIT ?6`,
		args{name, feedID, lastFeedID, after.FeedID, after.Key, limit}, &sub.ID.FeedID, &sub.ID.Key, &sub.Topic, &sub.Callback)
}

// DropAccount deletes the subscriptions of an account, or of one of its devices, in short steps.
func (s *Store) DropAccount(ctx context.Context, a cloud.Account) (dropped int, err error) {
	matching := ` FROM subscriptions WHERE ` + ofAccount + ` AND (callback = ?2 OR procedure = ?2)`
	for {
		found, err := s.read.exists(`SELECT 1`+matching+` LIMIT 1`, a.Name, a.Callback)
		if err != nil || !found {
			return dropped, err
		}
		var deleted int64
		err = s.exclusiveStep(ctx, func(tx *session) (err error) {
			deleted, err = tx.execCount(`DELETE FROM subscriptions WHERE (feed_id, key) IN (SELECT feed_id, key`+matching+` LIMIT ?3)`,
				a.Name, a.Callback, rowsPerWrite)
			return err
		})
		if err != nil {
			return dropped, err
		}
		dropped += int(deleted)
	}
}

// MakeAccountsDue makes the waiting retries of all accounts due now, in short steps.
func (s *Store) MakeAccountsDue(ctx context.Context, now time.Time) error {
	waiting := ` FROM subscriptions WHERE claimed = 0 AND due > ?1 AND ` + isXMPP + ` AND expires > ?1`
	// The retries are counted first. One that fails again meanwhile is waiting once more, so the steps might never end.
	var count int
	if _, err := s.read.queryRow(`SELECT count(*)`+waiting, args{millis(now)}, &count); err != nil {
		return err
	}
	for done := 0; done < count; done += rowsPerWrite {
		err := s.exclusiveStep(ctx, func(tx *session) error {
			return tx.exec(`UPDATE subscriptions SET due = ?1 WHERE (feed_id, key) IN (SELECT feed_id, key`+waiting+` ORDER BY due LIMIT ?2)`,
				millis(now), rowsPerWrite)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// An accountLease identifies an account's subscription, in the order of the index subscriptions_by_account.
type accountLease struct {
	account     string
	feedID, key int64
}

// renewAccounts extends the leases of accounts that are running out.
func (s *Store) renewAccounts(ctx context.Context, r cloud.Retention) error {
	if r.Accounts.Before.IsZero() {
		return nil
	}
	var last accountLease // Between batches it holds the last lease that was read.
	for {
		leases, err := collect(s.read, &last, `SELECT procedure, feed_id, key FROM subscriptions
			WHERE `+isXMPP+` AND (procedure, feed_id, key) > (?, ?, ?) AND expires < ? ORDER BY procedure, feed_id, key LIMIT ?`,
			args{last.account, last.feedID, last.key, millis(r.Accounts.Before), feedsPerWrite}, &last.account, &last.feedID, &last.key)
		if err != nil || len(leases) == 0 {
			return err
		}
		err = s.exclusiveStep(ctx, func(tx *session) error { return renewLeases(tx, leases, r.Accounts) })
		if err != nil {
			return err
		}
	}
}

func renewLeases(tx *session, leases []accountLease, renewal cloud.AccountRenewal) error {
	for _, l := range leases {
		err := tx.exec(`UPDATE subscriptions SET expires = ? WHERE feed_id = ? AND key = ?`, millis(renewal.Expires), l.feedID, l.key)
		if err != nil {
			return err
		}
		if err := keepContents(tx, l.feedID, renewal.BodyUntil, renewal.EntriesUntil); err != nil {
			return err
		}
	}
	return nil
}
