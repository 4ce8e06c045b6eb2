package sqlstore

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"rsscloud/cloud"
)

// abandonedUploadAge is how long a sweep leaves alone the pieces of an upload that has not committed.
const abandonedUploadAge = time.Hour

// A stagedUpload has all but its first piece in the store. Nothing refers to those pieces until its check commits.
type stagedUpload struct {
	*cloud.Upload
	id         string
	firstPiece []byte // compressed
	// replaced is set by complete. It is the id of the upload that this one replaces, if that has pieces left to delete.
	replaced string
}

// stageUpload writes all but the first piece of an upload, each in a write of its own. It returns nil if u is nil.
func (s *Store) stageUpload(u *cloud.Upload) (*stagedUpload, error) {
	if u == nil {
		return nil, nil
	}
	staged := &stagedUpload{Upload: u, id: rand.Text(), firstPiece: compressPiece(u.Bytes, 0)}
	for piece := 1; piece < countPieces(len(u.Bytes)); piece++ {
		block := compressPiece(u.Bytes, piece)
		err := s.writeShared([]string{staged.id}, func(tx *session) error { return staged.putPiece(tx, piece, block) })
		if err != nil {
			s.dropUnusedUpload(staged, false)
			return nil, err
		}
	}
	return staged, nil
}

func (u *stagedUpload) putPiece(tx *session, piece int, block []byte) error {
	return tx.exec(`INSERT INTO upload_pieces (upload, piece, at, bytes) VALUES (?, ?, ?, ?)`, u.id, piece, millis(u.At), block)
}

// complete writes the first piece, makes the upload the hosted feed of its name, and lists that feed.
func (u *stagedUpload) complete(tx *session, feedID int64, url string) error {
	old, err := findHosted(tx, u.Name)
	if err != nil {
		return err
	}
	if old.feedID != feedID { // Either the name is new, or the cloud's public URL has changed.
		if err := unlistHosted(tx, old.feedID); err != nil {
			return err
		}
		if err := listHosted(tx, feedID, url, u.At); err != nil {
			return err
		}
	}
	u.replaced, err = old.dropFirstPiece(tx)
	if err != nil {
		return err
	}
	if err := u.putPiece(tx, 0, u.firstPiece); err != nil {
		return err
	}
	if err := u.checkWhole(tx); err != nil {
		return err
	}
	return tx.exec(`INSERT INTO hosted (name, feed_id, upload, size, content_type, made_by, at) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
		ON CONFLICT (name) DO UPDATE SET feed_id = excluded.feed_id, upload = excluded.upload, size = excluded.size,
		content_type = excluded.content_type, made_by = excluded.made_by, at = excluded.at`,
		u.Name, feedID, u.id, len(u.Bytes), u.ContentType, u.By, millis(u.At))
}

// checkWhole makes sure that no staged piece has been deleted meanwhile.
func (u *stagedUpload) checkWhole(tx *session) error {
	if len(u.Bytes) <= pieceSize {
		return nil
	}
	var stored int
	if _, err := tx.queryRow(`SELECT count(*) FROM upload_pieces WHERE upload = ?`, args{u.id}, &stored); err != nil {
		return err
	}
	if stored != countPieces(len(u.Bytes)) {
		return errors.New("a sweep took it for abandoned")
	}
	return nil
}

// dropUnusedUpload deletes the upload that u replaced if u committed, and otherwise u itself. u may be nil. It ignores
// errors, because a sweep deletes whatever it misses.
func (s *Store) dropUnusedUpload(u *stagedUpload, committed bool) {
	if u == nil {
		return
	}
	unused := u.id
	if committed {
		unused = u.replaced
	}
	_ = s.dropUpload(context.Background(), unused)
}

// dropUpload deletes an upload's pieces in short steps. It does nothing if id is empty, or if the upload is in use: a
// commit can succeed and still report an error.
func (s *Store) dropUpload(ctx context.Context, id string) error {
	if id == "" {
		return nil
	}
	for {
		var deleted int64
		err := s.exclusiveStep(ctx, func(tx *session) (err error) {
			deleted, err = tx.execCount(`DELETE FROM upload_pieces WHERE upload = ?1 AND NOT EXISTS (SELECT 1 FROM hosted WHERE hosted.upload = ?1)
				AND piece IN (SELECT piece FROM upload_pieces WHERE upload = ?1 ORDER BY piece LIMIT ?2)`, id, piecesPerWrite)
			return err
		})
		if err != nil || deleted < piecesPerWrite {
			return err
		}
	}
}

// sweepUploads deletes the pieces that a crash left behind. It passes over first pieces, which exist only while their
// upload is in use.
func (s *Store) sweepUploads(ctx context.Context, r cloud.Retention) error {
	abandoned, err := collectColumn[string](s.read, `SELECT DISTINCT upload FROM upload_pieces WHERE piece > 0
		AND NOT EXISTS (SELECT 1 FROM hosted WHERE hosted.upload = upload_pieces.upload) AND at < ?`, millis(r.Now.Add(-abandonedUploadAge)))
	if err != nil {
		return err
	}
	for _, id := range abandoned {
		if err := s.dropUpload(ctx, id); err != nil {
			return err
		}
	}
	return nil
}
