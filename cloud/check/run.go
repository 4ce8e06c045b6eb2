package check

import (
	"errors"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/download"
	"rsscloud/cloud/internal/fetchlimit"
)

// shortFetch is all that is read of a feed that is neither wanted nor listed.
const shortFetch = 256 << 10

// run reads a feed, compares it with the last version, commits what it found, and tells the observers.
func (c *Checker) run(run *checkRun) {
	req := run.request
	started := c.runner.Now()
	f, err := c.loadFeed(run.feed.url, &req)
	if err != nil {
		c.endWithoutCommit(run, err)
		return
	}
	run.hadBaseline = f.HasBaseline()
	if outcome := c.skipOutcome(&f, &req); outcome != "" {
		run.Outcome = outcome
		c.endWithoutCommit(run, nil)
		return
	}

	draft := &Draft{Check: cloud.Check{Feed: f, Warnings: f.Warnings, CutSince: f.CutSince}, Provided: req.provided != nil}
	draft.Download, err = c.read(&draft.Feed, &req)
	defer func() { c.downloader.Release(draft.Download) }()
	if busy, ok := errors.AsType[fetchlimit.OriginBusyError](err); ok {
		c.postpone(run, busy.RetryAfter)
		return
	}
	err = c.compare(draft, &req, err)
	if cloud.HasCode(err, cloud.Busy) {
		c.endWithoutCommit(run, err)
		return
	}
	draft.Record.Took = draft.Record.At.Sub(started)
	run.Outcome, run.Err = draft.Record.Outcome, err

	c.addFollowUps(draft, &req, err)
	if routine := notePoll(draft, &req); routine {
		c.endWithoutCommit(run, err)
		return
	}
	if fanOut, committed := c.commit(run, req, &draft.Check); committed {
		c.afterCommit(draft, fanOut)
	}
}

// loadFeed reads a feed from the store, and sets the request's Force if the feed's first check must count as a change.
func (c *Checker) loadFeed(url string, req *request) (cloud.Feed, error) {
	ctx := c.runner.Context()
	f, err := c.rules.Feed(ctx, url)
	if err != nil || req.pinged() || req.Force || f.HasBaseline() || !f.Wanted {
		return f, err
	}
	// A ping that is stored for later would find nothing new after this check, so this one must report its change.
	storedPing, err := c.store.LastTask(ctx, cloud.TaskRecheck, url, url+" ~")
	if err != nil {
		return f, c.runner.StoreError(err)
	}
	// The readers of a feed that could not be read must hear that it can be now, whichever check finds that out.
	retry, err := c.store.LastTask(ctx, cloud.TaskBaseline, url, url)
	req.Force = storedPing != nil || retry != nil && len(retry.Data) > 0
	return f, c.runner.StoreError(err)
}

// skipOutcome returns the outcome of a check that need not be made, or else "".
func (c *Checker) skipOutcome(f *cloud.Feed, req *request) cloud.Outcome {
	now := c.runner.Now()
	switch {
	case c.rules.IsTrack(f.URL):
		return cloud.Unchanged // only matches change a query's feed
	case req.entries && !KeepsEntries(f, now), req.baseline && f.EntriesUntil.After(now) && !f.Remembered:
		return ""
	case f.HasBaseline() && !req.pinged() && !req.needsBody && !req.unpinged && req.poll == nil:
		return cloud.Baseline // another check has just taken it
	}
	return ""
}

// readsWhole reports whether a feed matters enough to be read to its end, and to be rechecked.
func (c *Checker) readsWhole(f *cloud.Feed, req *request) bool {
	return f.Wanted || f.Listing == cloud.ListingLinked || c.listAll || req.baseline || req.needsBody || req.provided != nil
}

// read gets what a check compares with the feed's last version.
func (c *Checker) read(f *cloud.Feed, req *request) (download.Download, error) {
	limit := int64(download.Whole)
	if !c.readsWhole(f, req) {
		limit = shortFetch
	}
	var purpose fetchlimit.Purpose
	if f.Wanted && (req.pinged() || req.needsBody || req.unpinged) {
		purpose = fetchlimit.Purpose{Followed: true, Network: f.WantedBy}
	}
	switch {
	case req.provided != nil:
		body, err := req.provided.Content(*f)
		if err != nil {
			return download.Download{}, err
		}
		return c.downloader.FromBody(f.URL, body)
	case c.rules.Owns(f.URL):
		name, _ := c.rules.HostedName(f.URL) // a query's feed does not get this far
		return c.downloader.ReadLocal(f.URL, limit, purpose, func() (cloud.Body, error) { return c.hosted.Body(c.runner.Context(), name) })
	case req.onlyPolls():
		return c.downloader.Poll(f.URL, req.poll.validatorsFor(f.Version), req.poll.Readers)
	}
	return c.downloader.Fetch(f.URL, limit, purpose)
}

// compare fills in the draft from its download, or from the failure to get one. It returns an Unreadable error if the
// feed could not be read, and a Busy one if the cloud itself could not go on. After the latter the draft is of no use.
func (c *Checker) compare(draft *Draft, req *request, readErr error) error {
	if c.runner.Cancelled() {
		return cloud.ErrStopping
	}
	draft.Record = cloud.Record{Kind: req.recordKind(), Version: draft.Feed.Version}
	err := readErr
	if err == nil {
		err = c.judge(draft, req)
	}
	draft.Record.At = c.runner.Now()
	if err == nil || cloud.HasCode(err, cloud.Busy) {
		return err
	}
	failure := cloud.AsFailure(err)
	if failure.Cause == cloud.CauseInternal {
		c.runner.Log.Error("fetch failed", "feed", cloud.Redact(draft.Feed.URL), "err", err)
	}
	draft.Record.Fail(cloud.NotRead, failure)
	return &cloud.Error{Code: cloud.Unreadable, Message: failure.Detail, Err: failure}
}

// addFollowUps adds to the draft all that is to be committed with it, and advances the request to its next recheck.
func (c *Checker) addFollowUps(draft *Draft, req *request, unreadable error) {
	f, record := &draft.Feed, &draft.Record
	mayBeTooEarly := c.readsWhole(f, req) && !c.rules.Owns(f.URL)
	if req.pinged() && (mayBeTooEarly || record.Cause == cloud.CauseInternal) {
		record.Next = req.nextRecheck(record, draft.Download, unreadable)
	}
	if record.Outcome == cloud.NotRead && req.baseline && !req.baselineStored && !f.HasBaseline() {
		draft.PutTasks = append(draft.PutTasks, baselineRetry{Failures: 1}.task(f.URL, record.At))
	}
	if record.Outcome == cloud.NotRead && !req.pinged() && f.CutSince.IsZero() && !draft.CutSince.IsZero() {
		// A copy that is cut short shows that the feed has changed, so it gets the rechecks that a ping would.
		record.Next = record.At.Add(recheckPauses[0])
		draft.PutTasks = append(draft.PutTasks, c.recheckTask(f.URL, request{Pinged: record.At, Rechecks: 1}, record.Next))
	}
	if draft.Snapshot == nil {
		return
	}
	draft.Ping = Ping{At: req.Pinged, From: req.From, Upstream: req.Upstream, Forced: req.Force, Weblog: req.Weblog}
	for _, a := range c.annotators {
		a.Annotate(draft)
	}
	if req.provided != nil {
		req.provided.Amend(&draft.Check)
	}
}

// commit ends a run by saving its check, with the recheck that is to follow. If that fails, the run's Result says why.
func (c *Checker) commit(run *checkRun, req request, check *cloud.Check) (fanOut *cloud.FanOut, committed bool) {
	err := c.end(run, func(ownsTask bool) (err error) {
		if ownsTask {
			c.addRecheck(check, req)
		}
		fanOut, err = c.store.RecordCheck(c.runner.Context(), check)
		committed = err == nil
		if !errors.Is(err, cloud.ErrOvertaken) || req.provided != nil {
			return err
		}
		// Another node has committed a change meanwhile, but perhaps an earlier one than this ping was for.
		again := run.request
		again.Force = false
		return c.storeRecheck(ownsTask, check.Feed.URL, again, 0)
	})
	switch {
	case errors.Is(err, cloud.ErrOvertaken):
		run.Result = Result{Err: err} // whoever provided the content tries again
	case err != nil:
		run.Result = Result{Err: c.runner.StoreError(err)}
	case !committed:
		run.Result = Result{Outcome: cloud.Deferred}
		c.rechecks.Wake()
	}
	return fanOut, committed
}

func (c *Checker) afterCommit(draft *Draft, fanOut *cloud.FanOut) {
	if draft.Record.Outcome == cloud.Changed {
		c.counters.AddChange()
		if draft.Record.Kind == cloud.RecordRecheck {
			c.runner.Log.Info("second look", "feed", cloud.Redact(draft.Feed.URL), "outcome", cloud.Changed)
		}
	}
	for _, o := range c.observers {
		o.Committed(draft, fanOut)
	}
}

// endWithoutCommit ends a run that has nothing to record. Unless that is because of an error, its ping needs no recheck.
func (c *Checker) endWithoutCommit(run *checkRun, err error) {
	run.Err = c.end(run, func(ownsTask bool) error {
		if err != nil || !ownsTask {
			return err
		}
		return c.runner.StoreError(c.store.DropTask(c.runner.Context(), cloud.TaskRecheck, c.recheckKey(run.feed.url)))
	})
}
