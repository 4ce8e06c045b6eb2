package check

import (
	"context"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/download"
	"rsscloud/cloud/internal/work"
)

// A ping can come before its change is visible, or a cache can serve an old copy. So a ping whose check finds no change
// is checked again after these pauses, which is about 5 s, 30 s, 2 min and 10 min after it came.
var recheckPauses = [...]time.Duration{5 * time.Second, OwnFaultPause, 90 * time.Second, 8 * time.Minute}

// OwnFaultPause is the pause before a check is repeated that failed through a fault of the cloud.
const OwnFaultPause = 25 * time.Second

// nextRecheck advances a ping's request past a check, and returns when to check again. Zero means never.
func (r *request) nextRecheck(record *cloud.Record, d download.Download, unreadable error) time.Time {
	now := record.At
	if unreadable == nil {
		r.Force = false
		madeAfterPing := d.Age == 0 || !d.AsOf.Before(r.Pinged)
		if record.Outcome == cloud.Forwarded || record.Outcome == cloud.Changed && madeAfterPing {
			return time.Time{}
		}
		if lifeLeft := d.MaxAge - d.Age; r.Expires.IsZero() && lifeLeft > 0 {
			r.Expires = now.Add(min(lifeLeft, cloud.MaxRetryAfter) + time.Second)
		}
	}
	switch record.Cause { //nolint:exhaustive // the other causes get the usual pauses
	case cloud.CauseInternal:
		return now.Add(OwnFaultPause) // this uses up none of the rechecks
	case cloud.CauseTooLarge:
		r.Rechecks = max(r.Rechecks, len(recheckPauses)-1) // it is too costly to repeat soon
	}
	var next time.Time
	if r.Rechecks < len(recheckPauses) {
		pause := recheckPauses[r.Rechecks]
		if unreadable != nil {
			pause = max(pause, min(cloud.AsFailure(unreadable).RetryAfter, cloud.MaxRetryAfter))
		}
		next = now.Add(pause)
	}
	if r.Rechecks > 0 && r.Expires.After(now) && (next.IsZero() || r.Expires.Before(next)) {
		return r.Expires // one recheck more than the usual ones, for when the cached copy has gone
	}
	r.Rechecks++
	return next
}

// addRecheck has a check store the feed's next recheck, or drop the one that is no longer needed.
func (c *Checker) addRecheck(check *cloud.Check, req request) {
	if check.Record.Next.IsZero() {
		check.DropRecheck = c.recheckKey(check.Feed.URL)
		return
	}
	check.PutTasks = append(check.PutTasks, c.recheckTask(check.Feed.URL, req, check.Record.Next))
}

// postpone ends a run by storing its ping for later.
func (c *Checker) postpone(run *checkRun, by time.Duration) {
	run.Result = Result{Outcome: cloud.Deferred, RetryAfter: by}
	err := c.end(run, func(ownsTask bool) error { return c.storeRecheck(ownsTask, run.feed.url, run.request, by) })
	if err != nil {
		run.Result = Result{Err: c.runner.StoreError(err)}
	}
}

func (c *Checker) storeRecheck(ownsTask bool, url string, req request, after time.Duration) error {
	if !ownsTask {
		return nil
	}
	return c.store.PutTask(c.runner.Context(), c.recheckTask(url, req, c.runner.Now().Add(after)))
}

// PingLater stores a ping of the cloud's own, which is checked after a pause. Its error is the store's.
func (c *Checker) PingLater(ctx context.Context, url string, after time.Duration) error {
	now := c.runner.Now()
	return c.store.PutTask(ctx, c.recheckTask(url, request{Pinged: now}, now.Add(after)))
}

// recheckKey returns the key of a feed's TaskRecheck. Each node of a cluster writes its own, because only that node knows
// which of its pings a check has covered. Any node may claim it.
func (c *Checker) recheckKey(url string) string {
	if c.node == "" {
		return url
	}
	return url + " " + c.node
}

func (c *Checker) recheckTask(url string, req request, due time.Time) cloud.Task {
	return cloud.Task{Kind: cloud.TaskRecheck, Key: c.recheckKey(url), Data: work.Encode(req), Due: due}
}

// runRecheck runs a stored ping or a recheck.
func (c *Checker) runRecheck(t cloud.Task) {
	req, ok := work.Decode[request](c.rechecks, t)
	if !ok {
		return
	}
	url, _, _ := strings.Cut(t.Key, " ")
	run := c.start(url, req)
	if t.Key != c.recheckKey(url) {
		// The task is another node's. This node's check stores a task of its own if a recheck is to follow.
		var retryAt time.Time
		if cloud.HasCode(run.wait().Err, cloud.Busy) {
			retryAt = c.runner.Now().Add(recheckPauses[0])
		}
		c.rechecks.Release(t, retryAt)
		return
	}

	run.feed.taskMu.Lock()
	endedUnaware := run.ended // it ended without knowing of the task, and so would not put it back after a fault
	run.hasTask = true
	run.feed.taskMu.Unlock()
	result := run.wait()
	if endedUnaware && cloud.HasCode(result.Err, cloud.Busy) {
		c.rechecks.PutBack(t, c.runner.Now().Add(recheckPauses[0]))
	}
}
