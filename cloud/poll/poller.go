// Package poll checks the wanted feeds whose changes no ping announces, and says how each feed is watched.
//
// Each wanted feed has one TaskPoll, which the store adds in the commit that makes the feed wanted. A routine poll writes
// nothing but that task.
package poll

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/check"
	"rsscloud/cloud/internal/admit"
	"rsscloud/cloud/internal/work"
	"rsscloud/cloud/stats"
)

// saveBatch polls are put back in one commit.
const saveBatch = 256

// Store is what this package needs of the store.
type Store interface {
	// Watched reads the feed at a canonical URL.
	Watched(ctx context.Context, url string) (cloud.Watched, error)
	// LastCheck returns a feed's newest record of a check. It has no At if there is none.
	LastCheck(ctx context.Context, feedID int64) (cloud.Record, error)
	HasTask(ctx context.Context, kind cloud.TaskKind, key string) (bool, error)
	LastTask(ctx context.Context, kind cloud.TaskKind, first, last string) (*cloud.Task, error)
	// UpdateTasks replaces, in one commit, those of the tasks that this node still has claimed.
	UpdateTasks(ctx context.Context, tasks []cloud.Task) error
	// FirstDue returns the earliest time at which an unclaimed task of a kind is due, or zero.
	FirstDue(ctx context.Context, kind cloud.TaskKind) (time.Time, error)
}

// A Checker makes the checks of polls.
type Checker interface {
	Poll(url string, p *check.Poll) check.Result
	TakeBaseline(url string) check.Result
}

// Config is what a Poller needs.
type Config struct {
	Runner   *work.Runner
	Tasks    work.Tasks
	Store    Store
	Rules    *admit.Rules
	Checker  Checker
	Counters *stats.Counters
	Shortest time.Duration // time between two polls of a feed; zero turns polling off
	AtOnce   int
}

// A Poller runs the polls.
type Poller struct {
	runner   *work.Runner
	store    Store
	rules    *admit.Rules
	checker  Checker
	counters *stats.Counters
	shortest time.Duration
	started  time.Time

	hosts hostLimiter
	queue *work.Queue
	saver *work.Loop

	mu      sync.Mutex
	unsaved []cloud.Task // polls that have ended and are still claimed; a crash merely repeats them
}

// New returns a Poller.
func New(cfg Config) *Poller {
	p := &Poller{
		runner: cfg.Runner, store: cfg.Store, rules: cfg.Rules, checker: cfg.Checker, counters: cfg.Counters,
		shortest: cfg.Shortest, started: cfg.Runner.Now(), hosts: hostLimiter{byHost: map[string]*host{}},
	}
	if p.shortest == 0 {
		return p
	}
	p.queue = cfg.Tasks.NewQueue(cloud.TaskPoll, cfg.AtOnce, p.run)
	p.saver = p.runner.NewLoop(func(context.Context) (time.Time, error) {
		next := p.runner.Now().Add(max(cloud.PollTick(p.shortest), 100*time.Millisecond))
		return next, p.Flush()
	})
	p.runner.EverySecond(func() { p.hosts.prune(p.runner.Now()) })
	return p
}

// run polls a feed if it needs that now, and sets the time of its next poll.
func (p *Poller) run(t cloud.Task) {
	url, now := t.Key, p.runner.Now()
	s := stateOf(t)
	booked := s.Booked
	s.Booked = false
	w, err := p.store.Watched(p.runner.Context(), url)
	if err != nil {
		p.putBack(t, s, now.Add(cloud.AsError(p.runner.StoreError(err)).RetryAfter))
		return
	}
	switch skipUntil := s.skipUntil(w, p.shortest, now); {
	case w.Readers == 0 || p.rules.Owns(url):
		p.queue.Release(t, time.Time{})
	case !p.rules.Serves(url):
		p.putBack(t, s, nextPoll(url, now, longestInterval))
	case skipUntil.After(now):
		p.putBack(t, s, skipUntil)
	case t.Due.Before(p.started):
		// The polls that came due while the cloud was down are spread over as long again, or over their interval if that
		// is shorter.
		spread := min(now.Sub(t.Due), s.interval(w, p.shortest, now))
		p.putBack(t, s, cloud.PollSlot(url, now, spread))
	default:
		p.pollInTurn(t, w, s, booked)
	}
}

func stateOf(t cloud.Task) (s state) {
	_ = json.Unmarshal(t.Data, &s) // a task has no data before its first poll, and a damaged one starts afresh
	return s
}

// pollInTurn polls a feed if its host has time, and otherwise books it a later turn.
func (p *Poller) pollInTurn(t cloud.Task, w cloud.Watched, s state, booked bool) {
	host, now := cloud.HostOf(t.Key), p.runner.Now()
	if turn, ok := p.hosts.enter(host, booked, now); !ok {
		s.Booked = true
		p.putBack(t, s, turn)
		return
	}
	due := p.poll(t.Key, w, &s)
	p.hosts.leave(host, s, now)
	if !p.runner.Cancelled() { // otherwise the next start claims the task again
		p.putBack(t, s, due)
	}
}

// poll checks a feed, notes the result in s, and returns when the next poll is due.
func (p *Poller) poll(url string, w cloud.Watched, s *state) time.Time {
	ctx, started := p.runner.Context(), p.runner.Now()
	asked := s.newPoll(w.Readers, started)
	var result check.Result
	if w.Unread {
		// A baseline that has failed has retries of its own, which tell the readers when they succeed.
		if retrying, err := p.store.HasTask(ctx, cloud.TaskBaseline, url); retrying || err != nil {
			return nextPoll(url, started, p.shortest)
		}
		result = p.checker.TakeBaseline(url)
	} else {
		result = p.checker.Poll(url, asked)
	}

	now := p.runner.Now()
	switch {
	case result.Outcome == cloud.Deferred:
		return now.Add(result.RetryAfter)
	case result.Outcome == "":
		return now.Add(check.OwnFaultPause)
	case asked.Response != nil && asked.Response.Status == cloud.StatusNotModified:
		p.counters.AddPoll(cloud.NotModified)
	default:
		p.counters.AddPoll(result.Outcome)
	}
	s.noteResult(asked, result, now)
	if result.Outcome != cloud.Unchanged {
		if fresh, err := p.store.Watched(ctx, url); err == nil {
			w = fresh
		}
	}
	if until := s.skipUntil(w, p.shortest, now); !until.IsZero() {
		return until
	}
	return nextPoll(url, now, s.interval(w, p.shortest, now))
}

// putBack has a poll's task saved, together with others that end at about the same time.
func (p *Poller) putBack(t cloud.Task, s state, due time.Time) {
	t.Data = work.Encode(s)
	t.Due = cloud.RoundPollTime(due, p.shortest)
	t.Claimed = false
	p.mu.Lock()
	p.unsaved = append(p.unsaved, t)
	full := len(p.unsaved) >= saveBatch
	p.mu.Unlock()
	if full {
		p.saver.Wake()
	}
}

// Flush saves the polls that have ended. Its error is the store's.
func (p *Poller) Flush() error {
	p.mu.Lock()
	tasks := p.unsaved
	p.unsaved = nil
	p.mu.Unlock()
	for len(tasks) > 0 {
		batch := tasks[:min(len(tasks), saveBatch)]
		if err := p.store.UpdateTasks(context.WithoutCancel(p.runner.Context()), batch); err != nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.unsaved = slices.Concat(tasks, p.unsaved)
			return err
		}
		tasks = tasks[len(batch):]
	}
	return nil
}

// Delay returns for how long the most overdue poll has been waiting to start.
func (p *Poller) Delay(ctx context.Context) (delay time.Duration, overdue bool, err error) {
	if p.shortest == 0 {
		return 0, false, nil
	}
	due, err := p.store.FirstDue(ctx, cloud.TaskPoll)
	now := p.runner.Now()
	if err != nil || due.IsZero() || due.After(now) {
		return 0, false, p.runner.StoreError(err)
	}
	return now.Sub(later(due, p.started)), true, nil
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
