package sqlstore

import (
	"context"
	"strings"
	"time"

	"rsscloud/cloud"
)

const (
	// isWanted is true of a feed that has a subscriber, or that a stream or a list follows.
	isWanted = `(subscribers > 0 OR named_until > 0)`
	// lacksBaseline is true of a feed that has never been read.
	lacksBaseline = `coalesce(length(digest), 0) = 0`
)

// Feed returns the feed at a canonical URL.
func (s *Store) Feed(_ context.Context, url string) (cloud.Feed, error) {
	f := cloud.Feed{URL: url}
	var listing, kind int64
	var warnings string
	_, err := s.read.queryRow(`SELECT id, version, `+isWanted+`, wanted_by, wanted_at, listed, listing_at, body_until, entries_until,
		kind, as_of, alias_sum, advert_sum, digest, entry_digests, pushed, remembered, final_url, cut_since, warnings FROM feeds WHERE url = ?`,
		args{url},
		&f.ID, &f.Version, &f.Wanted, &f.WantedBy, asTime(&f.WantedAt), &listing, asTime(&f.ListingTime), asTime(&f.BodyUntil), asTime(&f.EntriesUntil),
		&kind, asTime(&f.AsOf), &f.AliasSum, &f.AdvertSum, &f.Digest, &f.EntryDigests, &f.Pushed, &f.Remembered, &f.FinalURL, asTime(&f.CutSince), &warnings)
	f.Warnings = splitWarnings(warnings)
	f.Listing = cloud.Listing(listing)
	f.Kind = feedKind(kind)
	return f, err
}

func splitWarnings(stored string) []string {
	if stored == "" {
		return nil
	}
	return strings.Split(stored, "\n")
}

// Aliases returns the URLs of the wanted feeds that an alias reaches.
func (s *Store) Aliases(_ context.Context, a cloud.Alias, except string, limit int) ([]string, error) {
	return collectColumn[string](s.read, `SELECT url FROM aliases JOIN feeds ON id = feed_id
		WHERE alias = ? AND `+isWanted+` AND url <> ? ORDER BY subscribers DESC, id LIMIT ?`, int64(a), except, limit)
}

func addAliases(tx *session, feedID int64, aliases ...cloud.Alias) error {
	for _, a := range aliases {
		if err := tx.exec(`INSERT INTO aliases (alias, feed_id) VALUES (?, ?) ON CONFLICT DO NOTHING`, int64(a), feedID); err != nil {
			return err
		}
	}
	return nil
}

func replaceAliases(tx *session, feedID int64, aliases []cloud.Alias) error {
	if err := tx.exec(`DELETE FROM aliases WHERE feed_id = ?`, feedID); err != nil {
		return err
	}
	return addAliases(tx, feedID, aliases...)
}

// touchFeed notes that the feed at url is in use, and returns its id. It adds the feed if it is unknown.
func touchFeed(tx *session, url string, now time.Time) (id int64, err error) {
	_, err = tx.queryRow(`INSERT INTO feeds (url, touched_at) VALUES (?, ?)
		ON CONFLICT (url) DO UPDATE SET touched_at = excluded.touched_at RETURNING id`, args{url, millis(now)}, &id)
	return id, err
}

// A wantRequest is a caller's request that the cloud watch a feed, for a subscriber or a follower.
type wantRequest struct {
	url      string
	alias    cloud.Alias
	caller   string // the network that the feed is counted against
	maxFeeds int    // the most feeds that the caller may make wanted, or 0 for no limit
	now      time.Time
	poll     time.Duration // as for cloud.FirstPoll
}

// startWanting counts a feed that nobody wants yet against the caller, and schedules its polls. feedID is 0 if the feed
// is unknown. It returns the feed's id, or 0 if the caller has reached its limit.
func startWanting(tx *session, feedID int64, w wantRequest) (int64, error) {
	counted, err := tx.execCount(`INSERT INTO callers (network, feeds) VALUES (?1, 1)
		ON CONFLICT (network) DO UPDATE SET feeds = callers.feeds + 1 WHERE ?2 = 0 OR callers.feeds < ?2`, w.caller, w.maxFeeds)
	if err != nil || counted == 0 {
		return 0, err
	}
	if feedID == 0 {
		feedID, err = touchFeed(tx, w.url, w.now)
		if err != nil {
			return 0, err
		}
	}
	if err := tx.exec(`UPDATE feeds SET wanted_by = ?, wanted_at = ? WHERE id = ?`, w.caller, millis(w.now), feedID); err != nil {
		return 0, err
	}
	if err := startPolls(tx, w.url, cloud.FirstPoll(w.url, w.now, w.poll)); err != nil {
		return 0, err
	}
	return feedID, addAliases(tx, feedID, w.alias)
}

// sweepFeeds deletes the feeds that nobody wants or has pinged lately, and the listings of pages that pings no longer
// name.
func (s *Store) sweepFeeds(ctx context.Context, r cloud.Retention) error {
	// A withheld feed stays, because its next ping would otherwise list it again.
	unusedFeeds := `SELECT id FROM feeds WHERE id BETWEEN ?1 AND ?2 AND subscribers = 0 AND named_until = 0 AND touched_at < ?3
		AND listed <> ` + literal(cloud.ListingWithheld) + `
		AND NOT EXISTS (SELECT 1 FROM fanouts WHERE feed_id = id) AND NOT EXISTS (SELECT 1 FROM hosted WHERE feed_id = id)`
	// Pings have the pages that they name searched again. A page is therefore out of use if it was last searched more than
	// a day before the feed's latest search. The exception is a hosted feed, which is its own page and is never searched.
	const isUnusedListing = `feed_id BETWEEN ?1 AND ?2 AND changed_at < ?3 AND searched_at < ?3
		AND (SELECT listing_at FROM feeds WHERE id = feed_id) - searched_at > 24 * 60 * 60 * 1000
		AND NOT EXISTS (SELECT 1 FROM hosted JOIN feeds ON id = hosted.feed_id WHERE hosted.feed_id = listings.feed_id AND url = page)`

	return s.eachRange(ctx, "feeds", feedsPerWrite, func(first, last int64) error {
		params := args{first, last, millis(r.History)}
		found, err := s.read.exists(`SELECT 1 WHERE EXISTS (`+unusedFeeds+`) OR EXISTS (SELECT 1 FROM listings WHERE `+isUnusedListing+`)`, params...)
		if err != nil || !found {
			return err
		}
		return s.exclusiveStep(ctx, func(tx *session) error {
			err := tx.execEach(params,
				`DELETE FROM aliases WHERE feed_id IN (`+unusedFeeds+`)`,
				`DELETE FROM entry_memory WHERE feed_id IN (`+unusedFeeds+`)`,
				`DELETE FROM listings WHERE feed_id IN (`+unusedFeeds+`)`,
				// An unwanted feed still has its poll task if polling is off.
				`DELETE FROM tasks WHERE kind = `+literal(cloud.TaskPoll)+` AND key IN (SELECT url FROM feeds WHERE id IN (`+unusedFeeds+`))`,
				`DELETE FROM feeds WHERE id IN (`+unusedFeeds+`)`,
				`DELETE FROM listings WHERE `+isUnusedListing)
			if err != nil {
				return err
			}
			_, err = relist(tx, first, last)
			return err
		})
	})
}
