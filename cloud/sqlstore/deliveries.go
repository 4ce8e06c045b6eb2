package sqlstore

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"rsscloud/cloud"
)

// A subscriberRow scans subscriberColumns. Reading them is a tenth of a notification's cost, and each column adds to
// it, so the small ones share a column. database/sql fills int64s and strings without reflection.
type subscriberRow struct {
	key, expires, has, flags int64
	texts                    string
}

// No text but the secret, which comes last, can hold a newline.
const subscriberColumns = `key, expires, has, protocol * 2 + (due IS NOT NULL),
	concat_ws(char(10), callback, topic, procedure, hub, secret)`

func (r *subscriberRow) columns() []any { return []any{&r.key, &r.expires, &r.has, &r.flags, &r.texts} }

func (r *subscriberRow) subscriber() cloud.Subscriber {
	s := cloud.Subscriber{Key: r.key, Expires: time.UnixMilli(r.expires), Has: r.has, Owed: r.flags%2 == 1}
	s.Protocol, s.Secret = cloud.Protocol(r.flags/2), r.texts //nolint:gosec // written from a Protocol
	for _, text := range [...]*string{&s.Callback, &s.Topic, &s.Procedure, &s.Hub} {
		*text, s.Secret, _ = strings.Cut(s.Secret, "\n")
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

// ClaimFanOuts claims the fan-outs that nobody is walking.
func (s *Store) ClaimFanOuts(_ context.Context, limit int) (claimed []cloud.FanOut, err error) {
	var one int64
	if found, err := s.read.row(`SELECT 1 FROM fanouts WHERE claimed = 0 LIMIT 1`, nil, &one); !found {
		return nil, err
	}
	err = s.write(func(tx *session) (err error) {
		var f cloud.FanOut
		claimed, err = collect(tx, &f, `UPDATE fanouts SET claimed = 1
			WHERE feed_id IN (SELECT feed_id FROM fanouts WHERE claimed = 0 LIMIT ?)
			RETURNING feed_id, (SELECT url FROM feeds WHERE id = feed_id), from_version, to_version, after_key, told, failed, open, started_at`,
			args{limit}, &f.FeedID, &f.FeedURL, &f.From, &f.To, &f.After, &f.Told, &f.Failed, &f.Open, when(&f.Started))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("claim fan-outs: %w", err)
	}
	return claimed, nil
}

// ClaimOwed claims the notifications that are due.
func (s *Store) ClaimOwed(_ context.Context, now time.Time, limit int) (owed []cloud.Owed, next time.Time, err error) {
	next, err = s.claim(now, `SELECT min(due) FROM subscriptions WHERE claimed = 0 AND due IS NOT NULL`, nil, func(tx *session) error {
		var r subscriberRow
		var o cloud.Owed
		owed = nil
		err := tx.rows(`SELECT `+subscriberColumns+`, feed_id, url, version, changed_at, attempts FROM subscriptions JOIN feeds ON id = feed_id
			WHERE claimed = 0 AND due <= ? ORDER BY due LIMIT ?`, args{ms(now), limit},
			func() { o.Subscriber = r.subscriber(); owed = append(owed, o) },
			append(r.columns(), &o.FeedID, &o.FeedURL, &o.Needs, when(&o.Changed), &o.Attempts)...)
		for i := 0; err == nil && i < len(owed); i++ {
			err = tx.exec(`UPDATE subscriptions SET claimed = 1 WHERE feed_id = ? AND key = ?`, owed[i].FeedID, owed[i].Key)
		}
		return err
	})
	if err != nil {
		return nil, next, fmt.Errorf("claim notifications: %w", err)
	}
	return owed, next, nil
}

// claim runs a write only if a query for the first due time shows that there is work, and returns that of the rest.
func (s *Store) claim(now time.Time, firstDue string, params args, steps func(*session) error) (next time.Time, err error) {
	if _, err := s.read.row(firstDue, params, when(&next)); err != nil || next.IsZero() || next.After(now) {
		return next, err
	}
	err = s.write(func(tx *session) error {
		if err := steps(tx); err != nil {
			return err
		}
		_, err := tx.row(firstDue, params, when(&next))
		return err
	})
	return next, err
}

// Settle saves what became of notifications.
func (s *Store) Settle(_ context.Context, batch cloud.Settlement) (started []cloud.FanOut, err error) {
	err = s.write(func(tx *session) error {
		started = nil
		for _, r := range batch.Results {
			if err := saveResult(tx, r, batch.Now); err != nil {
				return fmt.Errorf("save result: %w", err)
			}
		}
		for _, p := range batch.Progress {
			next, err := saveProgress(tx, p, batch.Now)
			if err != nil {
				return fmt.Errorf("save progress: %w", err)
			}
			started = append(started, next...)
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
	return tx.exec(`UPDATE subscriptions SET has = ?3, attempts = ?4, earliest = ?6, claimed = ?7, due = CASE
			WHEN ?3 >= (SELECT version FROM feeds WHERE id = ?1) THEN NULL
			WHEN expires <= ?8 THEN ?9
			ELSE ?5 END
		WHERE feed_id = ?1 AND key = ?2`,
		r.FeedID, r.Key, r.Has, int64(r.Attempts), ms(r.Due), ms(r.Earliest), r.Open, ms(now), int64(never))
}

// saveProgress returns the fan-out that follows a finished one, if the feed has changed meanwhile.
func saveProgress(tx *session, p cloud.Progress, now time.Time) ([]cloud.FanOut, error) {
	if p.Hasten {
		err := tx.exec(`UPDATE subscriptions SET due = ?4 WHERE feed_id = ?1 AND key > ?2 AND key <= ?3
			AND +due > ?4 AND earliest <= ?4 AND expires > ?4 AND +claimed = 0`, p.FeedID, p.Since, p.After, ms(now))
		if err != nil {
			return nil, err
		}
	}
	if !p.Finished {
		return nil, tx.exec(`UPDATE fanouts SET after_key = ?, told = ?, failed = ?, open = ? WHERE feed_id = ?`,
			p.After, p.Told, p.Failed, p.Open, p.FeedID)
	}
	ended, err := tx.change(`DELETE FROM fanouts WHERE feed_id = ?1 AND to_version = (SELECT version FROM feeds WHERE id = ?1)`, p.FeedID)
	if ended > 0 || err != nil {
		return nil, err
	}
	next := cloud.FanOut{FeedID: p.FeedID, FeedURL: p.FeedURL, From: p.To}
	return collect(tx, &next, `UPDATE fanouts SET from_version = to_version, to_version = (SELECT version FROM feeds WHERE id = ?1),
		after_key = 0, told = 0, failed = 0, open = 0, started_at = (SELECT changed_at FROM feeds WHERE id = ?1)
		WHERE feed_id = ?1 RETURNING to_version, started_at`, args{p.FeedID}, &next.To, when(&next.Started))
}
