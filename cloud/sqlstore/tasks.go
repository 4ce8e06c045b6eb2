package sqlstore

import (
	"context"
	"fmt"
	"time"

	"rsscloud/cloud"
)

// PutTask adds or replaces a task.
func (s *Store) PutTask(_ context.Context, t cloud.Task) error {
	return s.writeRows(nil, func(tx *session) error { return putTask(tx, t) })
}

func putTask(tx *session, t cloud.Task) error {
	return tx.exec(`INSERT INTO tasks (kind, key, due, claimed, data) VALUES (?1, ?2, ?3, ?4, ?5)
		ON CONFLICT (kind, key) DO UPDATE SET due = ?3, claimed = ?4, data = ?5`, int64(t.Kind), t.Key, ms(t.Due), tx.claimIf(t.Claimed), t.Data)
}

// AddTask adds a task that does not exist.
func (s *Store) AddTask(_ context.Context, t cloud.Task) (added bool, err error) {
	err = s.writeRows(nil, func(tx *session) error {
		n, err := tx.change(`INSERT INTO tasks (kind, key, due, claimed, data) VALUES (?, ?, ?, 0, ?) ON CONFLICT DO NOTHING`,
			int64(t.Kind), t.Key, ms(t.Due), t.Data)
		added = n > 0
		return err
	})
	return added, err
}

// UpdateTask replaces a task if this node still has it claimed.
func (s *Store) UpdateTask(ctx context.Context, t cloud.Task) error {
	return s.UpdateTasks(ctx, []cloud.Task{t})
}

// UpdateTasks replaces those of the tasks that this node still has claimed.
func (s *Store) UpdateTasks(_ context.Context, tasks []cloud.Task) error {
	return s.writeRows(nil, func(tx *session) (err error) {
		for i := 0; err == nil && i < len(tasks); i++ {
			t := &tasks[i]
			err = tx.exec(`UPDATE tasks SET due = ?, claimed = ?, data = ? WHERE kind = ? AND key = ? AND +claimed = ?`,
				ms(t.Due), tx.claimIf(t.Claimed), t.Data, int64(t.Kind), t.Key, int64(tx.claim))
		}
		return err
	})
}

// HasTask reports whether a task exists, claimed or not.
func (s *Store) HasTask(_ context.Context, kind cloud.TaskKind, key string) (bool, error) {
	return hasTask(s.read, kind, key)
}

func hasTask(s *session, kind cloud.TaskKind, key string) (bool, error) {
	var one int64
	return s.row(`SELECT 1 FROM tasks WHERE kind = ? AND key = ?`, args{int64(kind), key}, &one)
}

// DropTask deletes a task if this node still has it claimed.
func (s *Store) DropTask(_ context.Context, kind cloud.TaskKind, key string) error {
	return s.writeRows(nil, func(tx *session) error {
		return tx.exec(`DELETE FROM tasks WHERE kind = ? AND key = ? AND +claimed = ?`, int64(kind), key, int64(tx.claim))
	})
}

func dropTask(tx *session, kind cloud.TaskKind, key string) error {
	return tx.exec(`DELETE FROM tasks WHERE kind = ? AND key = ?`, int64(kind), key)
}

const firstDueTask = `SELECT due FROM tasks WHERE kind = ? AND claimed = 0` + soonest

// ClaimTasks claims the tasks of a kind that are due.
func (s *Store) ClaimTasks(_ context.Context, kind cloud.TaskKind, now time.Time, limit int) (tasks []cloud.Task, next time.Time, err error) {
	next, err = s.claim(now, firstDueTask, args{int64(kind)}, func(tx *session) (err error) {
		t := cloud.Task{Kind: kind, Claimed: true}
		tasks, err = collect(tx, &t, `WITH ready AS MATERIALIZED
			(SELECT key FROM tasks WHERE kind = ?1 AND claimed = 0 AND due <= ?2 ORDER BY due LIMIT ?3`+SkipLocked+`)
			UPDATE tasks SET claimed = ?4 WHERE kind = ?1 AND key IN (SELECT key FROM ready)
			RETURNING key, due, data`, args{int64(kind), ms(now), limit, int64(tx.claim)}, &t.Key, when(&t.Due), &t.Data)
		return err
	})
	if err != nil {
		return nil, next, fmt.Errorf("claim tasks: %w", err)
	}
	return tasks, afterOthers(next, now, len(tasks) < limit), nil
}

// ReleaseTask puts a task back or drops it, unless its due has changed since it was claimed.
func (s *Store) ReleaseTask(_ context.Context, claimed cloud.Task, due time.Time) error {
	return s.writeRows(nil, func(tx *session) error {
		return tx.execEach(args{int64(claimed.Kind), claimed.Key, ms(claimed.Due), ms(due), int64(tx.claim)},
			`DELETE FROM tasks WHERE kind = ?1 AND key = ?2 AND due = ?3 AND ?4 = 0 AND +claimed = ?5`,
			`UPDATE tasks SET claimed = 0, due = CASE WHEN due = ?3 THEN ?4 ELSE due END WHERE kind = ?1 AND key = ?2 AND +claimed = ?5`)
	})
}
