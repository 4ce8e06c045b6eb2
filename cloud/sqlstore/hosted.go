package sqlstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"time"

	"rsscloud/cloud"
)

// uploadPatience is how long the pieces of an upload that has not committed are left alone.
const uploadPatience = time.Hour

// A stagedUpload has all but its first piece in the store. Nothing leads to them until its check commits.
type stagedUpload struct {
	*cloud.Upload
	id       string
	first    []byte
	replaced string // the upload that its commit put out of use
}

// stageUpload writes an upload's later pieces, each in a write of its own. u may be nil.
func (s *Store) stageUpload(u *cloud.Upload) (staged *stagedUpload, err error) {
	if u == nil {
		return nil, nil
	}
	p := part{Body: cloud.Body{Bytes: u.Bytes}}
	staged = &stagedUpload{Upload: u, id: rand.Text(), first: p.pack(0)}
	for piece := 1; err == nil && piece < piecesOf(len(u.Bytes)); piece++ {
		packed := p.pack(piece)
		err = s.writeRows([]string{staged.id}, func(tx *session) error { return staged.put(tx, piece, packed) })
	}
	return staged, err
}

func (u *stagedUpload) put(tx *session, piece int, packed []byte) error {
	return tx.exec(`INSERT INTO upload_pieces (upload, piece, at, bytes) VALUES (?, ?, ?, ?)`, u.id, piece, ms(u.At), packed)
}

// complete makes the upload the hosted feed, and lists it. u may be nil.
func (u *stagedUpload) complete(tx *session, feedID int64, url string) error {
	if u == nil {
		return nil
	}
	old, err := findHosted(tx, u.Name)
	if err == nil && old.feedID != feedID {
		err = cmp.Or(old.unlist(tx), listHosted(tx, feedID, url, u.At))
	}
	if err != nil {
		return err
	}
	if u.replaced, err = old.dropFirstPiece(tx); err != nil {
		return err
	}
	if err := u.put(tx, 0, u.first); err != nil {
		return err
	}
	if len(u.Bytes) > pieceSize {
		var pieces int
		if _, err := tx.row(`SELECT count(*) FROM upload_pieces WHERE upload = ?`, args{u.id}, &pieces); err != nil || pieces != piecesOf(len(u.Bytes)) {
			return cmp.Or(err, errors.New("a sweep took it for abandoned"))
		}
	}
	return tx.exec(`INSERT INTO hosted (name, feed_id, upload, size, content_type, made_by, at) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
		ON CONFLICT (name) DO UPDATE SET feed_id = excluded.feed_id, upload = excluded.upload, size = excluded.size,
		content_type = excluded.content_type, made_by = excluded.made_by, at = excluded.at`,
		u.Name, feedID, u.id, len(u.Bytes), u.ContentType, u.By, ms(u.At))
}

// clearUp deletes the pieces that a check left out of use, whether or not it committed. u may be nil.
func (s *Store) clearUp(u *stagedUpload, committed bool) {
	switch {
	case u == nil:
	case committed:
		_ = s.dropUpload(context.Background(), u.replaced) // what this misses, a sweep finds
	default:
		_ = s.dropUpload(context.Background(), u.id)
	}
}

// A hostedRow is zero for a name that has no feed.
type hostedRow struct {
	feedID int64
	upload string
	size   int
}

func findHosted(tx *session, name string) (h hostedRow, err error) {
	_, err = tx.row(`SELECT feed_id, upload, size FROM hosted WHERE name = ?`, args{name}, &h.feedID, &h.upload, &h.size)
	return h, err
}

// dropFirstPiece returns the upload if it has more.
func (h hostedRow) dropFirstPiece(tx *session) (rest string, err error) {
	if h.size > pieceSize {
		rest = h.upload
	}
	return rest, tx.exec(`DELETE FROM upload_pieces WHERE upload = ? AND piece = 0`, h.upload)
}

// listHosted makes the feed its own listing page.
func listHosted(tx *session, feedID int64, url string, now time.Time) error {
	err := tx.exec(`INSERT INTO listings (feed_id, page, listed, searched_at) VALUES (?, ?, 1, ?)
		ON CONFLICT (feed_id, page) DO UPDATE SET listed = 1, searched_at = excluded.searched_at`, feedID, url, ms(now))
	if err != nil {
		return err
	}
	return tx.exec(relist, feedID, feedID)
}

func (h hostedRow) unlist(tx *session) error {
	if err := tx.exec(`DELETE FROM listings WHERE feed_id = ?`, h.feedID); err != nil {
		return err
	}
	return tx.exec(relist, h.feedID, h.feedID)
}

// dropUpload deletes an upload's pieces in short steps, unless it is in use: a commit may succeed and yet report a fault.
func (s *Store) dropUpload(ctx context.Context, upload string) (err error) {
	for dropped := int64(piecesAtOnce); upload != "" && err == nil && dropped == piecesAtOnce; {
		err = s.step(ctx, func(tx *session) (err error) {
			dropped, err = tx.change(`DELETE FROM upload_pieces WHERE upload = ?1 AND NOT EXISTS (SELECT 1 FROM hosted WHERE hosted.upload = ?1)
				AND piece IN (SELECT piece FROM upload_pieces WHERE upload = ?1 ORDER BY piece LIMIT ?2)`, upload, piecesAtOnce)
			return err
		})
	}
	return err
}

// sweepUploads deletes the pieces that a crash left behind. A first piece exists only while its upload is in use.
func (s *Store) sweepUploads(ctx context.Context, r cloud.Retention) error {
	var upload string
	abandoned, err := collect(s.read, &upload, `SELECT DISTINCT upload FROM upload_pieces WHERE piece > 0
		AND NOT EXISTS (SELECT 1 FROM hosted WHERE hosted.upload = upload_pieces.upload) AND at < ?`, args{ms(r.Now.Add(-uploadPatience))}, &upload)
	for i := 0; err == nil && i < len(abandoned); i++ {
		err = s.dropUpload(ctx, abandoned[i])
	}
	return err
}

const selectHosted = `SELECT name, upload, size, content_type, made_by, at, coalesce(url, ''), coalesce(version, 0)
	FROM hosted LEFT JOIN feeds ON id = feed_id `

func hostedColumns(h *cloud.HostedFeed) []any {
	return []any{&h.Name, &h.Upload, &h.Size, &h.ContentType, &h.By, when(&h.At), &h.URL, &h.Version}
}

// Hosted returns a hosted feed.
func (s *Store) Hosted(_ context.Context, name string) (h cloud.HostedFeed, err error) {
	_, err = s.read.row(selectHosted+`WHERE name = ?`, args{name}, hostedColumns(&h)...)
	return h, err
}

// HostedFeeds returns the hosted feeds whose names follow one.
func (s *Store) HostedFeeds(_ context.Context, after string, limit int) ([]cloud.HostedFeed, error) {
	var h cloud.HostedFeed
	return collect(s.read, &h, selectHosted+`WHERE name > ? ORDER BY name LIMIT ?`, args{after, limit}, hostedColumns(&h)...)
}

// HostedBytes reads all the pieces in one statement, so a later upload can't take any from under it.
func (s *Store) HostedBytes(_ context.Context, h cloud.HostedFeed) ([]byte, error) {
	bytes, whole := make([]byte, h.Size), 0
	var piece int
	var packed sql.RawBytes
	err := s.read.rows(`SELECT piece, bytes FROM upload_pieces WHERE upload = ?`, args{h.Upload}, func() {
		if piece >= 0 && piece < piecesOf(h.Size) && unpack(bytes[piece*pieceSize:], packed) {
			whole++
		}
	}, &piece, &packed)
	if err != nil || whole != piecesOf(h.Size) {
		return nil, cmp.Or(err, cloud.ErrOvertaken)
	}
	return bytes, nil
}

// DeleteHosted deletes a hosted feed.
func (s *Store) DeleteHosted(ctx context.Context, name string) (found bool, err error) {
	var rest string
	err = s.write(func(tx *session) error {
		h, err := findHosted(tx, name)
		if found = h.upload != ""; !found {
			return err
		}
		if rest, err = h.dropFirstPiece(tx); err != nil {
			return err
		}
		if err := cmp.Or(h.unlist(tx), tx.post(cloud.NoticeLog, "")); err != nil {
			return err
		}
		return tx.exec(`DELETE FROM hosted WHERE name = ?`, name)
	})
	if err == nil {
		_ = s.dropUpload(context.WithoutCancel(ctx), rest) // what this misses, a sweep finds
	}
	return found, err
}
