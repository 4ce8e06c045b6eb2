package sqlstore

import (
	"context"
	"time"

	"rsscloud/cloud"
)

// saveWeblog credits the feed's latest change to the weblog that a check's ping named. Only the first ping after a change
// sets the weblog's name, so that a stranger cannot rename it at will.
func saveWeblog(tx *session, feedID int64, c *cloud.Check) error {
	credited, err := tx.execCount(`INSERT INTO listings (feed_id, page, name, changed_at) SELECT id, ?2, ?3, changed_at FROM feeds WHERE id = ?1
		ON CONFLICT (feed_id, page) DO UPDATE SET name = excluded.name, changed_at = excluded.changed_at
		WHERE excluded.changed_at > listings.changed_at`, feedID, c.Weblog.Site, c.Weblog.Name)
	if err != nil || credited == 0 {
		return err
	}
	return makeRelaysDue(tx, feedID, c)
}

// weblogListing is the listing of a feed as one weblog's, for a feed that is not withheld. A link from another page does not
// count, because a stranger could otherwise have any name shown beside a listed feed.
var weblogListing = `CASE WHEN l.listed = 1 THEN ` + literal(cloud.ListingLinked) + ` ELSE ` + literal(cloud.ListingNone) + ` END`

// WeblogChanges returns the weblogs that changed since a time, newest first. Unless all is set, it returns only those
// whose page links to their feed.
func (s *Store) WeblogChanges(_ context.Context, since time.Time, all bool, limit int) ([]cloud.WeblogChange, error) {
	var w cloud.WeblogChange
	// SQLite seeks by the first of the two lower bounds. The second is there only to allow the partial index.
	return collect(s.read, &w, `SELECT name, page, url, `+weblogListing+`, l.changed_at FROM listings l JOIN feeds ON id = feed_id
		WHERE l.changed_at >= ? AND l.changed_at > 0 AND (l.listed = 1 OR ? = 1) AND feeds.listed >= ? ORDER BY l.changed_at DESC, id LIMIT ?`,
		args{millis(since), all, int64(cloud.ListingNone), limit}, &w.Name, &w.Site, &w.Feed, &w.Listing, asTime(&w.At))
}

// ChangesOfWeblog returns the feeds of one weblog that changed after a time.
func (s *Store) ChangesOfWeblog(_ context.Context, site string, after time.Time, limit int) ([]cloud.WeblogChange, error) {
	w := cloud.WeblogChange{Weblog: cloud.Weblog{Site: site}}
	return collect(s.read, &w, `SELECT name, url, `+weblogListing+`, l.changed_at FROM listings l JOIN feeds ON id = feed_id
		WHERE page = ? AND l.changed_at > ? AND l.changed_at > 0 AND feeds.listed >= ? ORDER BY l.listed DESC, id LIMIT ?`,
		args{site, millis(after), int64(cloud.ListingNone), limit}, &w.Name, &w.Feed, &w.Listing, asTime(&w.At))
}
