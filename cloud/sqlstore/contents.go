package sqlstore

import (
	"context"
	"database/sql"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
	"github.com/zeebo/xxh3"

	"rsscloud/cloud"
	"rsscloud/discovery/feed"
)

// pieceSize keeps each write of a large body short. The first piece is written last, with its check, and is the
// only way to the others.
const pieceSize = 256 << 10

// The parts of a version that can be stored.
const (
	bodyPart    = 0
	entriesPart = 1
)

type part struct {
	id int
	cloud.Body
	first []byte // its first piece, packed
	// checksum tells its pieces, if they are several, from those that another node wrote for the same version.
	checksum int64
}

func piecesOf(size int) int { return (size + pieceSize - 1) / pieceSize }

func (p part) pieces() int { return piecesOf(len(p.Bytes)) }

// pack compresses a piece. Feeds shrink severalfold, for less time than it takes to write and sync what is saved.
func (p part) pack(piece int) []byte {
	bytes := p.Bytes[piece*pieceSize:]
	bytes = bytes[:min(len(bytes), pieceSize)]
	scratch := packing.Get().(*[]byte)
	defer packing.Put(scratch)
	*scratch = s2.EncodeSnappy((*scratch)[:cap(*scratch)], bytes) // snappy.Encode searches harder, and is much slower
	return slices.Clone(*scratch)
}

var packing = sync.Pool{New: func() any { return new([]byte) }}

func feedKind(stored int64) feed.Kind { return feed.Kind(stored) } //nolint:gosec // written from a Kind

// writeLaterPieces writes all but the first piece of what a check stores, and returns the parts to complete.
func (s *Store) writeLaterPieces(c *cloud.Check) (parts []part, err error) {
	if c.Entries != nil {
		parts = append(parts, part{id: entriesPart, Body: cloud.Body{Bytes: c.Entries, Version: c.Record.Version, At: c.Record.At}})
	}
	if c.Body != nil && c.Upload == nil {
		var whole bool
		if c.Body.Version == c.Feed.Version {
			// Someone may be reading a stored copy of this version, whose bytes can differ.
			_, err = s.read.row(`SELECT coalesce(count(*) * ?1 >= max(size), FALSE) FROM contents WHERE feed_id = ?2 AND part = 0 AND version = ?3
				AND checksum = (SELECT checksum FROM contents WHERE feed_id = ?2 AND part = 0 AND version = ?3 AND piece = 0)`, args{pieceSize, c.Feed.ID, c.Body.Version}, &whole)
		}
		if !whole {
			parts = append(parts, part{id: bodyPart, Body: *c.Body})
		}
	}
	for i := range parts {
		p := &parts[i]
		if p.first = p.pack(0); p.pieces() > 1 {
			p.checksum = int64(xxh3.Hash(p.Bytes)) //nolint:gosec // any 64 bits will do
		}
		for piece := 1; err == nil && piece < p.pieces(); piece++ {
			packed := p.pack(piece)
			err = s.writeRows([]string{c.Feed.URL}, func(tx *session) error {
				id, err := feedAsRead(tx, c)
				if err != nil {
					return err
				}
				return p.put(tx, id, piece, packed)
			})
		}
	}
	return parts, err
}

// feedAsRead returns the id of a check's feed, unless another check has since stored the version that this one would.
func feedAsRead(tx *session, c *cloud.Check) (int64, error) {
	id, err := feedID(tx, c.Feed.URL, c.Record.At)
	if err != nil {
		return 0, err
	}
	found, err := tx.row(`SELECT id FROM feeds WHERE id = ? AND version = ?`, args{id, c.Feed.Version}, &id)
	if !found && err == nil {
		err = cloud.ErrOvertaken
	}
	return id, err
}

func (p part) put(tx *session, feedID int64, piece int, packed []byte) error {
	return tx.exec(`INSERT INTO contents (feed_id, part, version, piece, at, size, kind, content_type, bytes, checksum)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (feed_id, part, version, piece) DO UPDATE SET
		at = excluded.at, size = excluded.size, kind = excluded.kind, content_type = excluded.content_type, bytes = excluded.bytes,
		checksum = excluded.checksum`,
		feedID, p.id, p.Version, piece, ms(p.At), len(p.Bytes), int64(p.Kind), p.ContentType, packed, p.checksum)
}

func (p part) complete(tx *session, feedID int64) error {
	if p.pieces() > 1 {
		var later int
		if _, err := tx.row(`SELECT count(*) FROM contents WHERE feed_id = ? AND part = ? AND version = ? AND piece > 0 AND checksum = ?`,
			args{feedID, p.id, p.Version, p.checksum}, &later); err != nil {
			return err
		} else if later < p.pieces()-1 {
			return cloud.ErrOvertaken
		}
	}
	if p.id == bodyPart {
		// Before the insert, which then reuses the pages.
		if err := tx.exec(`DELETE FROM contents WHERE feed_id = ? AND part = 0 AND version < ? AND piece = 0`, feedID, p.Version); err != nil {
			return err
		}
	}
	return p.put(tx, feedID, 0, p.first)
}

// dropOldBodies deletes the later pieces of a feed's earlier bodies. What it misses, a sweep finds.
func (s *Store) dropOldBodies(feedID, version int64) {
	var id int64
	ids, _ := collect(s.read, &id, `SELECT id FROM contents WHERE feed_id = ? AND part = 0 AND version < ?`, args{feedID, version}, &id)
	_ = s.dropContents(context.Background(), ids)
}

// Body returns the body of the feed's present version.
func (s *Store) Body(_ context.Context, feedID int64, alloc func(size int) ([]byte, error)) (cloud.Body, error) {
	var version int64
	if _, err := s.read.row(`SELECT version FROM feeds WHERE id = ?`, args{feedID}, &version); err != nil {
		return cloud.Body{}, err
	}
	return s.readPart(feedID, bodyPart, version, alloc)
}

// Entries returns what one version added or changed.
func (s *Store) Entries(_ context.Context, feedID, version int64) ([]byte, error) {
	entries, err := s.readPart(feedID, entriesPart, version, func(size int) ([]byte, error) { return make([]byte, size), nil })
	return entries.Bytes, err
}

// readPart returns no Bytes unless every piece is there.
func (s *Store) readPart(feedID int64, id int, version int64, alloc func(size int) ([]byte, error)) (cloud.Body, error) {
	body := cloud.Body{Version: version}
	var size, kind, checksum int64
	found, err := s.read.row(`SELECT at, size, kind, content_type, checksum FROM contents WHERE feed_id = ? AND part = ? AND version = ? AND piece = 0`,
		args{feedID, id, version}, when(&body.At), &size, &kind, &body.ContentType, &checksum)
	if !found || err != nil {
		return body, err
	}
	bytes, err := alloc(int(size))
	for piece := 0; err == nil && piece*pieceSize < len(bytes); piece++ {
		var raw sql.RawBytes
		found = false
		err = s.read.rows(`SELECT bytes FROM contents WHERE feed_id = ? AND part = ? AND version = ? AND piece = ? AND size = ? AND checksum = ?`,
			args{feedID, id, version, piece, size, checksum}, func() { found = unpack(bytes[piece*pieceSize:], raw) }, &raw)
		if !found {
			return body, err
		}
	}
	if err == nil {
		body.Bytes, body.Kind = bytes, feedKind(kind)
	}
	return body, err
}

// unpack fills the start of rest with a piece, and reports whether that was whole.
func unpack(rest, packed []byte) bool {
	size := min(len(rest), pieceSize)
	if n, err := snappy.DecodedLen(packed); err != nil || n != size {
		return false
	}
	_, err := snappy.Decode(rest[:size], packed)
	return err == nil
}

// KeepBody has the feed's bodies stored until at least the given time.
func (s *Store) KeepBody(_ context.Context, feedID int64, until time.Time) error {
	return s.writeRows(nil, func(tx *session) error { return keepContent(tx, feedID, until, time.Time{}) })
}

func keepContent(tx *session, feedID int64, body, entries time.Time) error {
	return tx.exec(`UPDATE feeds SET body_until = CASE WHEN ?2 > body_until THEN ?2 ELSE body_until END,
		entries_until = CASE WHEN ?3 > entries_until THEN ?3 ELSE entries_until END WHERE id = ?1`, feedID, ms(body), ms(entries))
}
