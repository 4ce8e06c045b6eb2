package sqlstore

import (
	"context"
	"time"

	"rsscloud/cloud"
)

// FirehoseEntries raises the time until which listed feeds' entries are stored, and returns it.
func (s *Store) FirehoseEntries(_ context.Context, atLeast time.Time) (until time.Time, err error) {
	if _, err := s.read.queryRow(`SELECT entries_until FROM firehose`, nil, asTime(&until)); err != nil {
		return until, err
	}
	if !until.Before(atLeast) {
		return until, nil
	}
	err = s.writeExclusive(func(tx *session) error {
		if err := tx.exec(`UPDATE firehose SET entries_until = ?1 WHERE entries_until < ?1`, millis(atLeast)); err != nil {
			return err
		}
		return tx.postNotice(cloud.NoticeFirehose, "")
	})
	return atLeast, err
}

// repeatForFirehose appends a feed's recent changes to the log again, if the feed is about to be listed. The firehose
// passed over them while the feed was not listed.
func repeatForFirehose(tx *session, feedID int64, now time.Time) error {
	// The history has the last version of each change, and the contents have every version whose entries are stored.
	return tx.exec(`INSERT INTO events (feed_id, version, at, listed, repeated, news, continues)
		SELECT ?1, version, ?2, `+literal(cloud.ListingLinked)+`, 1, max(news), min(continues) FROM (
			SELECT version, 0 AS news, 0 AS continues FROM history WHERE feed_id = ?1 AND outcome = ?3 AND at > ?4 UNION ALL
			SELECT version, news, 1 FROM contents WHERE feed_id = ?1 AND `+isEntries+` AND piece = 0 AND at > ?4) versions
		WHERE EXISTS (SELECT 1 FROM feeds WHERE id = ?1 AND listed = `+literal(cloud.ListingNone)+`) GROUP BY version ORDER BY version`,
		feedID, millis(now), string(cloud.Changed), millis(now.Add(-cloud.LateListing)))
}
