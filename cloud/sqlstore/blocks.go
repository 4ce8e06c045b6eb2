package sqlstore

import (
	"context"

	"rsscloud/cloud"
)

// Blocks returns all blocks, newest first.
func (s *Store) Blocks(context.Context) ([]cloud.Block, error) {
	var b cloud.Block
	return collect(s.read, &b, `SELECT target, note, made_by, at FROM blocks ORDER BY at DESC, target`, nil,
		&b.Target, &b.Note, &b.By, asTime(&b.At))
}

// PutBlock adds or replaces a block.
func (s *Store) PutBlock(_ context.Context, b cloud.Block) error {
	return s.writeExclusive(func(tx *session) error {
		err := tx.exec(`INSERT INTO blocks (target, note, made_by, at) VALUES (?1, ?2, ?3, ?4)
			ON CONFLICT (target) DO UPDATE SET note = ?2, made_by = ?3, at = ?4`, b.Target, b.Note, b.By, millis(b.At))
		if err != nil {
			return err
		}
		return tx.postNotice(cloud.NoticeBlocks, "")
	})
}

// DropBlock deletes a block.
func (s *Store) DropBlock(_ context.Context, target string) error {
	return s.writeExclusive(func(tx *session) error {
		if err := tx.exec(`DELETE FROM blocks WHERE target = ?`, target); err != nil {
			return err
		}
		return tx.postNotice(cloud.NoticeBlocks, "")
	})
}
