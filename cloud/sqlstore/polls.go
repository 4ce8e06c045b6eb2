package sqlstore

import (
	"context"
	"time"

	"rsscloud/cloud"
)

// Watched returns what decides how often a feed is polled.
func (s *Store) Watched(_ context.Context, url string) (w cloud.Watched, err error) {
	var warnings string
	_, err = s.read.queryRow(`SELECT f.id, subscribers + CASE WHEN named_until > 0 THEN 1 ELSE 0 END, `+lacksBaseline+`,
		version, announced, changed_at, active_at, as_of, warnings, coalesce(u.url, ''), CASE WHEN u.state <> ?2 THEN u.expires ELSE 0 END
		FROM feeds f LEFT JOIN uplinks u ON u.feed_id = f.id WHERE f.url = ?1`, args{url, int64(cloud.UplinkLeaving)},
		&w.ID, &w.Readers, &w.Unread, &w.Version, &w.Announced, asTime(&w.Changed), asTime(&w.Active), asTime(&w.AsOf), &warnings,
		&w.Hub, asTime(&w.HubUntil))
	w.Warnings = splitWarnings(warnings)
	return w, err
}

// startPolls adds the poll task of a feed that has become wanted. If the task exists, its due time always changes. A poll
// that is running sees from the changed time that its task must stay.
func startPolls(tx *session, url string, due time.Time) error {
	return tx.exec(`INSERT INTO tasks (kind, key, due, claimed) VALUES (?1, ?2, ?3, 0) ON CONFLICT (kind, key)
		DO UPDATE SET due = CASE WHEN tasks.due < ?3 THEN ?3 ELSE tasks.due + 1 END`, int64(cloud.TaskPoll), url, millis(due))
}

// sweepPolls brings back the polls that a wrong clock has put further in the future than any poll is ever due. It spreads
// them out, by making each batch due a second later than the one before.
func (s *Store) sweepPolls(ctx context.Context, r cloud.Retention) error {
	const misdated = ` FROM tasks WHERE kind = ?1 AND claimed = 0 AND due > ?2`
	furthest := millis(r.Now.Add(r.LongestWait + 2*cloud.MaxPoll))
	for due := r.Now; ; due = due.Add(time.Second) {
		found, err := s.read.exists(`SELECT 1`+misdated+` LIMIT 1`, int64(cloud.TaskPoll), furthest)
		if err != nil || !found {
			return err
		}
		err = s.exclusiveStep(ctx, func(tx *session) error {
			return tx.exec(`UPDATE tasks SET due = ?4 WHERE kind = ?1 AND key IN (SELECT key`+misdated+` LIMIT ?3)`,
				int64(cloud.TaskPoll), furthest, feedsPerWrite, millis(due))
		})
		if err != nil {
			return err
		}
	}
}
