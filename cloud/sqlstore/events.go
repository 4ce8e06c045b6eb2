package sqlstore

import (
	"context"
	"math"
	"time"

	"rsscloud/cloud"
)

// An event whose feed_id is 0 marks an ID jump. Its version is the id of the event before it.

// LogBounds returns the cursors between which the log is whole.
//
// The last event is never deleted, because the next id follows from it. If it has outlived its feed, it counts as trimmed.
func (s *Store) LogBounds(context.Context) (horizon, head int64, err error) {
	_, err = s.read.queryRow(`SELECT CASE WHEN feed_id = 0 THEN e.version WHEN f.id IS NULL THEN e.id ELSE e.id - 1 END,
		(SELECT max(id) FROM events)
		FROM events e LEFT JOIN feeds f ON f.id = feed_id WHERE e.id > 0 ORDER BY e.id LIMIT 1`, nil, &horizon, &head)
	return horizon, head, err
}

func lastEventID(tx *session) (id int64, err error) {
	_, err = tx.queryRow(`SELECT coalesce(max(id), 0) FROM events`, nil, &id)
	return id, err
}

// AdvanceEventID makes the log's ids go on from id, unless they are already past it.
func (s *Store) AdvanceEventID(_ context.Context, id int64, now time.Time) error {
	return s.writeExclusive(func(tx *session) error {
		head, err := lastEventID(tx)
		if err != nil || head >= id {
			return err
		}
		return tx.exec(`INSERT INTO events (id, feed_id, version, at, listed) VALUES (?, 0, ?, ?, ?)`, id, head, millis(now), int64(cloud.ListingNone))
	})
}

// Step returns the id that is at most so many events after a cursor, or before it if events is negative. It adds to the
// cursor where it can, and counts rows only near an ID jump or an end of the log.
func (s *Store) Step(_ context.Context, cursor int64, events int) (id int64, known bool, err error) {
	beyondCursor := `id > ?1 ORDER BY id`
	distance := events
	endOfLog := int64(math.MaxInt64)
	if events < 0 {
		beyondCursor = `id < ?1 ORDER BY id DESC`
		distance = -events
		endOfLog = 0
	}
	_, err = s.read.queryRow(`SELECT
		coalesce((SELECT id FROM events WHERE id = ?2), (SELECT id FROM events WHERE `+beyondCursor+` LIMIT 1 OFFSET ?3), ?4),
		EXISTS (SELECT 1 FROM events WHERE id = ?1)`, args{cursor, cursor + int64(events), distance - 1, endOfLog}, &id, &known)
	return id, known, err
}

// Events returns the events that pass a scan. It walks the scan's range of ids. An index by feed would shorten the walk,
// but would cost every change a write to a random page.
func (s *Store) Events(_ context.Context, scan cloud.Scan) (events []cloud.Event, err error) {
	var row struct {
		cloud.Event
		listedThen, listedNow int64
	}
	add := func() {
		// An event is only as public as its feed was then and is now.
		row.Listing = cloud.Listing(min(row.listedThen, row.listedNow))
		events = append(events, row.Event)
	}
	query, params := eventsQuery(scan)
	err = s.read.queryRows(query, params, add,
		&row.ID, &row.FeedID, &row.URL, &row.Title, &row.Version, asTime(&row.At), &row.listedThen, &row.listedNow, &row.Repeat,
		&row.News, &row.Continues)
	return events, err
}

func eventsQuery(scan cloud.Scan) (string, args) {
	const columns = `SELECT e.id, feed_id, coalesce(url, ''), coalesce(title, ''), e.version, at,
		e.listed, coalesce(f.listed, e.listed), repeated, news, continues`
	from := ` FROM events e JOIN feeds f ON f.id = feed_id WHERE e.id > ?1 AND e.id <= ?2`
	if scan.IDJumps {
		from = ` FROM events e LEFT JOIN feeds f ON f.id = feed_id WHERE e.id > ?1 AND e.id <= ?2 AND (f.id IS NOT NULL OR feed_id = 0)`
	}
	params := args{scan.After, scan.Through, scan.Limit}

	var filters string
	if scan.ListedOnly {
		filters += ` AND e.listed = ` + literal(cloud.ListingLinked)
	}
	if scan.FeedMask != nil {
		filters += ` AND substr(?4, CAST(feed_id % ?5 + 1 AS INTEGER), 1) = ?6`
		params = append(params, scan.FeedMask, len(scan.FeedMask), []byte{1})
	}
	order := ` ORDER BY e.id LIMIT ?3`
	if scan.Backward {
		order = ` ORDER BY e.id DESC LIMIT ?3`
	}
	return columns + from + filters + order, params
}

// maxEventDisorder is how far an event's time may lie before that of an event with a lower id. The times are out of order
// because a check is dated before it commits.
const maxEventDisorder = 10 * time.Second

// CursorAt returns the cursor before the first event that is no older than t. It bisects the log to get close, and walks
// the rest of the way.
func (s *Store) CursorAt(ctx context.Context, t time.Time) (int64, error) {
	horizon, head, err := s.LogBounds(ctx)
	if err != nil {
		return 0, err
	}
	low, high := horizon, head
	for low < high {
		middle := low + (high-low+1)/2
		var at int64
		if _, err := s.read.queryRow(`SELECT at FROM events WHERE id >= ? ORDER BY id LIMIT 1`, args{middle}, &at); err != nil {
			return 0, err
		}
		if at < millis(t.Add(-maxEventDisorder)) {
			low = middle
		} else {
			high = middle - 1
		}
	}
	cursor := head
	_, err = s.read.queryRow(`SELECT CASE WHEN feed_id = 0 THEN version ELSE id - 1 END FROM events WHERE id > ? AND at >= ? ORDER BY id LIMIT 1`,
		args{low, millis(t)}, &cursor)
	return cursor, err
}

// sweepEvents trims the log. It deletes only from the start, so that the first id tells which cursors are too old. An
// event that a wrong clock dated in the future is deleted together with the old events that follow it.
func (s *Store) sweepEvents(ctx context.Context, r cloud.Retention) error {
	return s.eachRange(ctx, "events", rowsPerWrite, func(first, last int64) error {
		// If the range holds a recent event, it ends there.
		reachedRecent, err := s.read.queryRow(`SELECT id FROM events WHERE id BETWEEN ? AND ? AND at BETWEEN ? AND ? ORDER BY id LIMIT 1`,
			args{first, last, millis(r.History), millis(r.Now)}, &last)
		if err != nil {
			return err
		}
		var lastOld int64
		_, err = s.read.queryRow(`SELECT id FROM events WHERE id BETWEEN ? AND ? AND at < ? ORDER BY id DESC LIMIT 1`,
			args{first, last, millis(r.History)}, &lastOld)
		if err != nil {
			return err
		}
		if lastOld > 0 {
			if err := s.trimLog(ctx, "events", 0, lastOld, never); err != nil {
				return err
			}
		}
		if reachedRecent {
			return errStopWalk
		}
		return nil
	})
}
