package sqlstore

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"rsscloud/cloud"
)

// Two parts of a feed's version can be stored: its body, and the entries that it added or changed. These are their
// values in contents.part, and the conditions that select them.
const (
	bodyPart    = 0
	entriesPart = 1

	isBody    = `part = 0`
	isEntries = `part = 1`
)

// A content is one part of a version that a check is storing.
type content struct {
	part int
	cloud.Body
	news       cloud.News // of its entries
	firstPiece []byte     // compressed
	// checksum tells this content's pieces from those that another node wrote for the same version. It is 0 if there is
	// only one piece.
	checksum int64
}

func (c *content) pieces() int { return countPieces(len(c.Bytes)) }

// stageContents writes all but the first piece of each content that a check stores. The check's commit must complete
// the contents that it returns.
func (s *Store) stageContents(check *cloud.Check) ([]content, error) {
	var contents []content
	for i, batch := range check.Entries {
		entries := cloud.Body{Bytes: batch.Packed, Version: check.Feed.Version + 1 + int64(i), At: check.Record.At}
		contents = append(contents, content{part: entriesPart, Body: entries, news: batch.News})
	}
	storeBody, err := s.shouldStoreBody(check)
	if err != nil {
		return nil, err
	}
	if storeBody {
		contents = append(contents, content{part: bodyPart, Body: *check.Body})
	}
	for i := range contents {
		if err := s.stageContent(check, &contents[i]); err != nil {
			return nil, err
		}
	}
	return contents, nil
}

func (s *Store) shouldStoreBody(check *cloud.Check) (bool, error) {
	if check.Body == nil || check.Upload != nil {
		return false, nil
	}
	if check.Body.Version != check.Feed.Version {
		return true, nil
	}
	// A whole copy of this version must not be replaced. Its bytes can differ from these, and someone may be reading it.
	var storedWhole bool
	_, err := s.read.queryRow(`SELECT coalesce(count(*) * ?1 >= max(size), FALSE) FROM contents
		WHERE feed_id = ?2 AND `+isBody+` AND version = ?3
		AND checksum = (SELECT checksum FROM contents WHERE feed_id = ?2 AND `+isBody+` AND version = ?3 AND piece = 0)`,
		args{pieceSize, check.Feed.ID, check.Body.Version}, &storedWhole)
	return !storedWhole, err
}

// stageContent compresses a content's first piece, and writes each of its other pieces in a write of its own.
func (s *Store) stageContent(check *cloud.Check, c *content) error {
	c.firstPiece = compressPiece(c.Bytes, 0)
	if c.pieces() > 1 {
		c.checksum = int64(xxh3.Hash(c.Bytes)) //nolint:gosec // Any 64 bits will do.
	}
	for piece := 1; piece < c.pieces(); piece++ {
		block := compressPiece(c.Bytes, piece)
		err := s.writeShared([]string{check.Feed.URL}, func(tx *session) error {
			feedID, err := touchUnchangedFeed(tx, check)
			if err != nil {
				return err
			}
			return c.putPiece(tx, feedID, piece, block)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// touchUnchangedFeed returns the id of a check's feed, or cloud.ErrOvertaken if the feed no longer has the version that
// the check read.
func touchUnchangedFeed(tx *session, check *cloud.Check) (int64, error) {
	id, err := touchFeed(tx, check.Feed.URL, check.Record.At)
	if err != nil {
		return 0, err
	}
	unchanged, err := tx.exists(`SELECT 1 FROM feeds WHERE id = ? AND version = ?`, id, check.Feed.Version)
	if err != nil {
		return 0, err
	}
	if !unchanged {
		return 0, cloud.ErrOvertaken
	}
	return id, nil
}

func (c *content) putPiece(tx *session, feedID int64, piece int, block []byte) error {
	return tx.exec(`INSERT INTO contents (feed_id, part, version, piece, at, size, kind, content_type, bytes, checksum, news)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (feed_id, part, version, piece) DO UPDATE SET
		at = excluded.at, size = excluded.size, kind = excluded.kind, content_type = excluded.content_type, bytes = excluded.bytes,
		checksum = excluded.checksum, news = excluded.news`,
		feedID, c.part, c.Version, piece, millis(c.At), len(c.Bytes), int64(c.Kind), c.ContentType, block, c.checksum, int64(c.news))
}

// complete writes the first piece, which makes the content readable. It returns cloud.ErrOvertaken if another check has
// overwritten any of the other pieces.
func (c *content) complete(tx *session, feedID int64) error {
	if c.pieces() > 1 {
		var staged int
		_, err := tx.queryRow(`SELECT count(*) FROM contents WHERE feed_id = ? AND part = ? AND version = ? AND piece > 0 AND checksum = ?`,
			args{feedID, c.part, c.Version, c.checksum}, &staged)
		if err != nil {
			return err
		}
		if staged < c.pieces()-1 {
			return cloud.ErrOvertaken
		}
	}
	if c.part == bodyPart {
		// The old body is deleted first, so that the new one reuses its pages.
		err := tx.exec(`DELETE FROM contents WHERE feed_id = ? AND `+isBody+` AND version < ? AND piece = 0`, feedID, c.Version)
		if err != nil {
			return err
		}
	}
	return c.putPiece(tx, feedID, 0, c.firstPiece)
}

// Body returns the body of the feed's present version.
func (s *Store) Body(_ context.Context, feedID int64, alloc func(size int) ([]byte, error)) (cloud.Body, error) {
	var version int64
	var finalURL string
	if _, err := s.read.queryRow(`SELECT version, final_url FROM feeds WHERE id = ?`, args{feedID}, &version, &finalURL); err != nil {
		return cloud.Body{}, err
	}
	body, err := s.readContent(feedID, bodyPart, version, alloc)
	body.FinalURL = finalURL
	return body, err
}

// News returns the greatest news of the versions after one and up to another, or NewsUnknown if that of any is unknown.
func (s *Store) News(_ context.Context, feedID, after, through int64) (news cloud.News, err error) {
	_, err = s.read.queryRow(`SELECT CASE WHEN count(*) = ?4 THEN coalesce(max(news), 0) ELSE 0 END FROM contents
		WHERE feed_id = ?1 AND `+isEntries+` AND version > ?2 AND version <= ?3 AND piece = 0 AND news > 0`,
		args{feedID, after, through, through - after}, &news)
	return news, err
}

// Entries returns the entries that one version added or changed.
func (s *Store) Entries(_ context.Context, feedID, version int64) ([]byte, error) {
	alloc := func(size int) ([]byte, error) { return make([]byte, size), nil }
	entries, err := s.readContent(feedID, entriesPart, version, alloc)
	return entries.Bytes, err
}

// readContent reads one part of a version into memory from alloc. The result has no Bytes unless every piece is there.
func (s *Store) readContent(feedID int64, part int, version int64, alloc func(size int) ([]byte, error)) (cloud.Body, error) {
	body := cloud.Body{Version: version}
	var size, kind, checksum int64
	found, err := s.read.queryRow(`SELECT at, size, kind, content_type, checksum FROM contents
		WHERE feed_id = ? AND part = ? AND version = ? AND piece = 0`,
		args{feedID, part, version}, asTime(&body.At), &size, &kind, &body.ContentType, &checksum)
	if err != nil || !found {
		return body, err
	}
	whole, err := alloc(int(size))
	if err != nil {
		return body, err
	}
	for piece := range countPieces(len(whole)) {
		var block sql.RawBytes
		filled := false
		err := s.read.queryRows(`SELECT bytes FROM contents
			WHERE feed_id = ? AND part = ? AND version = ? AND piece = ? AND size = ? AND checksum = ?`,
			args{feedID, part, version, piece, size, checksum}, func() { filled = decompressPiece(whole, piece, block) }, &block)
		if err != nil || !filled {
			return body, err
		}
	}
	body.Bytes = whole
	body.Kind = feedKind(kind)
	return body, nil
}

// KeepBody has the feed's bodies stored until at least the given time.
func (s *Store) KeepBody(_ context.Context, feedID int64, until time.Time) error {
	return s.writeShared(nil, func(tx *session) error { return keepContents(tx, feedID, until, time.Time{}) })
}

// keepContents has the feed's bodies and entries stored until at least the given times.
func keepContents(tx *session, feedID int64, bodyUntil, entriesUntil time.Time) error {
	return tx.exec(`UPDATE feeds SET body_until = CASE WHEN ?2 > body_until THEN ?2 ELSE body_until END,
		entries_until = CASE WHEN ?3 > entries_until THEN ?3 ELSE entries_until END WHERE id = ?1`,
		feedID, millis(bodyUntil), millis(entriesUntil))
}

// dropOldBodies deletes what is left of a feed's bodies before a version. It ignores errors, because a sweep deletes
// whatever it misses.
func (s *Store) dropOldBodies(feedID, version int64) {
	_ = s.dropPieces(context.Background(), `SELECT id FROM contents WHERE feed_id = ? AND `+isBody+` AND version < ?`, feedID, version)
}

// sweepContents deletes the bodies and entries that are outdated or no longer wanted, or whose feed is gone.
func (s *Store) sweepContents(ctx context.Context, r cloud.Retention) error {
	return s.eachRange(ctx, "contents", rowsPerWrite, func(first, last int64) error {
		return s.dropPieces(ctx, `SELECT c.id FROM contents c LEFT JOIN feeds f ON f.id = feed_id WHERE c.id BETWEEN ?1 AND ?2 AND (
			f.id IS NULL OR
			`+isBody+` AND (c.version < f.version OR body_until < ?3) OR
			`+isEntries+` AND (at < ?4 OR entries_until < ?3 AND at < ?5))`,
			first, last, millis(r.Contents), millis(r.Entries), millis(r.Firehose))
	})
}

// dropPieces deletes, in short steps, the rows of contents whose ids a query selects.
func (s *Store) dropPieces(ctx context.Context, selectIDs string, params ...any) error {
	ids, err := collectColumn[int64](s.read, selectIDs, params...)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(ids, piecesPerWrite) {
		err := s.sharedStep(ctx, func(tx *session) error {
			for _, id := range batch {
				if err := tx.exec(`DELETE FROM contents WHERE id = ?`, id); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
