package sqlstore

import (
	"context"
	"time"

	"rsscloud/cloud"
)

// wakeRelays makes a check's relay tasks due, from the time of the feed's latest change if that is recent. A task that
// exists keeps its data, and gets an earlier due time than it had, by which one that is running knows to run again.
func wakeRelays(tx *session, feedID int64, c *cloud.Check) error {
	for _, t := range c.Relays {
		err := tx.exec(`INSERT INTO tasks (kind, key, due, claimed, data) SELECT ?1, ?2, changed_at, 0, ?3 FROM feeds WHERE id = ?4 AND changed_at > ?5
			ON CONFLICT (kind, key) DO UPDATE SET due = CASE WHEN excluded.due < tasks.due THEN excluded.due ELSE tasks.due - 1 END`,
			int64(t.Kind), t.Key, t.Data, feedID, ms(c.Record.At.Add(-cloud.LateListing)))
		if err != nil {
			return err
		}
	}
	return nil
}

// ChangesOfWeblog returns a weblog's feeds that changed after a time.
func (s *Store) ChangesOfWeblog(_ context.Context, site string, after time.Time, limit int) ([]cloud.WeblogChange, error) {
	w := cloud.WeblogChange{Weblog: cloud.Weblog{Site: site}}
	return collect(s.read, &w, `SELECT name, url, l.changed_at FROM listings l JOIN feeds ON id = feed_id
		WHERE page = ? AND l.changed_at > ? AND l.changed_at > 0 AND feeds.listed >= 0 ORDER BY l.listed DESC, id LIMIT ?`,
		args{site, ms(after), limit}, &w.Name, &w.Feed, when(&w.At))
}

// SaveRelay saves what came of one try at a relay.
func (s *Store) SaveRelay(_ context.Context, t cloud.Task, feedURL string, r cloud.Record) error {
	return s.writeRows(nil, func(tx *session) error {
		if err := tx.exec(`UPDATE tasks SET data = ? WHERE kind = ? AND key = ? AND +claimed = ?`, t.Data, int64(t.Kind), t.Key, int64(tx.claim)); err != nil {
			return err
		}
		var id int64
		if found, err := tx.row(`SELECT id FROM feeds WHERE url = ?`, args{feedURL}, &id); !found {
			return err
		}
		return addRecord(tx, id, r)
	})
}
