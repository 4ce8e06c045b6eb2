package sqlstore

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"

	"rsscloud/cloud"
	"rsscloud/discovery/feed"
)

const (
	// trackListed is a query's feeds.listed. Like a withheld feed it is in no public list, but it is swept as others are.
	trackListed = -2
	trackTask   = "queries"
	// queryGrace is how long a query is kept for the subscription that is about to want it.
	queryGrace = time.Minute
)

// AddQuery has a query matched from now on.
func (s *Store) AddQuery(_ context.Context, q cloud.NewQuery) (added bool, err error) {
	if _, room, err := roomForQuery(s.read, q); !room { // a refusal costs no commit
		return false, err
	}
	err = s.write(func(tx *session) error {
		id, room, err := roomForQuery(tx, q)
		if added = room; !room {
			return err
		} else if id != 0 {
			return tx.exec(`UPDATE track_queries SET asked_at = ? WHERE id = ?`, ms(q.Now), id)
		}
		return addQuery(tx, q)
	})
	return added && err == nil, err
}

// roomForQuery also returns the query's id, if it is there already.
func roomForQuery(s *session, q cloud.NewQuery) (id int64, room bool, err error) {
	known, err := s.row(`SELECT q.id FROM track_queries q JOIN feeds f ON f.id = q.feed_id WHERE f.url = ?`, args{q.URL}, &id)
	if err != nil || known || q.Max == 0 {
		return id, err == nil, err
	}
	var n int
	_, err = s.row(`SELECT count(*) FROM track_queries WHERE network = ?`, args{q.Network}, &n)
	return 0, err == nil && n < q.Max, err
}

func addQuery(tx *session, q cloud.NewQuery) error {
	id, err := feedID(tx, q.URL, q.Now)
	if err != nil {
		return err
	}
	// Any digest will do: it says that the feed needs no baseline.
	if err := tx.exec(`UPDATE feeds SET listed = ?, kind = ?, title = ?, digest = ? WHERE id = ?`,
		trackListed, int64(feed.Atom), q.Title, []byte{0}, id); err != nil {
		return err
	}
	var head, serial, queries int64
	if _, err := tx.row(`SELECT coalesce(max(id), 0) FROM events`, nil, &head); err != nil {
		return err
	}
	if _, err := tx.row(`UPDATE tracker SET serial = serial + 1, queries = queries + 1, matched = CASE WHEN queries = 0 THEN ? ELSE matched END
		RETURNING serial, queries`, args{head}, &serial, &queries); err != nil {
		return err
	}
	err = tx.exec(`INSERT INTO track_queries (id, feed_id, network, asked_at, through) VALUES (?, ?, ?, ?, ?)`,
		serial, id, q.Network, ms(q.Now), (head+1)*cloud.EntriesPerEvent-1)
	if err != nil || queries > 1 {
		return err
	}
	return putTask(tx, cloud.Task{Kind: cloud.TaskTrack, Key: trackTask, Due: q.Now})
}

// Tracker returns the state of the matching.
func (s *Store) Tracker(context.Context) (t cloud.Tracker, err error) {
	_, err = s.read.row(`SELECT run, matched, serial, queries FROM tracker`, nil, &t.Run, &t.Cursor, &t.Serial, &t.Queries)
	return t, err
}

// TakeTracker begins a new run.
func (s *Store) TakeTracker(context.Context) (t cloud.Tracker, err error) {
	err = s.write(func(tx *session) error {
		_, err := tx.row(`UPDATE tracker SET run = run + 1 RETURNING run, matched, serial, queries`, nil, &t.Run, &t.Cursor, &t.Serial, &t.Queries)
		return err
	})
	return t, err
}

// Queries returns the queries after a serial.
func (s *Store) Queries(_ context.Context, after int64, limit int) ([]cloud.StoredQuery, error) {
	var q cloud.StoredQuery
	return collect(s.read, &q, `SELECT q.id, f.id, f.url FROM track_queries q JOIN feeds f ON f.id = q.feed_id WHERE q.id > ? ORDER BY q.id LIMIT ?`,
		args{after, limit}, &q.Serial, &q.FeedID, &q.URL)
}

// RecordMatches saves matches together with their events, their fan-outs and how far each query has come.
func (s *Store) RecordMatches(_ context.Context, m cloud.Matches) (started []cloud.FanOut, err error) {
	// Most batches match nothing. Moving only the cursor need not hold up the writes of every node.
	w := &write{beside: len(m.Changes) == 0, keys: []string{"tracker"}}
	w.steps = func(tx *session) error {
		started = nil
		running, err := tx.change(`UPDATE tracker SET matched = CASE WHEN ?2 > 0 THEN ?2 ELSE matched END WHERE run = ?1`, m.Run, m.Cursor)
		if err == nil && running == 0 {
			err = cloud.ErrOvertaken
		}
		for i := 0; err == nil && i < len(m.Entries); i++ {
			e := m.Entries[i]
			err = tx.exec(`INSERT INTO track_entries (id, feed_id, at, packed) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING`,
				e.ID, e.SourceID, ms(m.Now), s2.EncodeSnappy(nil, e.Packed))
		}
		for i := 0; err == nil && i < len(m.Changes); i++ {
			var f *cloud.FanOut
			if f, err = saveMatches(tx, m.Changes[i], m.Now); f != nil {
				started = append(started, *f)
			}
		}
		return err
	}
	if err := s.submit(w); err != nil {
		return nil, fmt.Errorf("save matches: %w", err)
	}
	return started, nil
}

func saveMatches(tx *session, m cloud.MatchedChange, now time.Time) (*cloud.FanOut, error) {
	var through int64
	check := &cloud.Check{Feed: cloud.Feed{ID: m.FeedID}}
	found, err := tx.row(`SELECT q.through, f.url, f.version FROM track_queries q JOIN feeds f ON f.id = q.feed_id WHERE q.feed_id = ?`,
		args{m.FeedID}, &through, &check.Feed.URL, &check.Feed.Version)
	old, _ := slices.BinarySearch(m.Entries, through+1)
	ids := m.Entries[old:]
	if !found || err != nil || len(ids) == 0 {
		return nil, err
	}
	check.Record = cloud.Record{At: now, Kind: cloud.RecordMatch, Outcome: cloud.Changed, Version: check.Feed.Version + 1}
	var differences []byte
	through = 0
	for _, id := range ids {
		differences, through = binary.AppendVarint(differences, id-through), id
	}
	if err := tx.exec(`UPDATE track_queries SET through = ? WHERE feed_id = ?`, through, m.FeedID); err != nil {
		return nil, err
	}
	if err := tx.exec(`UPDATE feeds SET version = ?2, touched_at = ?3, changed_at = ?3, as_of = ?3 WHERE id = ?1`,
		m.FeedID, check.Record.Version, ms(now)); err != nil {
		return nil, err
	}
	if err := tx.exec(`INSERT INTO track_matches (feed_id, version, at, entries) VALUES (?, ?, ?, ?)`,
		m.FeedID, check.Record.Version, ms(now), differences); err != nil {
		return nil, err
	}
	if err := addRecord(tx, m.FeedID, check.Record); err != nil {
		return nil, err
	}
	return announce(tx, m.FeedID, check)
}

// MatchedIDs returns the entries of one version of a query's feed.
func (s *Store) MatchedIDs(_ context.Context, feedID, version int64) (ids []int64, err error) {
	var differences []byte
	_, err = s.read.row(`SELECT entries FROM track_matches WHERE feed_id = ? AND version = ?`, args{feedID, version}, &differences)
	for id := int64(0); ; {
		difference, n := binary.Varint(differences)
		if n <= 0 {
			return ids, err
		}
		id += difference
		ids, differences = append(ids, id), differences[n:]
	}
}

// MatchedEntry returns an entry whose source is still public.
func (s *Store) MatchedEntry(_ context.Context, id int64, all bool) ([]byte, error) {
	var packed []byte
	found, err := s.read.row(`SELECT e.packed FROM track_entries e JOIN feeds f ON f.id = e.feed_id WHERE e.id = ? AND f.listed >= ?`,
		args{id, leastListed(all)}, &packed)
	if !found || err != nil {
		return nil, err
	}
	return snappy.Decode(nil, packed)
}

// sweepQueries stops matching the queries that nobody wants, and with the last of them ends the task.
func (s *Store) sweepQueries(ctx context.Context, r cloud.Retention) error {
	const unwanted = ` FROM track_queries WHERE id BETWEEN ?1 AND ?2 AND asked_at NOT BETWEEN ?3 AND ?4
		AND NOT EXISTS (SELECT 1 FROM feeds WHERE feeds.id = track_queries.feed_id AND (subscribers > 0 OR named_until > 0))`
	return s.eachRange(ctx, "track_queries", rowsAtOnce, func(first, last int64) error {
		params := args{first, last, ms(r.Now.Add(-queryGrace)), ms(r.Now.Add(r.LongestWait + time.Hour))}
		var one int64
		if work, err := s.read.row(`SELECT 1`+unwanted+` LIMIT 1`, params, &one); !work {
			return err
		}
		return s.step(ctx, func(tx *session) error {
			gone, err := tx.change(`DELETE`+unwanted, params...)
			if gone == 0 {
				return err
			}
			var left int64
			if _, err := tx.row(`UPDATE tracker SET queries = queries - ?1, run = run + CASE WHEN queries = ?1 THEN 1 ELSE 0 END
				RETURNING queries`, args{gone}, &left); err != nil || left > 0 {
				return err
			}
			return dropTask(tx, cloud.TaskTrack, trackTask)
		})
	})
}
