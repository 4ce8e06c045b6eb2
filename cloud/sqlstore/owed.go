package sqlstore

import (
	"context"
	"fmt"
	"time"

	"rsscloud/cloud"
)

// ClaimOwed claims the owed notifications that are due, except those in some protocols. It also returns when the next
// one is due.
func (s *Store) ClaimOwed(_ context.Context, now time.Time, limit int, except ...cloud.Protocol) (owed []cloud.Owed, next time.Time, err error) {
	nextDue := `SELECT due FROM subscriptions WHERE claimed = 0 AND due IS NOT NULL` + exceptProtocols(except) + earliestDue
	next, err = s.claimDue(now, nextDue, nil, func(tx *session) (err error) {
		owed, err = claimOwed(tx, now, limit, except)
		return err
	})
	if err != nil {
		return nil, next, fmt.Errorf("claim notifications: %w", err)
	}
	return owed, nextClaimTime(next, now, len(owed) < limit), nil
}

func claimOwed(tx *session, now time.Time, limit int, except []cloud.Protocol) (owed []cloud.Owed, err error) {
	var row subscriberRow
	o := cloud.Owed{Claim: tx.claim}
	columns := append(row.columns(), &o.FeedID, &o.FeedURL, &o.Needs, asTime(&o.Changed), &o.Attempts)
	add := func() {
		o.Subscriber = row.subscriber()
		owed = append(owed, o)
	}
	err = tx.queryRows(`SELECT `+subscriberColumns+`, feed_id, (SELECT url FROM feeds WHERE id = feed_id),
		(SELECT version FROM feeds WHERE id = feed_id), (SELECT changed_at FROM feeds WHERE id = feed_id), attempts
		FROM subscriptions WHERE claimed = 0 AND due <= ?`+exceptProtocols(except)+` ORDER BY due LIMIT ?`+SkipLocked,
		args{millis(now), limit}, add, columns...)
	if err != nil {
		return nil, err
	}
	for i := range owed {
		err := tx.exec(`UPDATE subscriptions SET claimed = ? WHERE feed_id = ? AND key = ?`, int64(tx.claim), owed[i].FeedID, owed[i].Key)
		if err != nil {
			return nil, err
		}
	}
	return owed, nil
}

// exceptProtocols returns what to add to a WHERE clause to leave out the subscriptions in some protocols.
func exceptProtocols(protocols []cloud.Protocol) (conditions string) {
	for _, p := range protocols {
		conditions += ` AND protocol <> ` + literal(p)
	}
	return conditions
}

// MakeDue brings forward the next attempt at a notification that is owed.
func (s *Store) MakeDue(_ context.Context, id cloud.SubscriptionID, now time.Time) error {
	_, err := s.writeStatement(`UPDATE subscriptions SET due = ?3 WHERE feed_id = ?1 AND key = ?2 AND +due > ?3`, id.FeedID, id.Key, millis(now))
	return err
}
