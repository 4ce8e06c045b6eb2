package sqlstore

import (
	"context"
	"fmt"
	"time"

	"rsscloud/cloud"
)

// PutTask adds a task, or replaces the one that has its kind and key.
func (s *Store) PutTask(_ context.Context, t cloud.Task) error {
	return s.writeShared(nil, func(tx *session) error { return putTask(tx, t) })
}

func putTask(tx *session, t cloud.Task) error {
	return tx.exec(`INSERT INTO tasks (kind, key, due, claimed, data) VALUES (?1, ?2, ?3, ?4, ?5)
		ON CONFLICT (kind, key) DO UPDATE SET due = ?3, claimed = ?4, data = ?5`,
		int64(t.Kind), t.Key, millis(t.Due), tx.claimIf(t.Claimed), t.Data)
}

// AddTask adds an unclaimed task, unless one has its kind and key.
func (s *Store) AddTask(_ context.Context, t cloud.Task) (added bool, err error) {
	err = s.writeShared(nil, func(tx *session) error {
		inserted, err := tx.execCount(`INSERT INTO tasks (kind, key, due, claimed, data) VALUES (?, ?, ?, 0, ?) ON CONFLICT DO NOTHING`,
			int64(t.Kind), t.Key, millis(t.Due), t.Data)
		added = inserted > 0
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
	return s.writeShared(nil, func(tx *session) error {
		for _, t := range tasks {
			err := tx.exec(`UPDATE tasks SET due = ?, claimed = ?, data = ? WHERE kind = ? AND key = ? AND +claimed = ?`,
				millis(t.Due), tx.claimIf(t.Claimed), t.Data, int64(t.Kind), t.Key, int64(tx.claim))
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// HasTask reports whether a task exists, claimed or not.
func (s *Store) HasTask(_ context.Context, kind cloud.TaskKind, key string) (bool, error) {
	return hasTask(s.read, kind, key)
}

func hasTask(s *session, kind cloud.TaskKind, key string) (bool, error) {
	return s.exists(`SELECT 1 FROM tasks WHERE kind = ? AND key = ?`, int64(kind), key)
}

// LastTask returns the task of a kind that has the greatest key in a range, or nil if there is none.
func (s *Store) LastTask(_ context.Context, kind cloud.TaskKind, first, last string) (*cloud.Task, error) {
	t := cloud.Task{Kind: kind}
	found, err := s.read.queryRow(`SELECT key, due, claimed > 0, data FROM tasks WHERE kind = ? AND key BETWEEN ? AND ? ORDER BY key DESC LIMIT 1`,
		args{int64(kind), first, last}, &t.Key, asTime(&t.Due), &t.Claimed, &t.Data)
	if err != nil || !found {
		return nil, err
	}
	return &t, nil
}

// DropTask deletes a task if this node still has it claimed.
func (s *Store) DropTask(_ context.Context, kind cloud.TaskKind, key string) error {
	return s.writeShared(nil, func(tx *session) error {
		return tx.exec(`DELETE FROM tasks WHERE kind = ? AND key = ? AND +claimed = ?`, int64(kind), key, int64(tx.claim))
	})
}

// dropTask deletes a task, whoever has it claimed.
func dropTask(tx *session, kind cloud.TaskKind, key string) error {
	return tx.exec(`DELETE FROM tasks WHERE kind = ? AND key = ?`, int64(kind), key)
}

const nextDueTask = `SELECT due FROM tasks WHERE kind = ? AND claimed = 0` + earliestDue

// FirstDue returns when the next unclaimed task of a kind is due, or the zero time.
func (s *Store) FirstDue(_ context.Context, kind cloud.TaskKind) (due time.Time, err error) {
	_, err = s.read.queryRow(nextDueTask, args{int64(kind)}, asTime(&due))
	return due, err
}

// ClaimTasks claims the tasks of a kind that are due. It also returns when the next one is due.
func (s *Store) ClaimTasks(_ context.Context, kind cloud.TaskKind, now time.Time, limit int) (tasks []cloud.Task, next time.Time, err error) {
	next, err = s.claimDue(now, nextDueTask, args{int64(kind)}, func(tx *session) (err error) {
		t := cloud.Task{Kind: kind, Claimed: true}
		tasks, err = collect(tx, &t, `WITH ready AS MATERIALIZED
			(SELECT key FROM tasks WHERE kind = ?1 AND claimed = 0 AND due <= ?2 ORDER BY due LIMIT ?3`+SkipLocked+`)
			UPDATE tasks SET claimed = ?4 WHERE kind = ?1 AND key IN (SELECT key FROM ready)
			RETURNING key, due, data`, args{int64(kind), millis(now), limit, int64(tx.claim)}, &t.Key, asTime(&t.Due), &t.Data)
		return err
	})
	if err != nil {
		return nil, next, fmt.Errorf("claim tasks: %w", err)
	}
	return tasks, nextClaimTime(next, now, len(tasks) < limit), nil
}

// ReleaseTask puts a claimed task back with a new due time, or deletes it if that is zero. If something has changed the
// task's due time since it was claimed, the task is put back with that time instead.
func (s *Store) ReleaseTask(_ context.Context, claimed cloud.Task, due time.Time) error {
	return s.writeShared(nil, func(tx *session) error {
		return tx.execEach(args{int64(claimed.Kind), claimed.Key, millis(claimed.Due), millis(due), int64(tx.claim)},
			`DELETE FROM tasks WHERE kind = ?1 AND key = ?2 AND due = ?3 AND ?4 = 0 AND +claimed = ?5`,
			`UPDATE tasks SET claimed = 0, due = CASE WHEN due = ?3 THEN ?4 ELSE due END WHERE kind = ?1 AND key = ?2 AND +claimed = ?5`)
	})
}

// sweepCheckTasks makes the rechecks and baselines due now that a wrong clock has put too far in the future.
func (s *Store) sweepCheckTasks(ctx context.Context, r cloud.Retention) error {
	return s.exclusiveStep(ctx, func(tx *session) error {
		return tx.exec(`UPDATE tasks SET due = ? WHERE kind IN (?, ?) AND claimed = 0 AND due > ?`,
			millis(r.Now), int64(cloud.TaskRecheck), int64(cloud.TaskBaseline), millis(r.Now.Add(r.LongestWait)))
	})
}
