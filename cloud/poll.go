package cloud

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"
)

// pollBatch polls are put back in one commit.
const pollBatch = 256

// A poller runs the TaskPolls.
type poller struct {
	started time.Time
	hosts   pollHosts
	saver   *loop

	mu    sync.Mutex
	ended []Task // still claimed. A crash merely repeats them.
}

// startPolling runs so many polls at once. They have sockets of their own, and so take none from pings.
func (c *Cloud) startPolling(polls int) {
	c.poller.started = c.Now()
	if c.cfg.Poll == 0 {
		return
	}
	c.poller.hosts.byHost = map[string]*pollHost{}
	c.newQueue(TaskPoll, polls, c.runPoll)
	c.poller.saver = c.newLoop(func(context.Context) (time.Time, error) {
		return c.Now().Add(max(pollGrain(c.cfg.Poll), 100*time.Millisecond)), c.savePolls()
	})
	c.newLoop(func(context.Context) (time.Time, error) {
		c.poller.hosts.prune(c.Now())
		return time.Time{}, nil
	})
}

// runPoll polls a feed if it needs that now, and sets the time of its next poll.
func (c *Cloud) runPoll(t Task) {
	url, least, now := t.Key, c.cfg.Poll, c.Now()
	var s pollState
	_ = json.Unmarshal(t.Data, &s) // without it, this is like a first poll
	booked := s.Booked
	s.Booked = false
	w, err := c.store.Watched(c.life, url)
	switch rest := s.restsUntil(w, least, now); {
	case err != nil:
		c.endPoll(t, s, now.Add(c.storeFailed(err).RetryAfter))
	case w.Readers == 0 || c.Owns(url):
		c.persist(func(ctx context.Context) error { return c.store.ReleaseTask(ctx, t, time.Time{}) })
	case !c.serves(url):
		c.endPoll(t, s, nextPoll(url, now, slowestPoll))
	case rest.After(now):
		c.endPoll(t, s, rest)
	case t.Due.Before(c.poller.started):
		// What came due while the cloud was down is spread over as long again, or over its period if that is shorter.
		spread := min(now.Sub(t.Due), s.period(w, least, now))
		c.endPoll(t, s, pollSlot(url, now, spread))
	default:
		host := hostOf(url)
		if turn, ok := c.poller.hosts.enter(host, booked, now); !ok {
			s.Booked = true
			c.endPoll(t, s, turn)
			return
		}
		due := c.pollFeed(url, w, &s)
		c.poller.hosts.leave(host, s, now)
		if c.life.Err() == nil { // or else the next start claims it again
			c.endPoll(t, s, due)
		}
	}
}

// pollFeed checks a feed, notes the result in s, and returns when the next poll is due.
func (c *Cloud) pollFeed(url string, w Watched, s *pollState) time.Time {
	least, started := c.cfg.Poll, c.Now()
	p := &pollCheck{last: *s, readers: w.Readers}
	req := request{poll: p}
	if w.Unread {
		// A baseline that has failed has retries of its own, which tell the readers when they succeed.
		if retried, err := c.store.HasTask(c.life, TaskBaseline, url); retried || err != nil {
			return nextPoll(url, started, least)
		}
		req = request{baseline: true}
	}
	r := c.check(url, req)
	switch <-r.done; r.outcome {
	case Deferred:
		return c.Now().Add(r.later)
	case "": // the cloud's own fault
		return c.Now().Add(secondLooks[1])
	}
	count(pollOutcomes[:], c.counters.polls[:], p.counted(r.outcome))
	now := c.Now()
	*s = p.next(r.outcome, r.err, now)
	if r.outcome != Unchanged {
		if fresh, err := c.store.Watched(c.life, url); err == nil {
			w = fresh
		}
	}
	if rest := s.restsUntil(w, least, now); !rest.IsZero() {
		return rest
	}
	return nextPoll(url, now, s.period(w, least, now))
}

// endPoll has a poll put back, together with those that end at about the same time.
func (c *Cloud) endPoll(t Task, s pollState, due time.Time) {
	t.Data, t.Due, t.Claimed = encode(s), onGrain(due, c.cfg.Poll), false
	p := &c.poller
	p.mu.Lock()
	p.ended = append(p.ended, t)
	full := len(p.ended) >= pollBatch
	p.mu.Unlock()
	if full {
		p.saver.wake()
	}
}

func (c *Cloud) savePolls() error {
	p := &c.poller
	p.mu.Lock()
	ended := p.ended
	p.ended = nil
	p.mu.Unlock()
	for saved := 0; saved < len(ended); saved += pollBatch {
		if err := c.store.UpdateTasks(context.WithoutCancel(c.life), ended[saved:min(saved+pollBatch, len(ended))]); err != nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.ended = slices.Concat(ended[saved:], p.ended)
			return err
		}
	}
	return nil
}

// PollDelay returns for how long the most overdue poll has been waiting to start.
func (c *Cloud) PollDelay(ctx context.Context) (delay time.Duration, overdue bool, err error) {
	if c.cfg.Poll == 0 {
		return 0, false, nil
	}
	due, err := c.store.FirstDue(ctx, TaskPoll)
	if now := c.Now(); err == nil && !due.IsZero() && !due.After(now) {
		return now.Sub(later(due, c.poller.started)), true, nil
	}
	return 0, false, c.orStoreFailed(err)
}
