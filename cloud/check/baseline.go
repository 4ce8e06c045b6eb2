package check

import (
	"context"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/work"
)

// A baseline that failed is tried again while its feed is wanted: after half a minute, doubling up to an hour, and after
// about a day of that, twice a day. Until the feed is read, the cloud knows neither its aliases nor its upstream.
const (
	baselineBackoffStart = 5 // added to the failures, for work.Backoff
	baselineTriesInADay  = 30
)

// A Baseline is the first check of a feed that is about to be wanted. It gives later checks a version to compare with.
type Baseline struct {
	checker *Checker
	run     *checkRun
}

// StartBaseline starts a feed's baseline, or joins a check of it that is running. For an entry reader, the baseline also
// starts the memory of the feed's entries, so it may be needed for a feed that has been read before.
func (c *Checker) StartBaseline(url string, forEntries bool) *Baseline {
	return &Baseline{c, c.start(url, request{baseline: true, entries: forEntries})}
}

// TakeBaseline is StartBaseline for a caller that waits for the result, and tries again by itself if it is Deferred.
func (c *Checker) TakeBaseline(url string) Result {
	return c.start(url, request{baseline: true}).wait()
}

// Wait waits until the baseline or ctx has ended. Once it has reported done, it must not be called again.
func (b *Baseline) Wait(ctx context.Context) (done bool, err error) {
	select {
	case <-b.run.done:
	case <-ctx.Done():
	}
	select {
	case <-b.run.done:
	default:
		return false, nil
	}
	if b.run.Outcome == cloud.Deferred {
		// The caller does not wait for this write. Without a baseline, the feed's first ping merely counts as a change.
		c := b.checker
		t := cloud.Task{Kind: cloud.TaskBaseline, Key: b.run.feed.url, Due: c.runner.Now().Add(b.run.RetryAfter)}
		c.runner.Go(func() { c.runner.Retry(func(ctx context.Context) error { return c.store.PutTask(ctx, t) }) })
	}
	return true, b.run.Err
}

// BaselinesStored says that someone has stored a TaskBaseline that is due.
func (c *Checker) BaselinesStored() { c.baselines.Wake() }

// A baselineRetry is the data of a TaskBaseline, which has none until a baseline has failed.
type baselineRetry struct {
	Failures int `json:"failures"`
}

func (b baselineRetry) task(url string, now time.Time) cloud.Task {
	pause := work.Backoff(baselineBackoffStart + b.Failures)
	if b.Failures > baselineTriesInADay {
		pause *= 12
	}
	return cloud.Task{Kind: cloud.TaskBaseline, Key: url, Data: work.Encode(b), Due: now.Add(pause)}
}

func (c *Checker) runBaseline(t cloud.Task) {
	var retry baselineRetry
	if len(t.Data) > 0 {
		var ok bool
		retry, ok = work.Decode[baselineRetry](c.baselines, t)
		if !ok {
			return
		}
		if f, err := c.store.Feed(c.runner.Context(), t.Key); err == nil && (!f.Wanted || f.HasBaseline()) {
			c.baselines.Drop(t)
			return
		}
	}
	result := c.start(t.Key, request{baseline: true, baselineStored: true, Force: retry.Failures > 0}).wait()
	switch {
	case result.Outcome == cloud.Deferred:
		c.baselines.PutBack(t, c.runner.Now().Add(result.RetryAfter))
	case c.runner.Cancelled(): // the next start claims the task again
	case result.Err != nil:
		retry.Failures++
		t = retry.task(t.Key, c.runner.Now())
		c.baselines.PutBack(t, t.Due)
	default:
		c.baselines.Drop(t)
	}
}
