package sqlstore

import (
	"context"
	"database/sql"

	"github.com/klauspost/compress/snappy"

	"rsscloud/cloud"
	"rsscloud/discovery/memory"
)

// Memory returns the pages of a feed's memory of entries, in order. A page that is damaged is empty.
func (s *Store) Memory(_ context.Context, feedID int64) (pages [][]byte, err error) {
	var block sql.RawBytes
	add := func() {
		page, _ := snappy.Decode(nil, block)
		pages = append(pages, page)
	}
	err = s.read.queryRows(`SELECT bytes FROM entry_memory WHERE feed_id = ? ORDER BY page`, args{feedID}, add, &block)
	return pages, err
}

// compressMemory returns the changes with each page as it is stored.
func compressMemory(plain memory.Changes) memory.Changes {
	compressed := memory.Changes{Count: plain.Count}
	for _, page := range plain.Pages {
		compressed.Pages = append(compressed.Pages, memory.Page{Number: page.Number, Bytes: compress(page.Bytes)})
	}
	return compressed
}

func saveMemory(tx *session, feedID int64, compressed memory.Changes) error {
	if compressed.Count > 0 {
		if err := tx.exec(`DELETE FROM entry_memory WHERE feed_id = ? AND page >= ?`, feedID, compressed.Count); err != nil {
			return err
		}
	}
	for _, page := range compressed.Pages {
		err := tx.exec(`INSERT INTO entry_memory (feed_id, page, bytes) VALUES (?, ?, ?)
			ON CONFLICT (feed_id, page) DO UPDATE SET bytes = excluded.bytes`, feedID, page.Number, page.Bytes)
		if err != nil {
			return err
		}
	}
	return nil
}

// sweepMemory forgets the entries of the feeds that have changed since their last entry reader left.
func (s *Store) sweepMemory(ctx context.Context, r cloud.Retention) error {
	const unused = ` FROM entry_memory WHERE feed_id BETWEEN ?1 AND ?2
		AND EXISTS (SELECT 1 FROM feeds WHERE id = feed_id AND remembered = 0 AND entries_until < ?3)`
	return s.eachRange(ctx, "feeds", feedsPerWrite, func(first, last int64) error {
		params := args{first, last, millis(r.Contents)}
		found, err := s.read.exists(`SELECT 1`+unused+` LIMIT 1`, params...)
		if err != nil || !found {
			return err
		}
		return s.exclusiveStep(ctx, func(tx *session) error { return tx.exec(`DELETE`+unused, params...) })
	})
}
