package sqlstore

import (
	"context"
	"database/sql"
	"time"

	"rsscloud/cloud"
)

// selectHosted starts a query whose rows hostedFields scans.
const selectHosted = `SELECT name, upload, size, content_type, made_by, at, coalesce(url, ''), coalesce(version, 0)
	FROM hosted LEFT JOIN feeds ON id = feed_id `

func hostedFields(h *cloud.HostedFeed) []any {
	return []any{&h.Name, &h.Upload, &h.Size, &h.ContentType, &h.By, asTime(&h.At), &h.URL, &h.Version}
}

// Hosted returns the hosted feed of a name, or the zero HostedFeed.
func (s *Store) Hosted(_ context.Context, name string) (h cloud.HostedFeed, err error) {
	_, err = s.read.queryRow(selectHosted+`WHERE name = ?`, args{name}, hostedFields(&h)...)
	return h, err
}

// HostedFeeds returns up to limit hosted feeds whose names follow after.
func (s *Store) HostedFeeds(_ context.Context, after string, limit int) ([]cloud.HostedFeed, error) {
	var h cloud.HostedFeed
	return collect(s.read, &h, selectHosted+`WHERE name > ? ORDER BY name LIMIT ?`, args{after, limit}, hostedFields(&h)...)
}

// HostedBytes returns a hosted feed's bytes, or cloud.ErrOvertaken if a later upload has replaced them. It reads all the
// pieces in one statement, so that none can be deleted while it reads.
func (s *Store) HostedBytes(_ context.Context, h cloud.HostedFeed) ([]byte, error) {
	whole := make([]byte, h.Size)
	pieces := countPieces(h.Size)
	var piece, filled int
	var block sql.RawBytes
	fill := func() {
		if piece >= 0 && piece < pieces && decompressPiece(whole, piece, block) {
			filled++
		}
	}
	if err := s.read.queryRows(`SELECT piece, bytes FROM upload_pieces WHERE upload = ?`, args{h.Upload}, fill, &piece, &block); err != nil {
		return nil, err
	}
	if filled != pieces {
		return nil, cloud.ErrOvertaken
	}
	return whole, nil
}

// DeleteHosted deletes a hosted feed.
func (s *Store) DeleteHosted(ctx context.Context, name string) (found bool, err error) {
	var leftover string
	err = s.writeExclusive(func(tx *session) error {
		h, err := findHosted(tx, name)
		found = h.upload != ""
		if err != nil || !found {
			return err
		}
		leftover, err = h.dropFirstPiece(tx)
		if err != nil {
			return err
		}
		if err := unlistHosted(tx, h.feedID); err != nil {
			return err
		}
		if err := tx.postNotice(cloud.NoticeLog, ""); err != nil {
			return err
		}
		return tx.exec(`DELETE FROM hosted WHERE name = ?`, name)
	})
	if err != nil {
		return found, err
	}
	_ = s.dropUpload(context.WithoutCancel(ctx), leftover) // A sweep deletes whatever this misses.
	return found, nil
}

// A hostedRow is what replacing or deleting a hosted feed needs to know of it. It is zero for a name that has no feed.
type hostedRow struct {
	feedID int64
	upload string
	size   int
}

func findHosted(tx *session, name string) (h hostedRow, err error) {
	_, err = tx.queryRow(`SELECT feed_id, upload, size FROM hosted WHERE name = ?`, args{name}, &h.feedID, &h.upload, &h.size)
	return h, err
}

// dropFirstPiece deletes the first piece of the feed's upload. If the upload has more pieces, it returns the upload's id,
// for the caller to pass to dropUpload after the commit.
func (h hostedRow) dropFirstPiece(tx *session) (leftover string, err error) {
	if h.size > pieceSize {
		leftover = h.upload
	}
	return leftover, tx.exec(`DELETE FROM upload_pieces WHERE upload = ? AND piece = 0`, h.upload)
}

// listHosted lists a hosted feed, by recording the feed itself as a page that links to it.
func listHosted(tx *session, feedID int64, url string, now time.Time) error {
	if err := putListing(tx, feedID, url, true, now); err != nil {
		return err
	}
	_, err := relist(tx, feedID, feedID)
	return err
}

func unlistHosted(tx *session, feedID int64) error {
	if err := tx.exec(`DELETE FROM listings WHERE feed_id = ?`, feedID); err != nil {
		return err
	}
	_, err := relist(tx, feedID, feedID)
	return err
}
