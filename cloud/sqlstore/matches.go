package sqlstore

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"

	"rsscloud/cloud"
)

// Tracker returns how far the event log has been matched against the track queries.
func (s *Store) Tracker(context.Context) (t cloud.Tracker, err error) {
	_, err = s.read.queryRow(`SELECT run, matched, serial, queries FROM tracker`, nil, &t.Run, &t.Cursor, &t.Serial, &t.Queries)
	return t, err
}

// TakeTracker begins a new run of the matching. From then on, RecordMatches refuses the matches of earlier runs.
func (s *Store) TakeTracker(context.Context) (t cloud.Tracker, err error) {
	err = s.writeExclusive(func(tx *session) error {
		_, err := tx.queryRow(`UPDATE tracker SET run = run + 1 RETURNING run, matched, serial, queries`, nil, &t.Run, &t.Cursor, &t.Serial, &t.Queries)
		return err
	})
	return t, err
}

// RecordMatches saves matches in one commit with their events, their fan-outs and how far each query has come.
func (s *Store) RecordMatches(_ context.Context, m cloud.Matches) (started []cloud.FanOut, err error) {
	save := func(tx *session) (err error) {
		started, err = saveMatches(tx, m)
		return err
	}
	if len(m.Changes) == 0 {
		// Most batches match nothing, and moving only the cursor need not hold up the writes of every node.
		err = s.writeShared([]string{"tracker"}, save)
	} else {
		err = s.writeExclusive(save)
	}
	if err != nil {
		return nil, fmt.Errorf("save matches: %w", err)
	}
	return started, nil
}

func saveMatches(tx *session, m cloud.Matches) (started []cloud.FanOut, err error) {
	updated, err := tx.execCount(`UPDATE tracker SET matched = CASE WHEN ?2 > 0 THEN ?2 ELSE matched END WHERE run = ?1`, m.Run, m.Cursor)
	if err != nil {
		return nil, err
	}
	if updated == 0 {
		return nil, cloud.ErrOvertaken
	}
	if err := addMatchedEntries(tx, m.Entries, m.Now); err != nil {
		return nil, err
	}
	return saveMatchedChanges(tx, m.Changes, m.Now)
}

func addMatchedEntries(tx *session, entries []cloud.MatchedEntry, now time.Time) error {
	var compressed []byte
	for _, e := range entries {
		compressed = s2.EncodeSnappy(compressed[:cap(compressed)], e.Packed)
		err := tx.exec(`INSERT INTO track_entries (id, feed_id, at, packed) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING`,
			e.ID, e.SourceID, millis(now), compressed)
		if err != nil {
			return err
		}
	}
	return nil
}

// MatchedIDs returns the ids of the entries in one version of a query's feed.
func (s *Store) MatchedIDs(_ context.Context, feedID, version int64) (ids []int64, err error) {
	var encoded []byte
	_, err = s.read.queryRow(`SELECT entries FROM track_matches WHERE feed_id = ? AND version = ?`, args{feedID, version}, &encoded)
	return decodeIDs(encoded), err
}

// MatchedEntry returns a matched entry, or nil if it is gone or the feed that it came from is no longer public.
func (s *Store) MatchedEntry(_ context.Context, id int64, all bool) ([]byte, error) {
	var compressed []byte
	found, err := s.read.queryRow(`SELECT e.packed FROM track_entries e JOIN feeds f ON f.id = e.feed_id WHERE e.id = ? AND f.listed >= ?`,
		args{id, int64(cloud.LeastPublicListing(all))}, &compressed)
	if err != nil || !found {
		return nil, err
	}
	return snappy.Decode(nil, compressed)
}

// encodeIDs writes each id as a varint of its difference from the one before.
func encodeIDs(ids []int64) (encoded []byte) {
	var previous int64
	for _, id := range ids {
		encoded = binary.AppendVarint(encoded, id-previous)
		previous = id
	}
	return encoded
}

func decodeIDs(encoded []byte) (ids []int64) {
	var id int64
	for {
		difference, size := binary.Varint(encoded)
		if size <= 0 {
			return ids
		}
		id += difference
		ids = append(ids, id)
		encoded = encoded[size:]
	}
}
