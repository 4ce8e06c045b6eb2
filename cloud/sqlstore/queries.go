package sqlstore

import (
	"context"
	"time"

	"rsscloud/cloud"
	"rsscloud/discovery/feed"
)

const (
	// trackTaskKey is the key of the one task that matches all track queries.
	trackTaskKey = "queries"
	// queryGrace is how long a new query is kept although nobody wants it yet, since its subscription is still to come.
	queryGrace = time.Minute
)

// AddQuery has a track query matched from now on. It reports false if the query's network has reached its limit.
func (s *Store) AddQuery(_ context.Context, q cloud.NewQuery) (added bool, err error) {
	// This is asked before the write too, so that a refusal costs no commit.
	_, allowed, err := findRoomForQuery(s.read, q)
	if err != nil || !allowed {
		return false, err
	}
	err = s.writeExclusive(func(tx *session) error {
		serial, allowed, err := findRoomForQuery(tx, q)
		added = allowed
		if err != nil || !allowed {
			return err
		}
		if serial != 0 {
			return tx.exec(`UPDATE track_queries SET asked_at = ? WHERE id = ?`, millis(q.Now), serial)
		}
		return insertQuery(tx, q)
	})
	if err != nil {
		return false, err
	}
	return added, nil
}

// findRoomForQuery reports whether a query is allowed: either it is stored already, and serial is its serial number, or
// its network is below the limit.
func findRoomForQuery(s *session, q cloud.NewQuery) (serial int64, allowed bool, err error) {
	stored, err := s.queryRow(`SELECT q.id FROM track_queries q JOIN feeds f ON f.id = q.feed_id WHERE f.url = ?`, args{q.URL}, &serial)
	if err != nil {
		return 0, false, err
	}
	if stored || q.Max == 0 {
		return serial, true, nil
	}
	var count int
	if _, err := s.queryRow(`SELECT count(*) FROM track_queries WHERE network = ?`, args{q.Network}, &count); err != nil {
		return 0, false, err
	}
	return 0, count < q.Max, nil
}

// insertQuery adds a query and its feed. The first query also starts the track task.
func insertQuery(tx *session, q cloud.NewQuery) error {
	feedID, err := touchFeed(tx, q.URL, q.Now)
	if err != nil {
		return err
	}
	// Any digest will do. It only says that the feed needs no baseline.
	err = tx.exec(`UPDATE feeds SET listed = ?, kind = ?, title = ?, digest = ? WHERE id = ?`,
		int64(cloud.ListingQuery), int64(feed.Atom), q.Title, []byte{0}, feedID)
	if err != nil {
		return err
	}
	head, err := lastEventID(tx)
	if err != nil {
		return err
	}
	var serial, queries int64
	_, err = tx.queryRow(`UPDATE tracker SET serial = serial + 1, queries = queries + 1, matched = CASE WHEN queries = 0 THEN ? ELSE matched END
		RETURNING serial, queries`, args{head}, &serial, &queries)
	if err != nil {
		return err
	}
	// The query matches only the entries of later events.
	lastOldEntry := (head+1)*cloud.EntriesPerEvent - 1
	err = tx.exec(`INSERT INTO track_queries (id, feed_id, network, asked_at, through) VALUES (?, ?, ?, ?, ?)`,
		serial, feedID, q.Network, millis(q.Now), lastOldEntry)
	if err != nil || queries > 1 {
		return err
	}
	return putTask(tx, cloud.Task{Kind: cloud.TaskTrack, Key: trackTaskKey, Due: q.Now})
}

// Queries returns up to limit track queries whose serial numbers follow after.
func (s *Store) Queries(_ context.Context, after int64, limit int) ([]cloud.StoredQuery, error) {
	var q cloud.StoredQuery
	return collect(s.read, &q, `SELECT q.id, f.id, f.url FROM track_queries q JOIN feeds f ON f.id = q.feed_id WHERE q.id > ? ORDER BY q.id LIMIT ?`,
		args{after, limit}, &q.Serial, &q.FeedID, &q.URL)
}

// sweepQueries deletes the track queries that nobody wants.
func (s *Store) sweepQueries(ctx context.Context, r cloud.Retention) error {
	const isUnwanted = `id BETWEEN ?1 AND ?2 AND asked_at NOT BETWEEN ?3 AND ?4
		AND NOT EXISTS (SELECT 1 FROM feeds WHERE feeds.id = track_queries.feed_id AND ` + isWanted + `)`
	// A query that was asked for between these times is still new. A later time can only come from a wrong clock.
	newFrom := millis(r.Now.Add(-queryGrace))
	newUntil := millis(r.Now.Add(r.LongestWait + time.Hour))

	return s.eachRange(ctx, "track_queries", rowsPerWrite, func(first, last int64) error {
		params := args{first, last, newFrom, newUntil}
		found, err := s.read.exists(`SELECT 1 FROM track_queries WHERE `+isUnwanted+` LIMIT 1`, params...)
		if err != nil || !found {
			return err
		}
		return s.exclusiveStep(ctx, func(tx *session) error {
			deleted, err := tx.execCount(`DELETE FROM track_queries WHERE `+isUnwanted, params...)
			if err != nil || deleted == 0 {
				return err
			}
			return uncountQueries(tx, deleted)
		})
	})
}

// uncountQueries lowers the tracker's count of queries. If none is left, it ends the present run and the track task.
func uncountQueries(tx *session, deleted int64) error {
	var left int64
	_, err := tx.queryRow(`UPDATE tracker SET queries = queries - ?1, run = run + CASE WHEN queries = ?1 THEN 1 ELSE 0 END
		RETURNING queries`, args{deleted}, &left)
	if err != nil || left > 0 {
		return err
	}
	return dropTask(tx, cloud.TaskTrack, trackTaskKey)
}
