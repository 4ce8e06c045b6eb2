package sqlstore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"rsscloud/cloud"
)

const (
	// minSliceSize is the fewest subscribers for which a slice of a fan-out is worth handing to another node.
	minSliceSize = 256
	// sliceWait is how long a node that holds one slice of a fan-out leaves the other slices to the other nodes.
	sliceWait = 2 * time.Second

	// isFreeSlice is true of a row of fanouts that is waiting for a node. A fan-out that was not cut has one slice.
	isFreeSlice = `claimed = 0 AND finished = 0`
)

// startFanOut starts and claims a fan-out. It returns nil if the feed has one running already, or has no subscribers.
func startFanOut(tx *session, f cloud.FanOut) (*cloud.FanOut, error) {
	f.Claim = tx.claim
	started, err := tx.execCount(`INSERT INTO fanouts (feed_id, from_version, to_version, started_at, claimed)
		SELECT id, ?2, ?3, ?4, ?5 FROM feeds WHERE id = ?1 AND subscribers > 0 ON CONFLICT DO NOTHING`,
		f.FeedID, f.From, f.To, millis(f.Started), int64(f.Claim))
	if err != nil || started == 0 {
		return nil, err
	}
	subscribers, err := readSubscribers(tx, f.FeedID, 0, fewSubscribers)
	if err != nil {
		return nil, err
	}
	if len(subscribers) < fewSubscribers {
		f.All = subscribers
	} else if tx.dialect.Cluster != nil {
		f.Through, err = cutIntoSlices(tx, f.FeedID)
	}
	return &f, err
}

// cutIntoSlices divides a new fan-out among the nodes. It returns the last key of the slice that this node keeps, or 0
// if the fan-out stays whole. Keys are hashes, so equal ranges of keys hold equal shares of each host's subscribers.
func cutIntoSlices(tx *session, feedID int64) (through int64, err error) {
	var subscribers int64
	if _, err := tx.queryRow(`SELECT subscribers FROM feeds WHERE id = ?`, args{feedID}, &subscribers); err != nil {
		return 0, err
	}
	count := min(int64(tx.dialect.nodes()), subscribers/minSliceSize)
	if count < 2 {
		return 0, nil
	}
	width := cloud.MaxKey / count
	for slice := int64(1); slice < count; slice++ {
		afterKey := slice * width
		throughKey := afterKey + width
		if slice == count-1 {
			throughKey = 0 // The last slice has no end.
		}
		err := tx.exec(`INSERT INTO fanouts (feed_id, slice, from_version, to_version, after_key, through_key, started_at)
			SELECT feed_id, ?2, from_version, to_version, ?3, ?4, started_at FROM fanouts WHERE feed_id = ?1 AND slice = 0`,
			feedID, slice, afterKey, throughKey)
		if err != nil {
			return 0, err
		}
	}
	return width, tx.exec(`UPDATE fanouts SET through_key = ? WHERE feed_id = ? AND slice = 0`, width, feedID)
}

// ClaimFanOuts claims the fan-outs, or slices of them, that no node is working on.
func (s *Store) ClaimFanOuts(_ context.Context, now time.Time, limit int) ([]cloud.FanOut, error) {
	found, err := s.read.exists(`SELECT 1 FROM fanouts WHERE ` + isFreeSlice + ` LIMIT 1`)
	if err != nil || !found {
		return nil, err
	}
	var claimed []cloud.FanOut
	err = s.writeShared([]string{"fan-outs"}, func(tx *session) (err error) {
		claimed, err = claimFanOuts(tx, now, limit)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("claim fan-outs: %w", err)
	}
	return claimed, nil
}

func claimFanOuts(tx *session, now time.Time, limit int) (claimed []cloud.FanOut, err error) {
	row := cloud.FanOut{Claim: tx.claim}
	free, err := collect(tx, &row, `SELECT feed_id, (SELECT url FROM feeds WHERE id = feed_id), slice, from_version, to_version,
		after_key, through_key, told, failed, open, started_at FROM fanouts WHERE `+isFreeSlice+` LIMIT ?`+SkipLocked, args{limit},
		&row.FeedID, &row.FeedURL, &row.Slice, &row.From, &row.To,
		&row.After, &row.Through, &row.Told, &row.Failed, &row.Open, asTime(&row.Started))
	if err != nil {
		return nil, err
	}
	for _, f := range free {
		// A node takes a second slice of the same fan-out only after sliceWait.
		updated, err := tx.execCount(`UPDATE fanouts SET claimed = ?3 WHERE feed_id = ?1 AND slice = ?2
			AND (started_at < ?4 OR NOT EXISTS (SELECT 1 FROM fanouts WHERE feed_id = ?1 AND claimed = ?3))`,
			f.FeedID, f.Slice, int64(tx.claim), millis(now.Add(-sliceWait)))
		if err != nil {
			return nil, err
		}
		if updated > 0 {
			claimed = append(claimed, f)
		}
	}
	return claimed, nil
}

// saveProgress moves a fan-out past a chunk of subscribers, and reports whether that finishes it. If so, it leaves the
// counts of the whole fan-out in p.
func saveProgress(tx *session, p *cloud.Progress, now time.Time) (finished bool, err error) {
	if p.Hasten {
		if err := hastenRetries(tx, p, now); err != nil {
			return false, err
		}
	}
	switch {
	case !p.Finished:
		return false, tx.exec(`UPDATE fanouts SET after_key = ?, told = ?, failed = ?, open = ?, claimed = ? WHERE feed_id = ? AND slice = ?`,
			p.After, p.Told, p.Failed, p.Open, int64(p.Claim), p.FeedID, p.Slice)
	case p.Sliced():
		return finishSlice(tx, p)
	default:
		return true, nil
	}
}

// hastenRetries makes the waiting retries in a chunk due now, since they have a new change to carry.
func hastenRetries(tx *session, p *cloud.Progress, now time.Time) error {
	return tx.exec(`UPDATE subscriptions SET due = ?4 WHERE feed_id = ?1 AND key > ?2 AND key <= ?3
		AND +due > ?4 AND earliest <= ?4 AND expires > ?4 AND +claimed = 0`, p.FeedID, p.Since, p.After, millis(now))
}

// finishSlice marks a slice as finished, and reports whether all the others are too. It replaces the counts in p by
// those of the whole fan-out.
func finishSlice(tx *session, p *cloud.Progress) (wasLast bool, err error) {
	err = tx.exec(`UPDATE fanouts SET after_key = ?, told = ?, failed = ?, open = ?, claimed = 0, finished = 1 WHERE feed_id = ? AND slice = ?`,
		p.After, p.Told, p.Failed, p.Open, p.FeedID, p.Slice)
	if err != nil {
		return false, err
	}
	var unfinished int64
	_, err = tx.queryRow(`SELECT count(*) FILTER (WHERE finished = 0), sum(told), sum(failed), sum(open) FROM fanouts WHERE feed_id = ?`,
		args{p.FeedID}, &unfinished, &p.Told, &p.Failed, &p.Open)
	return unfinished == 0, err
}

// finishFanOuts records and deletes the fan-outs of distinct feeds. For each feed that has changed meanwhile, it starts the
// next fan-out, and appends that to started.
func finishFanOuts(tx *session, started []cloud.FanOut, finished []*cloud.Progress) ([]cloud.FanOut, error) {
	ids := make(args, 0, len(finished))
	records := make([]cloud.FeedRecord, 0, len(finished))
	for _, p := range finished {
		ids = append(ids, p.FeedID)
		records = append(records, cloud.FeedRecord{FeedID: p.FeedID, Record: p.Summary(p.At)})
	}
	if err := addRecords(tx, records); err != nil {
		return nil, err
	}
	// Usually no feed has changed, and no row is left after this.
	these := `feed_id IN ` + placeholders(len(ids))
	if err := tx.exec(`DELETE FROM fanouts WHERE `+these+` AND to_version = (SELECT version FROM feeds WHERE id = feed_id)`, ids...); err != nil {
		return nil, err
	}
	changed, err := collectColumn[int64](tx, `SELECT feed_id FROM fanouts WHERE `+these, ids...)
	if err != nil {
		return nil, err
	}
	for _, p := range finished {
		if !slices.Contains(changed, p.FeedID) {
			continue
		}
		next, err := startNextFanOut(tx, p)
		if err != nil {
			return nil, err
		}
		if next != nil {
			started = append(started, *next)
		}
	}
	return started, nil
}

// startNextFanOut replaces a finished fan-out by one for the changes that came meanwhile, as startFanOut does.
func startNextFanOut(tx *session, p *cloud.Progress) (*cloud.FanOut, error) {
	next := cloud.FanOut{FeedID: p.FeedID, FeedURL: p.FeedURL, From: p.To}
	if _, err := tx.queryRow(`SELECT version, changed_at FROM feeds WHERE id = ?`, args{p.FeedID}, &next.To, asTime(&next.Started)); err != nil {
		return nil, err
	}
	if err := tx.exec(`DELETE FROM fanouts WHERE feed_id = ?`, p.FeedID); err != nil {
		return nil, err
	}
	return startFanOut(tx, next)
}
