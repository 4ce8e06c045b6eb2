package cloud

import (
	"context"
	"slices"
	"time"
)

// A baseline that failed is tried again while its feed is wanted: after half a minute, doubling up to an hour, and
// after about a day of that, twice a day. Until it is read, the cloud does not know the feed's aliases or upstream.
const (
	baselineBackoff = 5 // where backoff starts
	baselineTries   = 30
)

// A lateBaseline is the data of a TaskBaseline, which has none until a baseline has failed.
type lateBaseline struct {
	Failures int `json:"failures"`
}

func (b lateBaseline) task(url string, now time.Time) Task {
	pause := backoff(baselineBackoff + b.Failures)
	if b.Failures > baselineTries {
		pause *= 12
	}
	return Task{Kind: TaskBaseline, Key: url, Data: encode(b), Due: now.Add(pause)}
}

// noteLateBaseline has a baseline that failed tried again, unless a task is waiting for it and will see to that.
func noteLateBaseline(check *Check, req request) {
	if check.Record.Outcome == NotRead && req.baseline && !req.queued {
		check.Put = append(check.Put, lateBaseline{Failures: 1}.task(check.Feed.URL, check.Record.At))
	}
}

func (c *Cloud) startBaselines(wishes []wish) {
	for i := range wishes {
		if w := &wishes[i]; w.unread {
			w.unread, w.baseline = false, c.check(w.FeedURL, request{baseline: true})
		}
	}
}

// startBaselinesOnCredit returns what to call once the callback has consented. For a caller with no credit left, the
// baselines start only then.
func (c *Cloud) startBaselinesOnCredit(from Caller, wishes []wish) (confirmed func()) {
	n := 0
	for _, w := range wishes {
		if w.unread {
			n++
		}
	}
	if !c.credits.take(from, n, c.Now()) {
		return func() { c.startBaselines(wishes) }
	}
	c.startBaselines(wishes)
	return func() { c.credits.take(from, -n, c.Now()) }
}

// awaitBaselines notes the results of the baselines that end before the deadline.
func (c *Cloud) awaitBaselines(ctx context.Context, wishes []wish, deadline time.Time) {
	if !slices.ContainsFunc(wishes, func(w wish) bool { return w.baseline != nil }) {
		return
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for i := range wishes {
		w := &wishes[i]
		if w.baseline == nil {
			continue
		}
		select {
		case <-w.baseline.done:
		case <-ctx.Done():
		}
		select {
		case <-w.baseline.done:
			if w.err = w.baseline.err; w.baseline.outcome == Deferred {
				// Not waited for: without a baseline, the first ping merely counts as a change.
				t := Task{Kind: TaskBaseline, Key: w.FeedURL, Due: c.Now().Add(w.baseline.later)}
				c.spawn(func() { c.persist(func(ctx context.Context) error { return c.store.PutTask(ctx, t) }) })
			}
			w.baseline = nil
		default:
		}
	}
}

func (c *Cloud) takeStoredBaseline(t Task) {
	var late lateBaseline
	if len(t.Data) > 0 {
		var ok bool
		if late, ok = decode[lateBaseline](c, t); !ok {
			return
		}
		if f, err := c.store.Feed(c.life, t.Key); err == nil && !f.Wanted {
			c.dropTask(t)
			return
		}
	}
	// That a feed can be read at last is news to its readers.
	r := c.check(t.Key, request{baseline: true, queued: true, Force: late.Failures > 0})
	switch <-r.done; {
	case r.outcome == Deferred:
		c.putBack(t, c.Now().Add(r.later))
	case c.life.Err() != nil: // the next start claims it again
	case r.err != nil:
		late.Failures++
		t = late.task(t.Key, c.Now())
		c.putBack(t, t.Due)
	default:
		c.dropTask(t)
	}
}
