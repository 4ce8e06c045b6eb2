package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"rsscloud/cloud"
)

// A subscriberRow scans subscriberColumns. Reading them is a tenth of a notification's cost, and each column adds to
// it, so the small ones share a column. database/sql fills int64s and strings without reflection.
type subscriberRow struct {
	key, expires, state int64
	texts               string
	secret              []byte
}

// None of the texts can hold a newline.
const subscriberColumns = `key, expires, has * 64 + protocol * 2 + CASE WHEN due IS NULL THEN 0 ELSE 1 END,
	concat_ws('` + "\n" + `', callback, topic, procedure, hub), secret`

func (r *subscriberRow) columns() []any {
	return []any{&r.key, &r.expires, &r.state, &r.texts, (*sql.RawBytes)(&r.secret)}
}

func (r *subscriberRow) subscriber() cloud.Subscriber {
	s := cloud.Subscriber{Key: r.key, Expires: time.UnixMilli(r.expires), Has: r.state / 64, Owed: r.state%2 == 1}
	s.Protocol, s.Hub, s.Secret = cloud.Protocol(r.state%64/2), r.texts, string(r.secret) //nolint:gosec // written from a Protocol
	for _, text := range [...]*string{&s.Callback, &s.Topic, &s.Procedure} {
		*text, s.Hub, _ = strings.Cut(s.Hub, "\n")
	}
	return s
}

// few subscribers are read with the commit that starts their fan-out, while their page is at hand.
const few = 16

// Chunk returns a range of a feed's subscriptions.
func (s *Store) Chunk(_ context.Context, feedID, after int64, limit int) ([]cloud.Subscriber, error) {
	return chunk(s.read, feedID, after, limit)
}

func chunk(s *session, feedID, after int64, limit int) (subs []cloud.Subscriber, err error) {
	var r subscriberRow
	err = s.rows(`SELECT `+subscriberColumns+` FROM subscriptions WHERE feed_id = ? AND key > ? ORDER BY key LIMIT ?`,
		args{feedID, after, limit}, func() {
			if len(subs) == few {
				subs = slices.Grow(subs, limit-few) // a feed has a few subscribers, or very many
			}
			subs = append(subs, r.subscriber())
		}, r.columns()...)
	return subs, err
}

// ClaimOwed claims the notifications that are due.
func (s *Store) ClaimOwed(_ context.Context, now time.Time, limit int, except ...cloud.Protocol) (owed []cloud.Owed, next time.Time, err error) {
	next, err = s.claim(now, `SELECT due FROM subscriptions WHERE claimed = 0 AND due IS NOT NULL`+notIn(except)+soonest, nil, func(tx *session) error {
		var r subscriberRow
		o := cloud.Owed{Claim: tx.claim}
		owed = nil
		err := tx.rows(`SELECT `+subscriberColumns+`, feed_id, (SELECT url FROM feeds WHERE id = feed_id),
			(SELECT version FROM feeds WHERE id = feed_id), (SELECT changed_at FROM feeds WHERE id = feed_id), attempts
			FROM subscriptions WHERE claimed = 0 AND due <= ?`+notIn(except)+` ORDER BY due LIMIT ?`+SkipLocked, args{ms(now), limit},
			func() { o.Subscriber = r.subscriber(); owed = append(owed, o) },
			append(r.columns(), &o.FeedID, &o.FeedURL, &o.Needs, when(&o.Changed), &o.Attempts)...)
		for i := 0; err == nil && i < len(owed); i++ {
			err = tx.exec(`UPDATE subscriptions SET claimed = ? WHERE feed_id = ? AND key = ?`, int64(tx.claim), owed[i].FeedID, owed[i].Key)
		}
		return err
	})
	if err != nil {
		return nil, next, fmt.Errorf("claim notifications: %w", err)
	}
	return owed, afterOthers(next, now, len(owed) < limit), nil
}

// notIn is the condition that leaves out the subscriptions in some protocols.
func notIn(protocols []cloud.Protocol) (condition string) {
	for _, p := range protocols {
		condition += " AND protocol <> " + strconv.Itoa(int(p))
	}
	return condition
}

// afterOthers keeps a node from asking again at once for work that is due, but that another node is just claiming.
func afterOthers(next, now time.Time, gotAll bool) time.Time {
	if gotAll && !next.IsZero() && !next.After(now) {
		return now.Add(time.Millisecond)
	}
	return next
}

// soonest stands for min(due). PostgreSQL reads every row for that if there were few when it made its plan.
const soonest = ` ORDER BY due LIMIT 1`

// claim runs a write only if a query for the first due time shows that there is work, and returns that of the rest.
func (s *Store) claim(now time.Time, firstDue string, params args, steps func(*session) error) (next time.Time, err error) {
	if _, err := s.read.row(firstDue, params, when(&next)); err != nil || next.IsZero() || next.After(now) {
		return next, err
	}
	err = s.writeRows(nil, func(tx *session) error {
		if err := steps(tx); err != nil {
			return err
		}
		next = time.Time{}
		_, err := tx.row(firstDue, params, when(&next))
		return err
	})
	return next, err
}

// SaveResults saves what became of notifications.
func (s *Store) SaveResults(_ context.Context, batch cloud.ResultBatch) (started []cloud.FanOut, err error) {
	var feeds []string
	for _, r := range batch.Results {
		feeds = append(feeds, r.FeedURL)
	}
	for _, p := range batch.Progress {
		feeds = append(feeds, p.FeedURL)
	}
	err = s.writeRows(feeds, func(tx *session) error {
		started = nil
		for _, r := range batch.Results {
			if r.Claim != tx.claim && r.Late == 0 {
				continue
			}
			if err := saveResult(tx, r, batch.Now); err != nil {
				return fmt.Errorf("save result: %w", err)
			}
		}
		for _, p := range batch.Progress {
			if p.Claim != tx.claim {
				continue
			}
			if next, err := saveProgress(tx, p, batch.Now); err != nil {
				return fmt.Errorf("save progress: %w", err)
			} else if next != nil {
				started = append(started, *next)
			}
		}
		for _, r := range batch.Records {
			if err := addRecord(tx, r.FeedID, r.Record); err != nil {
				return fmt.Errorf("save history: %w", err)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return started, nil
}

// saveResult judges against the feed's version and the lease as they are now, so neither a change nor a renewal
// during the attempt is missed.
func saveResult(tx *session, r cloud.Result, now time.Time) error {
	if r.Late > 0 {
		return oweAgain(tx, r)
	}
	if r.Record != nil {
		if err := addAttempt(tx, r.Key, r.Record); err != nil {
			return err
		}
	}
	if !r.Gone.IsZero() {
		ended, err := tx.change(`DELETE FROM subscriptions WHERE feed_id = ? AND key = ? AND expires = ?`, r.FeedID, r.Key, ms(r.Gone))
		if ended > 0 || err != nil {
			return err
		}
	}
	return tx.exec(`UPDATE subscriptions SET has = CASE WHEN earliest < 0 THEN has ELSE ?3 END,
		attempts = ?4, earliest = ?6, claimed = ?7, due = CASE
			WHEN earliest >= 0 AND ?3 >= (SELECT version FROM feeds WHERE id = ?1) THEN NULL
			WHEN expires <= ?8 THEN ?9
			ELSE ?5 END
		WHERE feed_id = ?1 AND key = ?2`,
		r.FeedID, r.Key, r.Has, int64(r.Attempts), ms(r.Due), ms(r.Earliest), tx.claimIf(r.Open), ms(now), int64(never))
}

// oweAgain undoes what a late notification may have overwritten. Another node's attempt that is under way may have
// arrived before it, so a negative earliest keeps that attempt's success from counting.
func oweAgain(tx *session, r cloud.Result) error {
	return tx.exec(`UPDATE subscriptions SET has = CASE WHEN due IS NOT NULL AND has < ?3 THEN has ELSE ?3 END, due = coalesce(due, ?4),
		earliest = CASE WHEN +claimed = 0 THEN earliest ELSE -1 END
		WHERE feed_id = ?1 AND key = ?2 AND +claimed <> ?5 AND ?6 < (SELECT version FROM feeds WHERE id = ?1)`,
		r.FeedID, r.Key, r.Has, ms(r.Due), int64(r.Claim), r.Late)
}
