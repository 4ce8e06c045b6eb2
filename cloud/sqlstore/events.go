package sqlstore

import (
	"cmp"
	"context"
	"math"
	"time"

	"rsscloud/cloud"
)

// LogBounds returns the cursors between which the log is whole. The last event stays for its id's sake, and can
// outlive its feed; it then counts as trimmed.
func (s *Store) LogBounds(context.Context) (horizon, head int64, err error) {
	_, err = s.read.row(`SELECT CASE WHEN feed_id = 0 THEN e.version WHEN f.id IS NULL THEN e.id ELSE e.id - 1 END, (SELECT max(id) FROM events)
		FROM events e LEFT JOIN feeds f ON f.id = feed_id WHERE e.id > 0 ORDER BY e.id LIMIT 1`, nil, &horizon, &head)
	return horizon, head, err
}

// AdvanceEventID appends an event of no feed, whose version is the id before it.
func (s *Store) AdvanceEventID(_ context.Context, id int64, now time.Time) error {
	return s.write(func(tx *session) error {
		var head int64
		if _, err := tx.row(`SELECT coalesce(max(id), 0) FROM events`, nil, &head); err != nil || head >= id {
			return err
		}
		return tx.exec(`INSERT INTO events (id, feed_id, version, at, listed) VALUES (?, 0, ?, ?, 0)`, id, head, ms(now))
	})
}

// Step counts events only where a leap or an end of the log is near.
func (s *Store) Step(_ context.Context, cursor int64, events int) (id int64, known bool, err error) {
	beyond, end := `id > ?1 ORDER BY id`, int64(math.MaxInt64)
	if events < 0 {
		beyond, end = `id < ?1 ORDER BY id DESC`, 0
	}
	_, err = s.read.row(`SELECT coalesce((SELECT id FROM events WHERE id = ?2), (SELECT id FROM events WHERE `+beyond+` LIMIT 1 OFFSET ?3), ?4),
		EXISTS (SELECT 1 FROM events WHERE id = ?1)`, args{cursor, cursor + int64(events), max(events, -events) - 1, end}, &id, &known)
	return id, known, err
}

// Events walks a range of ids. An index by feed would shorten the walk, and cost every change a write to a random page.
func (s *Store) Events(_ context.Context, scan cloud.Scan) ([]cloud.Event, error) {
	from := `JOIN feeds f ON f.id = feed_id WHERE`
	if scan.IDJumps {
		from = `LEFT JOIN feeds f ON f.id = feed_id WHERE (f.id IS NOT NULL OR feed_id = 0) AND`
	}
	query := `SELECT e.id, feed_id, coalesce(url, ''), coalesce(title, ''), e.version, at, e.listed > 0 AND f.listed = 1,
		e.listed < 0 OR coalesce(f.listed, 0) < 0, e.listed = 2 FROM events e ` + from + ` e.id > ?1 AND e.id <= ?2`
	params := args{scan.After, scan.Through, scan.Limit}
	if scan.ListedOnly {
		query += ` AND e.listed > 0`
	}
	if scan.FeedMask != nil {
		query, params = query+` AND substr(?4, CAST(feed_id % ?5 + 1 AS INTEGER), 1) = ?6`, append(params, scan.FeedMask, len(scan.FeedMask), []byte{1})
	}
	if query += ` ORDER BY e.id`; scan.Backward {
		query += ` DESC`
	}
	var e cloud.Event
	return collect(s.read, &e, query+` LIMIT ?3`, params, &e.ID, &e.FeedID, &e.URL, &e.Title, &e.Version, when(&e.At), &e.Listed, &e.Withheld, &e.Repeat)
}

// disorder is how far an event's time may lie before that of an earlier one: a check is dated before it commits.
const disorder = 10 * time.Second

// CursorAt bisects the log, and walks the last stretch.
func (s *Store) CursorAt(ctx context.Context, t time.Time) (int64, error) {
	low, head, err := s.LogBounds(ctx)
	for high := head; err == nil && low < high; {
		var at int64
		middle := low + (high-low+1)/2
		if _, err = s.read.row(`SELECT at FROM events WHERE id >= ? ORDER BY id LIMIT 1`, args{middle}, &at); at < ms(t.Add(-disorder)) {
			low = middle
		} else {
			high = middle - 1
		}
	}
	if err != nil {
		return 0, err
	}
	cursor := head
	_, err = s.read.row(`SELECT CASE WHEN feed_id = 0 THEN version ELSE id - 1 END FROM events WHERE id > ? AND at >= ? ORDER BY id LIMIT 1`, args{low, ms(t)}, &cursor)
	return cursor, err
}

// FirehoseEntries raises the time until which listed feeds' entries are stored.
func (s *Store) FirehoseEntries(_ context.Context, atLeast time.Time) (until time.Time, err error) {
	if _, err = s.read.row(`SELECT entries_until FROM firehose`, nil, when(&until)); err != nil || !until.Before(atLeast) {
		return until, err
	}
	return atLeast, s.write(func(tx *session) error {
		return cmp.Or(tx.exec(`UPDATE firehose SET entries_until = ?1 WHERE entries_until < ?1`, ms(atLeast)), tx.post(cloud.NoticeFirehose, ""))
	})
}

// repeatForFirehose appends the latest changes of a feed that is about to be listed, since the firehose passed them over.
func repeatForFirehose(tx *session, feedID int64, now time.Time) error {
	return tx.exec(`INSERT INTO events (feed_id, version, at, listed)
		SELECT feed_id, version, ?2, 2 FROM history WHERE feed_id = (SELECT id FROM feeds WHERE id = ?1 AND listed = 0)
		AND outcome = ?3 AND at > ?4 ORDER BY id`, feedID, ms(now), string(cloud.Changed), ms(now.Add(-cloud.LateListing)))
}

// sweepEvents trims the log from its start alone, so that its first id tells which cursors are too old. An event that
// a wrong clock dated in the future goes with the old ones after it.
func (s *Store) sweepEvents(ctx context.Context, r cloud.Retention) error {
	return s.eachRange(ctx, "events", rowsAtOnce, func(first, last int64) error {
		var kept, old int64
		reached, err := s.read.row(`SELECT id FROM events WHERE id BETWEEN ? AND ? AND at BETWEEN ? AND ? ORDER BY id LIMIT 1`,
			args{first, last, ms(r.History), ms(r.Now)}, &kept)
		if reached {
			last = kept
		}
		if err == nil {
			_, err = s.read.row(`SELECT id FROM events WHERE id BETWEEN ? AND ? AND at < ? ORDER BY id DESC LIMIT 1`, args{first, last, ms(r.History)}, &old)
		}
		if err == nil && old > 0 {
			err = s.trimLog(ctx, "events", 0, old, never)
		}
		if err == nil && reached {
			return errReached
		}
		return err
	})
}
