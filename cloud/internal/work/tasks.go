package work

import (
	"context"
	"encoding/json"
	"time"

	"rsscloud/cloud"
)

// claimAtOnce is the most tasks that one commit claims.
const claimAtOnce = 128

// A TaskStore keeps tasks. A task that is claimed stays so until its node releases it, or the node's claim lapses.
type TaskStore interface {
	// PutTask adds a task, or replaces the one with its kind and key.
	PutTask(ctx context.Context, t cloud.Task) error
	// UpdateTask replaces a task, if this node still has it claimed.
	UpdateTask(ctx context.Context, t cloud.Task) error
	// DropTask deletes a task, if this node still has it claimed.
	DropTask(ctx context.Context, kind cloud.TaskKind, key string) error
	// ReleaseTask puts a claimed task back until it is due, or drops it if that time is zero. A task that was made due
	// since it was claimed stays due.
	ReleaseTask(ctx context.Context, claimed cloud.Task, due time.Time) error
	// ClaimTasks claims the tasks of a kind that are due, and says when the next is due, or zero.
	ClaimTasks(ctx context.Context, kind cloud.TaskKind, now time.Time, limit int) (tasks []cloud.Task, next time.Time, err error)
}

// Tasks makes the queues of stored tasks.
type Tasks struct {
	runner *Runner
	store  TaskStore
}

// NewTasks returns the tasks in a store.
func NewTasks(runner *Runner, store TaskStore) Tasks { return Tasks{runner, store} }

// A Queue runs the stored tasks of one kind when they are due, a bounded number at a time. Wake has it look at once.
type Queue struct {
	*Loop
	runner *Runner
	store  TaskStore
	kind   cloud.TaskKind
	slots  chan struct{} // holds a value for each task that is running
	run    func(cloud.Task)
}

// NewQueue adds a queue. run is given a claimed task, and must end with Drop, PutBack or Release, unless the Runner was
// cancelled. In that case the next start claims the task again.
func (t Tasks) NewQueue(kind cloud.TaskKind, atOnce int, run func(cloud.Task)) *Queue {
	q := &Queue{runner: t.runner, store: t.store, kind: kind, slots: make(chan struct{}, atOnce), run: run}
	q.Loop = t.runner.NewLoop(q.claim)
	return q
}

func (q *Queue) claim(ctx context.Context) (time.Time, error) {
	free := cap(q.slots) - len(q.slots)
	if free < cap(q.slots)/8 {
		return q.runner.Now().Add(MinPause), nil // too few for a commit to be worthwhile
	}
	tasks, next, err := q.store.ClaimTasks(ctx, q.kind, q.runner.Now(), min(free, claimAtOnce))
	for _, t := range tasks {
		q.slots <- struct{}{}
		q.start(t)
	}
	return next, err
}

// start runs a claimed task that already holds a slot.
func (q *Queue) start(t cloud.Task) {
	started := q.runner.Go(func() {
		q.run(t)
		<-q.slots
	})
	if !started {
		<-q.slots
	}
}

// Add stores a task that is due now. If a slot is free, the task is stored as claimed and run at once, which saves a commit.
func (q *Queue) Add(ctx context.Context, t cloud.Task) error {
	select {
	case q.slots <- struct{}{}:
		t.Claimed = true
	default:
	}
	err := q.store.PutTask(ctx, t)
	switch {
	case !t.Claimed:
		q.Wake()
	case err != nil:
		<-q.slots
	default:
		q.start(t)
	}
	return err
}

// Drop deletes a claimed task. If the task has been put again since it was claimed, it stays.
func (q *Queue) Drop(t cloud.Task) {
	q.runner.Retry(func(ctx context.Context) error { return q.store.DropTask(ctx, t.Kind, t.Key) })
}

// PutBack saves a claimed task's Data, and gives up the claim until the task is due again.
func (q *Queue) PutBack(t cloud.Task, due time.Time) {
	t.Due, t.Claimed = due, false
	q.runner.Retry(func(ctx context.Context) error { return q.store.UpdateTask(ctx, t) })
}

// Release is for tasks that others may make due while they run. It gives up the claim until a time, or drops the task if
// that is zero, unless the task has been made due meanwhile.
func (q *Queue) Release(t cloud.Task, due time.Time) {
	q.runner.Retry(func(ctx context.Context) error { return q.store.ReleaseTask(ctx, t, due) })
}

// Encode returns the Data of a task. The type must hold nothing that JSON lacks.
func Encode[T any](data T) []byte {
	encoded, err := json.Marshal(data)
	if err != nil {
		panic(err)
	}
	return encoded
}

// Decode reads a task's Data. If that is damaged, it logs this, drops the task and reports false.
func Decode[T any](q *Queue, t cloud.Task) (data T, ok bool) {
	if err := json.Unmarshal(t.Data, &data); err != nil {
		q.runner.Log.Error("dropping a damaged task", "kind", t.Kind, "err", err)
		q.Drop(t)
		return data, false
	}
	return data, true
}
