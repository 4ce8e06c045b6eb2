package sqlstore

import (
	"context"
	"time"

	"rsscloud/cloud"
)

// saveWeblog credits the feed's latest change to a weblog. Only the first ping after a change names the weblog, so a
// stranger can't rename it at will.
func saveWeblog(tx *session, feedID int64, c *cloud.Check) error {
	credited, err := tx.change(`INSERT INTO listings (feed_id, page, name, changed_at) SELECT id, ?2, ?3, changed_at FROM feeds WHERE id = ?1
		ON CONFLICT (feed_id, page) DO UPDATE SET name = excluded.name, changed_at = excluded.changed_at
		WHERE excluded.changed_at > listings.changed_at`, feedID, c.Weblog.Site, c.Weblog.Name)
	if credited == 0 {
		return err
	}
	return wakeRelays(tx, feedID, c)
}

// ListingTime returns when the page was last searched for the feed.
func (s *Store) ListingTime(_ context.Context, feedID int64, page string) (at time.Time, err error) {
	_, err = s.read.row(`SELECT searched_at FROM listings WHERE feed_id = ? AND page = ?`, args{feedID, page}, when(&at))
	return at, err
}

// RecordListing saves whether the page lists the feed.
func (s *Store) RecordListing(_ context.Context, feedID int64, page string, listed bool, now time.Time) error {
	return s.write(func(tx *session) error {
		err := tx.exec(`INSERT INTO listings (feed_id, page, listed, searched_at) SELECT id, ?2, ?3, ?4 FROM feeds WHERE id = ?1
			ON CONFLICT (feed_id, page) DO UPDATE SET listed = excluded.listed, searched_at = excluded.searched_at`,
			feedID, page, listed, ms(now))
		if err == nil && listed {
			err = repeatForFirehose(tx, feedID, now)
		}
		if err != nil {
			return err
		}
		changed, err := tx.change(relist, feedID, feedID)
		if changed == 0 || listed {
			return err
		}
		return tx.post(cloud.NoticeLog, "")
	})
}

// relist brings a range of feeds into line with their listings, unless they are withheld.
const relist = `UPDATE feeds SET listed = 1 - listed WHERE id BETWEEN ?1 AND ?2 AND listed >= 0
	AND (listed = 1) <> EXISTS (SELECT 1 FROM listings WHERE feed_id = feeds.id AND listings.listed = 1)`

// WeblogChanges returns the weblogs that changed since a time.
func (s *Store) WeblogChanges(_ context.Context, since time.Time, all bool, limit int) ([]cloud.WeblogChange, error) {
	var w cloud.WeblogChange
	// SQLite seeks by the first of two lower bounds. The second is there only to allow the partial index.
	return collect(s.read, &w, `SELECT name, page, url, l.changed_at FROM listings l JOIN feeds ON id = feed_id
		WHERE l.changed_at >= ? AND l.changed_at > 0 AND (l.listed = 1 OR ? = 1) AND feeds.listed >= 0 ORDER BY l.changed_at DESC, id LIMIT ?`,
		args{ms(since), all, limit}, &w.Name, &w.Site, &w.Feed, when(&w.At))
}
