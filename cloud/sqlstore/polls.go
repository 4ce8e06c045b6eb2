package sqlstore

import (
	"context"
	"time"

	"rsscloud/cloud"
)

// Watched reads what bears on how a feed is watched.
func (s *Store) Watched(_ context.Context, url string) (w cloud.Watched, err error) {
	_, err = s.read.row(`SELECT f.id, subscribers + CASE WHEN named_until > 0 THEN 1 ELSE 0 END, coalesce(length(digest), 0) = 0,
		version, announced, changed_at, as_of, coalesce(u.url, ''), CASE WHEN u.state <> ?2 THEN u.expires ELSE 0 END
		FROM feeds f LEFT JOIN uplinks u ON u.feed_id = f.id WHERE f.url = ?1`, args{url, int64(cloud.UplinkLeaving)},
		&w.ID, &w.Readers, &w.Unread, &w.Version, &w.Announced, when(&w.Changed), when(&w.AsOf), &w.Hub, when(&w.HubUntil))
	return w, err
}

// LastCheck returns a feed's newest record of a check.
func (s *Store) LastCheck(_ context.Context, feedID int64) (r cloud.Record, err error) {
	_, err = s.read.row(`SELECT `+recordColumns+` FROM history h WHERE feed_id = ? AND outcome IN (?, ?, ?, ?) ORDER BY id DESC LIMIT 1`,
		args{feedID, string(cloud.Changed), string(cloud.Unchanged), string(cloud.Baseline), string(cloud.NotRead)}, recordFields(&r)...)
	return r, err
}

// startPolls gives a feed that has become wanted its poll. One that is running sees from the new time that it must stay.
func startPolls(tx *session, url string, due time.Time) error {
	return tx.exec(`INSERT INTO tasks (kind, key, due, claimed) VALUES (?1, ?2, ?3, 0) ON CONFLICT (kind, key)
		DO UPDATE SET due = CASE WHEN tasks.due < ?3 THEN ?3 ELSE tasks.due + 1 END`, int64(cloud.TaskPoll), url, ms(due))
}

// FirstDue returns when the next task of a kind is due.
func (s *Store) FirstDue(_ context.Context, kind cloud.TaskKind) (due time.Time, err error) {
	_, err = s.read.row(firstDueTask, args{int64(kind)}, when(&due))
	return due, err
}

// sweepPolls brings back the polls that a wrong clock put further off than any is ever due, and spreads them out by
// bringing each back to a different time.
func (s *Store) sweepPolls(ctx context.Context, r cloud.Retention) error {
	const misdated = `SELECT key FROM tasks WHERE kind = ?1 AND claimed = 0 AND due > ?2 LIMIT ?3`
	furthest := ms(r.Now.Add(r.LongestWait + 2*cloud.MaxPoll))
	for due := r.Now; ; due = due.Add(time.Second) {
		params := args{int64(cloud.TaskPoll), furthest, int64(feedsAtOnce), ms(due)}
		var key string
		if work, err := s.read.row(misdated, params[:3], &key); !work {
			return err
		}
		err := s.step(ctx, func(tx *session) error {
			return tx.exec(`UPDATE tasks SET due = ?4 WHERE kind = ?1 AND key IN (`+misdated+`)`, params...)
		})
		if err != nil {
			return err
		}
	}
}
