package sqlstore

import (
	"context"

	"rsscloud/cloud"
)

// makeRelaysDue makes a check's relay tasks due from the time of the feed's latest change, if that change is recent.
//
// A task that exists keeps its data, and always gets an earlier due time than it had. If it is running, it sees from the
// changed time that it has to run again.
func makeRelaysDue(tx *session, feedID int64, c *cloud.Check) error {
	recent := c.Record.At.Add(-cloud.LateListing)
	for _, t := range c.Relays {
		err := tx.exec(`INSERT INTO tasks (kind, key, due, claimed, data) SELECT ?1, ?2, changed_at, 0, ?3 FROM feeds WHERE id = ?4 AND changed_at > ?5
			ON CONFLICT (kind, key) DO UPDATE SET due = CASE WHEN excluded.due < tasks.due THEN excluded.due ELSE tasks.due - 1 END`,
			int64(t.Kind), t.Key, t.Data, feedID, millis(recent))
		if err != nil {
			return err
		}
	}
	return nil
}

// SaveRelay saves a relay task's data after one attempt, and adds the attempt to the feed's history.
func (s *Store) SaveRelay(_ context.Context, t cloud.Task, feedURL string, r cloud.Record) error {
	return s.writeShared(nil, func(tx *session) error {
		err := tx.exec(`UPDATE tasks SET data = ? WHERE kind = ? AND key = ? AND +claimed = ?`, t.Data, int64(t.Kind), t.Key, int64(tx.claim))
		if err != nil {
			return err
		}
		var feedID int64
		found, err := tx.queryRow(`SELECT id FROM feeds WHERE url = ?`, args{feedURL}, &feedID)
		if err != nil || !found {
			return err
		}
		return addRecord(tx, feedID, r)
	})
}
