package sqlstore

import (
	"context"
	"fmt"
	"time"

	"rsscloud/cloud"
)

// SaveResults saves what became of a batch of notifications, and how far their fan-outs have come. It returns the
// fan-outs that it started for changes that were waiting.
func (s *Store) SaveResults(_ context.Context, batch cloud.ResultBatch) (started []cloud.FanOut, err error) {
	var feedURLs []string
	for _, r := range batch.Results {
		feedURLs = append(feedURLs, r.FeedURL)
	}
	for _, p := range batch.Progress {
		feedURLs = append(feedURLs, p.FeedURL)
	}
	err = s.writeShared(feedURLs, func(tx *session) (err error) {
		started, err = saveResultBatch(tx, batch)
		return err
	})
	if err != nil {
		return nil, err
	}
	return started, nil
}

// saveResultBatch ignores the work that was done under a claim that has lapsed, because that is now another node's.
func saveResultBatch(tx *session, batch cloud.ResultBatch) (started []cloud.FanOut, err error) {
	for _, r := range batch.Results {
		var err error
		switch {
		case r.Late > 0:
			err = oweAgain(tx, r)
		case r.Claim == tx.claim:
			err = saveResult(tx, r, batch.Now)
		}
		if err != nil {
			return nil, fmt.Errorf("save result: %w", err)
		}
	}
	var finished []*cloud.Progress
	for _, p := range batch.Progress {
		if p.Claim != tx.claim {
			continue
		}
		isFinished, err := saveProgress(tx, &p, batch.Now)
		if err != nil {
			return nil, fmt.Errorf("save progress: %w", err)
		}
		if isFinished {
			finished = append(finished, &p)
		}
	}
	err = inGroups(finished, func(group []*cloud.Progress) (err error) {
		started, err = finishFanOuts(tx, started, group)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("finish fan-outs: %w", err)
	}
	for _, r := range batch.Records {
		if err := addRecord(tx, r.FeedID, r.Record); err != nil {
			return nil, fmt.Errorf("save history: %w", err)
		}
	}
	return started, nil
}

// saveResult saves the state of a subscription after an attempt. It compares the result with the feed's version and the
// lease as they are now, so that it misses neither a change nor a renewal that came during the attempt.
func saveResult(tx *session, r cloud.Result, now time.Time) error {
	if r.Record != nil {
		if err := addAttempt(tx, r.Key, r.Record); err != nil {
			return err
		}
	}
	if !r.Gone.IsZero() {
		deleted, err := tx.execCount(`DELETE FROM subscriptions WHERE feed_id = ? AND key = ? AND expires = ?`, r.FeedID, r.Key, millis(r.Gone))
		if err != nil || deleted > 0 {
			return err
		}
	}
	// If resend is set, this attempt's success does not count, and the notification stays owed.
	return tx.exec(`UPDATE subscriptions SET has = CASE WHEN resend = 1 THEN has ELSE ?3 END,
		attempts = ?4, earliest = ?6, claimed = ?7, resend = 0, due = CASE
			WHEN resend = 0 AND ?3 >= (SELECT version FROM feeds WHERE id = ?1) THEN NULL
			WHEN expires <= ?8 THEN ?9
			ELSE ?5 END
		WHERE feed_id = ?1 AND key = ?2`,
		r.FeedID, r.Key, r.Has, int64(r.Attempts), millis(r.Due), millis(r.Earliest), tx.claimIf(r.Open), millis(now), never)
}

// oweAgain makes the feed's newest version owed to a subscriber who may have received an older one after it. If another
// node has an attempt under way, that may also have arrived before the old version, so resend keeps its success from
// counting.
func oweAgain(tx *session, r cloud.Result) error {
	return tx.exec(`UPDATE subscriptions SET has = CASE WHEN due IS NOT NULL AND has < ?3 THEN has ELSE ?3 END,
		due = coalesce(due, ?4),
		resend = CASE WHEN +claimed = 0 THEN resend ELSE 1 END
		WHERE feed_id = ?1 AND key = ?2 AND +claimed <> ?5 AND ?6 < (SELECT version FROM feeds WHERE id = ?1)`,
		r.FeedID, r.Key, r.Has, millis(r.Due), int64(r.Claim), r.Late)
}
