package cloud

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"time"
)

// A signal wakes one goroutine. Waking it twice is the same as once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) wake() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// A loop claims one kind of work from the store: when woken, when more is due, and at least once a second.
type loop struct {
	signal
	// claim starts what is due, and says when to look again; zero is "nothing is waiting".
	claim func(context.Context) (next time.Time, err error)
}

func (c *Cloud) newLoop(claim func(context.Context) (time.Time, error)) *loop {
	l := &loop{signal: newSignal(), claim: claim}
	c.loops = append(c.loops, l)
	return l
}

// gather is the least pause before work that is not due yet, so that neighbours in time share a claim.
const gather = 20 * time.Millisecond

func (c *Cloud) runLoop(l *loop) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-c.claiming.Done():
			return
		case <-l.signal:
		case <-timer.C:
		}
		pause := time.Second
		before := c.Now()
		switch next, err := l.claim(c.claiming); {
		case err != nil && c.claiming.Err() == nil:
			c.log.Error("store failed", "err", err)
		case next.After(before):
			pause = min(pause, max(gather, next.Sub(c.Now())))
		case !next.IsZero():
			pause = 0
		}
		timer.Reset(pause)
	}
}

// A queue runs the tasks of one kind, a bounded number at a time.
type queue struct {
	*loop
	slots chan struct{}
	// run does a claimed task, and must see to it that the task is dropped or put back.
	run func(Task)
}

func (c *Cloud) newQueue(kind TaskKind, limit int, run func(Task)) *queue {
	q := &queue{slots: make(chan struct{}, limit), run: run}
	q.loop = c.newLoop(func(ctx context.Context) (time.Time, error) {
		free := limit - len(q.slots)
		if free < limit/8 {
			return c.Now().Add(gather), nil
		}
		tasks, next, err := c.store.ClaimTasks(ctx, kind, c.Now(), min(free, 128))
		for _, t := range tasks {
			q.slots <- struct{}{}
			c.startTask(q, t)
		}
		return next, err
	})
	return q
}

// startTask runs a claimed task that holds a slot.
func (c *Cloud) startTask(q *queue, t Task) {
	if !c.spawn(func() { q.run(t); <-q.slots }) {
		<-q.slots
	}
}

// enqueue stores a task that is due. If there is room it is stored as claimed, which saves a commit.
func (c *Cloud) enqueue(ctx context.Context, q *queue, t Task) error {
	select {
	case q.slots <- struct{}{}:
		t.Claimed = true
	default:
	}
	err := c.store.PutTask(ctx, t)
	switch {
	case !t.Claimed:
		q.wake()
	case err != nil:
		<-q.slots
	default:
		c.startTask(q, t)
	}
	return err
}

func (c *Cloud) dropTask(t Task) {
	c.persist(func(ctx context.Context) error { return c.store.DropTask(ctx, t.Kind, t.Key) })
}

// putBack gives up the claim on a task until it is due again.
func (c *Cloud) putBack(t Task, due time.Time) {
	t.Due, t.Claimed = due, false
	c.persist(func(ctx context.Context) error { return c.store.UpdateTask(ctx, t) })
}

type taskData interface {
	request | relaying | hubRequest | listing | lateBaseline | Replay | pollState
}

func encode[T taskData](data T) []byte {
	encoded, err := json.Marshal(data)
	if err != nil {
		panic(err) // these types hold nothing that JSON lacks
	}
	return encoded
}

// decode reads a task's data, and drops a task that is damaged.
func decode[T taskData](c *Cloud, t Task) (data T, ok bool) {
	if err := json.Unmarshal(t.Data, &data); err != nil {
		c.log.Error("dropping a damaged task", "kind", t.Kind, "err", err)
		c.dropTask(t)
		return data, false
	}
	return data, true
}

// backoff is the pause after a number of failures: about a second, doubling up to an hour.
func backoff(failures int) time.Duration {
	d := min(time.Hour, time.Second<<min(failures-1, 12))
	return d - rand.N(d/4)
}
