package sqlstore

import (
	"context"
	"fmt"
	"time"

	"rsscloud/cloud"
)

const (
	// leastSlice is the fewest subscribers that are worth a node's while.
	leastSlice = 256
	// sliceWait is how long a slice is left for a node that has no other of its fan-out.
	sliceWait = 2 * time.Second
	// finishedSlice stands in the column claimed until the other slices have finished too.
	finishedSlice = -1
)

// startFanOut starts and claims a fan-out, unless one is running or nobody subscribes.
func startFanOut(tx *session, f cloud.FanOut) (*cloud.FanOut, error) {
	f.Claim = tx.claim
	started, err := tx.change(`INSERT INTO fanouts (feed_id, from_version, to_version, started_at, claimed)
		SELECT id, ?2, ?3, ?4, ?5 FROM feeds WHERE id = ?1 AND subscribers > 0 ON CONFLICT DO NOTHING`,
		f.FeedID, f.From, f.To, ms(f.Started), int64(f.Claim))
	if started == 0 {
		return nil, err
	}
	if f.All, err = chunk(tx, f.FeedID, 0, few); len(f.All) == few {
		if f.All = nil; err == nil && tx.dialect.Cluster != nil {
			f.Through, err = slice(tx, f.FeedID)
		}
	}
	return &f, err
}

// slice shares out a new fan-out among the nodes, and returns the last key of the slice that this one keeps. Keys are
// hashes, so equal ranges hold equal shares of each host's subscribers.
func slice(tx *session, feedID int64) (through int64, err error) {
	var subscribers int64
	_, err = tx.row(`SELECT subscribers FROM feeds WHERE id = ?`, args{feedID}, &subscribers)
	slices := min(int64(tx.dialect.Cluster.Nodes()), subscribers/leastSlice)
	if err != nil || slices < 2 {
		return 0, err
	}
	width := cloud.MaxKey / slices
	for i := int64(1); err == nil && i < slices; i++ {
		err = tx.exec(`INSERT INTO fanouts (feed_id, slice, from_version, to_version, after_key, through_key, started_at)
			SELECT feed_id, ?2, from_version, to_version, ?3, ?4, started_at FROM fanouts WHERE feed_id = ?1 AND slice = 0`,
			feedID, i, i*width, (i+1)%slices*width)
	}
	if err != nil {
		return 0, err
	}
	return width, tx.exec(`UPDATE fanouts SET through_key = ? WHERE feed_id = ? AND slice = 0`, width, feedID)
}

// ClaimFanOuts claims the fan-outs that nobody is walking.
func (s *Store) ClaimFanOuts(_ context.Context, now time.Time, limit int) (claimed []cloud.FanOut, err error) {
	var one int64
	if found, err := s.read.row(`SELECT 1 FROM fanouts WHERE claimed = 0 LIMIT 1`, nil, &one); !found {
		return nil, err
	}
	err = s.writeRows([]string{"fan-outs"}, func(tx *session) error {
		claimed = nil
		f := cloud.FanOut{Claim: tx.claim}
		free, err := collect(tx, &f, `SELECT feed_id, (SELECT url FROM feeds WHERE id = feed_id), slice, from_version, to_version,
			after_key, through_key, told, failed, open, started_at FROM fanouts WHERE claimed = 0 LIMIT ?`+SkipLocked, args{limit},
			&f.FeedID, &f.FeedURL, &f.Slice, &f.From, &f.To, &f.After, &f.Through, &f.Told, &f.Failed, &f.Open, when(&f.Started))
		for i := 0; err == nil && i < len(free); i++ {
			var got int64
			got, err = tx.change(`UPDATE fanouts SET claimed = ?3 WHERE feed_id = ?1 AND slice = ?2
				AND (started_at < ?4 OR NOT EXISTS (SELECT 1 FROM fanouts WHERE feed_id = ?1 AND claimed = ?3))`,
				free[i].FeedID, free[i].Slice, int64(tx.claim), ms(now.Add(-sliceWait)))
			if got > 0 {
				claimed = append(claimed, free[i])
			}
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("claim fan-outs: %w", err)
	}
	return claimed, nil
}

// saveProgress returns the fan-out that follows a finished one, if the feed has changed meanwhile.
func saveProgress(tx *session, p cloud.Progress, now time.Time) (*cloud.FanOut, error) {
	if p.Hasten {
		err := tx.exec(`UPDATE subscriptions SET due = ?4 WHERE feed_id = ?1 AND key > ?2 AND key <= ?3
			AND +due > ?4 AND earliest <= ?4 AND expires > ?4 AND +claimed = 0`, p.FeedID, p.Since, p.After, ms(now))
		if err != nil {
			return nil, err
		}
	}
	if !p.Finished || p.Sliced() {
		state := int64(p.Claim)
		if p.Finished {
			state = finishedSlice
		}
		err := tx.exec(`UPDATE fanouts SET after_key = ?, told = ?, failed = ?, open = ?, claimed = ? WHERE feed_id = ? AND slice = ?`,
			p.After, p.Told, p.Failed, p.Open, state, p.FeedID, p.Slice)
		if err != nil || !p.Finished {
			return nil, err
		}
		var running int64
		_, err = tx.row(`SELECT count(*) FILTER (WHERE claimed <> ?2), sum(told), sum(failed), sum(open) FROM fanouts WHERE feed_id = ?1`,
			args{p.FeedID, finishedSlice}, &running, &p.Told, &p.Failed, &p.Open)
		if err != nil || running > 0 {
			return nil, err
		}
	}
	if err := addRecord(tx, p.FeedID, p.Summary(p.At)); err != nil {
		return nil, err
	}
	ended, err := tx.change(`DELETE FROM fanouts WHERE feed_id = ?1 AND to_version = (SELECT version FROM feeds WHERE id = ?1)`, p.FeedID)
	if ended > 0 || err != nil {
		return nil, err
	}
	next := cloud.FanOut{FeedID: p.FeedID, FeedURL: p.FeedURL, From: p.To}
	if _, err := tx.row(`SELECT version, changed_at FROM feeds WHERE id = ?`, args{p.FeedID}, &next.To, when(&next.Started)); err != nil {
		return nil, err
	}
	if err := tx.exec(`DELETE FROM fanouts WHERE feed_id = ?`, p.FeedID); err != nil {
		return nil, err
	}
	return startFanOut(tx, next)
}
