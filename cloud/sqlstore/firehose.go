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
	return tx.exec(`INSERT INTO events (feed_id, version, at, listed, repeated)
		SELECT feed_id, version, ?2, `+literal(cloud.ListingLinked)+`, 1 FROM history
		WHERE feed_id = (SELECT id FROM feeds WHERE id = ?1 AND listed = `+literal(cloud.ListingNone)+`)
		AND outcome = ?3 AND at > ?4 ORDER BY id`,
		feedID, millis(now), string(cloud.Changed), millis(now.Add(-cloud.LateListing)))
}
