package sqlstore

import (
	"context"

	"rsscloud/cloud"
)

func addRecord(tx *session, feedID int64, r cloud.Record) error {
	return tx.exec(`INSERT INTO history (feed_id, at, kind, outcome, version, told, failed, open, micros, cause, status, detail, next_at)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		feedID, ms(r.At), string(r.Kind), string(r.Outcome), r.Version, int64(r.Told), int64(r.Failed), int64(r.Open),
		r.Took.Microseconds(), string(r.Cause), int64(r.Status), r.Detail, ms(r.Next))
}

// History returns a feed's newest records.
func (s *Store) History(_ context.Context, feedID int64, limit int) ([]cloud.Record, error) {
	var r cloud.Record
	return collect(s.read, &r, `SELECT `+recordColumns+` FROM history h WHERE feed_id = ? ORDER BY id DESC LIMIT ?`, args{feedID, limit}, recordFields(&r)...)
}

const recordColumns = `at, h.kind, outcome, h.version, told, failed, open, micros * 1000, cause, status, detail, next_at`

func recordFields(r *cloud.Record) []any {
	return []any{when(&r.At), &r.Kind, &r.Outcome, &r.Version, &r.Told, &r.Failed, &r.Open, &r.Took, &r.Cause, &r.Status, &r.Detail, when(&r.Next)}
}
