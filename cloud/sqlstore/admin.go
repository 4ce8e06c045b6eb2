package sqlstore

import (
	"cmp"
	"context"
	"time"

	"rsscloud/cloud"
)

// Blocks returns all blocks, newest first.
func (s *Store) Blocks(context.Context) ([]cloud.Block, error) {
	var b cloud.Block
	return collect(s.read, &b, `SELECT target, note, made_by, at FROM blocks ORDER BY at DESC, target`, nil, &b.Target, &b.Note, &b.By, when(&b.At))
}

// PutBlock adds or replaces a block.
func (s *Store) PutBlock(_ context.Context, b cloud.Block) error {
	return s.write(func(tx *session) error {
		return cmp.Or(tx.exec(`INSERT INTO blocks (target, note, made_by, at) VALUES (?1, ?2, ?3, ?4)
			ON CONFLICT (target) DO UPDATE SET note = ?2, made_by = ?3, at = ?4`, b.Target, b.Note, b.By, ms(b.At)), tx.post(cloud.NoticeBlocks, ""))
	})
}

// DropBlock deletes a block.
func (s *Store) DropBlock(_ context.Context, target string) error {
	return s.write(func(tx *session) error {
		return cmp.Or(tx.exec(`DELETE FROM blocks WHERE target = ?`, target), tx.post(cloud.NoticeBlocks, ""))
	})
}

// Withhold keeps a feed out of every public list, or ends that.
func (s *Store) Withhold(_ context.Context, feedID int64, withheld bool) error {
	return s.write(func(tx *session) error {
		if withheld {
			return cmp.Or(tx.exec(`UPDATE feeds SET listed = -1 WHERE id = ? AND listed >= 0`, feedID), tx.post(cloud.NoticeLog, ""))
		}
		if err := tx.exec(`UPDATE feeds SET listed = 0 WHERE id = ? AND listed >= -1`, feedID); err != nil {
			return err
		}
		return tx.exec(relist, feedID, feedID)
	})
}

// MakeDue brings forward the next attempt at a notification that is owed.
func (s *Store) MakeDue(_ context.Context, id cloud.SubscriptionID, now time.Time) error {
	return s.write(func(tx *session) error {
		return tx.exec(`UPDATE subscriptions SET due = ?3 WHERE feed_id = ?1 AND key = ?2 AND +due > ?3`, id.FeedID, id.Key, ms(now))
	})
}

// Probe changes a row, since a commit that changes nothing does not touch the disk.
func (s *Store) Probe(context.Context) error {
	return s.writeRows([]string{"health"}, func(tx *session) error { return tx.exec(`UPDATE health SET probes = probes + 1`) })
}

// Totals counts what the store holds.
func (s *Store) Totals(context.Context) (t cloud.Totals, err error) {
	_, err = s.read.row(`SELECT count(*), count(*) FILTER (WHERE subscribers > 0 OR named_until > 0),
		count(*) FILTER (WHERE listed > 0), count(*) FILTER (WHERE listed = -1), coalesce(sum(subscribers), 0), max(changed_at),
		(SELECT count(*) FROM subscriptions WHERE due IS NOT NULL AND due < ?), (SELECT count(*) FROM fanouts WHERE slice = 0),
		(SELECT count(*) FROM blocks), (SELECT count(*) FROM tokens) FROM feeds`, args{int64(never)},
		&t.Feeds, &t.Wanted, &t.Listed, &t.Withheld, &t.Subscriptions, when(&t.LastChange), &t.Owed, &t.FanOuts, &t.Blocks, &t.Tokens)
	if err == nil {
		_, err = s.read.row(s.dialect.Size, nil, &t.Bytes)
	}
	return t, err
}

// TopNetworks returns the networks that have made the most feeds wanted.
func (s *Store) TopNetworks(_ context.Context, limit int) ([]cloud.Weight, error) {
	var w cloud.Weight
	return collect(s.read, &w, `SELECT network, feeds FROM callers WHERE feeds > 0 ORDER BY feeds DESC, network LIMIT ?`, args{limit}, &w.Target, &w.Count)
}
