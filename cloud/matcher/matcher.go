package matcher

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/eventlog"
	"rsscloud/cloud/internal/work"
	"rsscloud/discovery/entry"
	"rsscloud/internal/wait"
)

// Contents has the entries of each event.
type Contents interface {
	Entries(e cloud.Event) (*entry.Feed, error)
}

// Deliveries tells a query's subscribers of its matches.
type Deliveries interface {
	StartFanOut(cloud.FanOut)
	SaveSoon()
}

// A Matcher follows the firehose, and matches every entry against all queries. One task does that, and keeps its claim for
// as long as there is any query, so that in a cluster only one node holds the index.
type Matcher struct {
	queries    *Queries
	log        *eventlog.Log
	contents   Contents
	deliveries Deliveries

	queue *work.Queue
	runs  atomic.Int64 // that have started on this node
	more  work.Signal  // wakes the run
}

// New returns the Matcher of some Queries.
func New(queries *Queries, tasks work.Tasks, log *eventlog.Log, contents Contents, deliveries Deliveries) *Matcher {
	m := &Matcher{queries: queries, log: log, contents: contents, deliveries: deliveries, more: work.NewSignal()}
	m.queue = tasks.NewQueue(cloud.TaskTrack, 8, m.runTask)
	queries.added = m.queue.Wake
	// The changes of unlisted feeds do not wake the run's follower, but its stored cursor must pass them too.
	queries.runner.EverySecond(m.more.Wake)

	// After a long stop, the first pings could otherwise come before the run has asked for their entries to be stored.
	ctx := queries.runner.Context()
	if state, err := queries.store.Tracker(ctx); err != nil || state.Queries > 0 {
		_ = queries.firehose.KeepEntries(ctx) // a fault is logged, and the run tries again
	}
	return m
}

func (m *Matcher) runTask(t cloud.Task) {
	runner := m.queries.runner
	ctx := runner.ClaimContext()
	number := m.runs.Add(1)
	err := m.newRun().follow(ctx)
	if err != nil && !errors.Is(err, cloud.ErrOvertaken) && !errors.Is(ctx.Err(), context.Canceled) {
		runner.Log.Error("matching track queries failed", "err", err)
		wait.Sleep(ctx, time.Second)
	}
	if m.runs.Load() == number { // otherwise the claim belongs to a later run
		m.queue.PutBack(t, runner.Now())
	}
}
