package check

import (
	"context"
	"sync"

	"rsscloud/cloud"
)

// feedChecks is the checks of one feed. One is running, and all the requests that come meanwhile share the next.
type feedChecks struct {
	url string

	// Under Checker.mu:
	running, next *checkRun
	provided      []*checkRun // of provided content, which can't be shared; they take turns with next

	// taskMu is held while the feed's TaskRecheck is written. It guards the runs' hasTask, pingStored and ended.
	taskMu sync.Mutex
}

// A checkRun is one check, with everyone who waits for it.
type checkRun struct {
	feed    *feedChecks
	request request // under Checker.mu until the run starts

	hadBaseline bool // the feed had been read before this run

	hasTask    bool // the feed's TaskRecheck is claimed for this run
	pingStored bool // that task was written for this run, and not left by an older ping
	ended      bool

	done chan struct{} // is closed once the Result is set
	Result
}

func (f *feedChecks) newRun(req request) *checkRun {
	return &checkRun{feed: f, request: req, done: make(chan struct{})}
}

func (r *checkRun) wait() Result {
	<-r.done
	return r.Result
}

// start returns the run that will serve a request. That run begins after this call, so it sees whatever change caused
// the request. Only a baseline is served by a run that has already begun.
func (c *Checker) start(url string, req request) *checkRun {
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.byURL[url]
	switch {
	case f == nil:
		return c.startFirst(url, req)
	case req.provided != nil:
		run := f.newRun(req)
		f.provided = append(f.provided, run)
		return run
	case req.baseline && f.running.request.provided == nil && (f.running.request.entries || !req.entries):
		return f.running
	}
	if req.pinged() && f.running.request.baseline && !f.running.request.Force {
		req.Force = true
	}
	if f.next == nil {
		f.next = f.newRun(request{})
	}
	f.next.request.merge(req)
	return f.next
}

// startFirst starts a check of a feed that has none running. The caller holds c.mu.
func (c *Checker) startFirst(url string, req request) *checkRun {
	f := &feedChecks{url: url}
	run := f.newRun(req)
	f.running = run
	if !c.runner.Go(func() { c.runAll(run) }) {
		run.Err = cloud.ErrStopping
		run.ended = true
		close(run.done)
		return run
	}
	c.byURL[url] = f
	c.started++
	return run
}

// runAll runs a feed's checks one after another, for as long as any is waiting.
func (c *Checker) runAll(run *checkRun) {
	for run != nil {
		c.run(run)
		next := c.advance(run)
		close(run.done)
		run = next
	}
}

// advance returns the run that follows one that has ended, or nil.
func (c *Checker) advance(ended *checkRun) *checkRun {
	c.mu.Lock()
	defer c.mu.Unlock()
	f := ended.feed
	if ended.request.baseline && ended.hadBaseline && f.next != nil {
		f.next.request.Force = false // That run only started the memory of entries, and hid no change.
	}
	if len(f.provided) > 0 && (f.next == nil || ended.request.provided == nil) {
		f.running = f.provided[0]
		f.provided = f.provided[1:]
	} else {
		f.running = f.next
		f.next = nil
	}
	if f.running == nil {
		delete(c.byURL, f.url)
	}
	return f.running
}

// hasWaitingPing reports whether a ping waits for the end of a feed's running check.
func (c *Checker) hasWaitingPing(url string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := c.byURL[url].next
	return next != nil && next.request.pinged()
}

// end makes the write that ends a run. The write is told whether it may replace or drop the feed's TaskRecheck, which it
// may not while a later ping relies on that task.
func (c *Checker) end(run *checkRun, write func(ownsTask bool) error) error {
	f := run.feed
	f.taskMu.Lock()
	defer f.taskMu.Unlock()

	c.mu.Lock()
	next := f.next
	if next != nil && next.request.pinged() {
		// The next run decides about rechecks, so it must know of this ping. By itself it might be the last recheck of
		// an older one.
		next.request.merge(request{Pinged: run.request.Pinged, Upstream: run.request.Upstream})
	}
	c.mu.Unlock()

	ownsTask := run.request.pinged() && (next == nil || !next.hasTask)
	err := write(ownsTask)
	if err != nil && ownsTask && run.hasTask {
		// The ping was acknowledged, so it must be tried again once the store is back.
		t := c.recheckTask(f.url, run.request, c.runner.Now().Add(recheckPauses[0]))
		c.runner.Go(func() { c.rechecks.PutBack(t, t.Due) })
	}
	run.ended = true
	return err
}

// storePing makes sure that a run's ping survives a crash. It reports false if the run has ended instead.
func (c *Checker) storePing(ctx context.Context, run *checkRun) (stored bool, err error) {
	f := run.feed
	f.taskMu.Lock()
	defer f.taskMu.Unlock()
	if run.ended {
		return false, nil
	}
	if run.pingStored {
		return true, nil
	}

	c.mu.Lock()
	req := run.request
	req.merge(f.running.request)
	if f.next != nil {
		req.merge(f.next.request)
	}
	c.mu.Unlock()

	t := c.recheckTask(f.url, req, c.runner.Now())
	t.Claimed = true
	if err := c.store.PutTask(ctx, t); err != nil {
		return false, c.runner.StoreError(err)
	}
	run.hasTask, run.pingStored = true, true
	return true, nil
}
