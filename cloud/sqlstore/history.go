package sqlstore

import (
	"context"

	"rsscloud/cloud"
)

// recordColumns selects a record from the table history, which the query must call h. recordFields scans it.
const recordColumns = `at, h.kind, outcome, h.version, told, failed, open, micros * 1000, cause, status, detail, next_at`

func recordFields(r *cloud.Record) []any {
	return []any{asTime(&r.At), &r.Kind, &r.Outcome, &r.Version, &r.Told, &r.Failed, &r.Open, &r.Took, &r.Cause, &r.Status, &r.Detail, asTime(&r.Next)}
}

// addRecord adds a record to a feed's history.
func addRecord(tx *session, feedID int64, r cloud.Record) error {
	return addRecords(tx, []cloud.FeedRecord{{FeedID: feedID, Record: r}})
}

// addRecords adds a group of records, as inGroups makes them, in one statement.
func addRecords(tx *session, records []cloud.FeedRecord) error {
	const columns = 13
	params := make(args, 0, columns*len(records))
	for _, r := range records {
		params = append(params, r.FeedID, millis(r.At), string(r.Kind), string(r.Outcome), r.Version, int64(r.Told), int64(r.Failed),
			int64(r.Open), r.Took.Microseconds(), string(r.Cause), int64(r.Status), r.Detail, millis(r.Next))
	}
	return tx.exec(`INSERT INTO history (feed_id, at, kind, outcome, version, told, failed, open, micros, cause, status, detail, next_at) `+
		values(len(records), columns), params...)
}

// History returns a feed's newest records, newest first.
func (s *Store) History(_ context.Context, feedID int64, limit int) ([]cloud.Record, error) {
	var r cloud.Record
	return collect(s.read, &r, `SELECT `+recordColumns+` FROM history h WHERE feed_id = ? ORDER BY id DESC LIMIT ?`,
		args{feedID, limit}, recordFields(&r)...)
}

// LastCheck returns a feed's newest record of a check.
func (s *Store) LastCheck(_ context.Context, feedID int64) (r cloud.Record, err error) {
	_, err = s.read.queryRow(`SELECT `+recordColumns+` FROM history h WHERE feed_id = ? AND outcome IN (?, ?, ?, ?) ORDER BY id DESC LIMIT 1`,
		args{feedID, string(cloud.Changed), string(cloud.Unchanged), string(cloud.Baseline), string(cloud.NotRead)}, recordFields(&r)...)
	return r, err
}

// activitySpan is the number of records that Activity looks back over.
const activitySpan = 5000

// Activity returns the newest records after a cursor, and the cursor to go on from. Unless all is set, it returns only
// those of listed feeds.
func (s *Store) Activity(_ context.Context, after int64, all bool, limit int) (records []cloud.Activity, cursor int64, err error) {
	if _, err := s.read.queryRow(`SELECT coalesce(max(id), 0) FROM history`, nil, &cursor); err != nil {
		return nil, after, err
	}
	if cursor == after {
		return nil, after, nil
	}
	var a cloud.Activity
	columns := append(recordFields(&a.Record), &a.URL, &a.Listing, &a.Subscribers)
	records, err = collect(s.read, &a, `SELECT `+recordColumns+`, url, listed, subscribers FROM history h JOIN feeds f ON f.id = feed_id
		WHERE h.id > ? AND h.id <= ? AND listed >= ? ORDER BY h.id DESC LIMIT ?`,
		args{max(after, cursor-activitySpan), cursor, int64(cloud.LeastPublicListing(all)), limit}, columns...)
	return records, cursor, err
}

// addAttempt records an attempt to notify a subscription, and deletes its oldest record if it now has too many.
func addAttempt(tx *session, key int64, r *cloud.Record) error {
	err := tx.exec(`INSERT INTO attempts (key, at, outcome, version, micros, cause, status, detail) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
		key, millis(r.At), string(r.Outcome), r.Version, r.Took.Microseconds(), string(r.Cause), int64(r.Status), r.Detail)
	if err != nil {
		return err
	}
	return tx.exec(`DELETE FROM attempts WHERE id = (SELECT id FROM attempts WHERE key = ? ORDER BY id DESC LIMIT 1 OFFSET ?)`,
		key, cloud.KeptAttempts)
}

// Attempts returns a subscription's records, newest first.
func (s *Store) Attempts(_ context.Context, key int64) ([]cloud.Record, error) {
	r := cloud.Record{Kind: cloud.RecordNotification}
	return collect(s.read, &r, `SELECT at, outcome, version, micros * 1000, cause, status, detail FROM attempts WHERE key = ? ORDER BY id DESC`,
		args{key}, asTime(&r.At), &r.Outcome, &r.Version, &r.Took, &r.Cause, &r.Status, &r.Detail)
}
