package sqlstore

import (
	"context"
	"time"

	"rsscloud/cloud"
)

// The table listings says which pages link to which feeds. Its column listed is a boolean, unlike that of feeds.

// ListingTime returns when a page was last searched for a link to the feed.
func (s *Store) ListingTime(_ context.Context, feedID int64, page string) (at time.Time, err error) {
	_, err = s.read.queryRow(`SELECT searched_at FROM listings WHERE feed_id = ? AND page = ?`, args{feedID, page}, asTime(&at))
	return at, err
}

// RecordListing saves whether a page links to the feed.
func (s *Store) RecordListing(_ context.Context, feedID int64, page string, listed bool, now time.Time) error {
	return s.writeExclusive(func(tx *session) error {
		if err := putListing(tx, feedID, page, listed, now); err != nil {
			return err
		}
		if listed {
			if err := repeatForFirehose(tx, feedID, now); err != nil {
				return err
			}
		}
		changed, err := relist(tx, feedID, feedID)
		if err != nil {
			return err
		}
		if changed && !listed {
			return tx.postNotice(cloud.NoticeLog, "")
		}
		return nil
	})
}

// putListing saves whether a page links to a feed, unless the feed has been deleted.
func putListing(tx *session, feedID int64, page string, listed bool, now time.Time) error {
	return tx.exec(`INSERT INTO listings (feed_id, page, listed, searched_at) SELECT id, ?2, ?3, ?4 FROM feeds WHERE id = ?1
		ON CONFLICT (feed_id, page) DO UPDATE SET listed = excluded.listed, searched_at = excluded.searched_at`,
		feedID, page, listed, millis(now))
}

// relist sets each feed in a range of ids to cloud.ListingLinked or cloud.ListingNone, by whether any page links to it. It leaves
// withheld feeds and track queries alone, and reports whether it changed any feed.
func relist(tx *session, firstID, lastID int64) (changed bool, err error) {
	const byPages = `CASE WHEN EXISTS (SELECT 1 FROM listings WHERE feed_id = feeds.id AND listings.listed = 1) THEN ?3 ELSE ?4 END`
	updated, err := tx.execCount(`UPDATE feeds SET listed = `+byPages+` WHERE id BETWEEN ?1 AND ?2 AND listed IN (?3, ?4) AND listed <> `+byPages,
		firstID, lastID, int64(cloud.ListingLinked), int64(cloud.ListingNone))
	return updated > 0, err
}

// Withhold keeps a feed out of every public list, or ends that. It leaves a track query's feed alone.
func (s *Store) Withhold(_ context.Context, feedID int64, withheld bool) error {
	const setListing = `UPDATE feeds SET listed = ? WHERE id = ? AND listed <> ?`
	return s.writeExclusive(func(tx *session) error {
		if withheld {
			if err := tx.exec(setListing, int64(cloud.ListingWithheld), feedID, int64(cloud.ListingQuery)); err != nil {
				return err
			}
			return tx.postNotice(cloud.NoticeLog, "")
		}
		if err := tx.exec(setListing, int64(cloud.ListingNone), feedID, int64(cloud.ListingQuery)); err != nil {
			return err
		}
		_, err := relist(tx, feedID, feedID)
		return err
	})
}
