package cloud

import (
	"errors"
	"time"
)

// smallFetch is all that is read of a feed that is neither wanted nor listed.
const smallFetch = 256 << 10

// runCheck reads a feed, compares it with the last version, commits what it found, and starts what follows from that.
func (c *Cloud) runCheck(r *round) {
	req, started := r.request, c.Now()
	f, err := c.feedToCheck(r.flight.url, &req)
	if err == nil {
		r.outcome = c.foregone(f, req)
	}
	if err != nil || r.outcome != "" {
		c.endUnchecked(r, err)
		return
	}

	d, err := c.read(f, req)
	defer func() { c.memory.release(d.buffer) }()
	if later, ok := errors.AsType[crowded](err); ok {
		c.postpone(r, time.Duration(later))
		return
	}
	check, err := c.compare(f, req, d, err)
	if check == nil {
		c.endUnchecked(r, err)
		return
	}
	check.Record.Took = check.Record.At.Sub(started)
	r.outcome, r.err = check.Record.Outcome, err

	c.addFollowUps(check, &req, d, err)
	if routine := notePoll(check, req, d); routine {
		c.endUnchecked(r, err)
	} else if fanOut, committed := c.commitCheck(r, req, check); committed {
		c.startFollowUps(check, fanOut, &d)
	}
}

// feedToCheck reads a feed, and sets the request's Force if the feed's first check must count as a change.
func (c *Cloud) feedToCheck(url string, req *request) (Feed, error) {
	f, err := c.feed(c.life, url)
	if err != nil || req.pinged() || req.Force || len(f.Digest) > 0 || !f.Wanted {
		return f, err
	}
	// A stored ping would find nothing new after this check, which must therefore tell of its change.
	look, err := c.store.LastTask(c.life, TaskRecheck, url, url+" ~")
	req.Force = look != nil
	return f, c.orStoreFailed(err)
}

// foregone returns the outcome of a check that need not be made, or else nothing.
func (c *Cloud) foregone(f Feed, req request) Outcome {
	switch {
	case c.isTrack(f.URL):
		return Unchanged // only matches change it
	case len(f.Digest) > 0 && !req.pinged() && !req.fill && !req.recheck && req.poll == nil:
		return Baseline // another check has just taken it
	}
	return ""
}

// cares reports whether a feed is worth reading whole, and a second look.
func (c *Cloud) cares(f Feed, req request) bool {
	return f.Wanted || f.Listed || c.cfg.ListAll || req.baseline || req.fill || req.supply != nil
}

// compare makes a check of a download, or of the failure to get one. That of a feed that could not be read comes with
// an Unreadable error. There is none if the cloud itself could not go on.
func (c *Cloud) compare(f Feed, req request, d download, err error) (*Check, error) {
	if c.life.Err() != nil {
		return nil, errStopping
	}
	check := &Check{Feed: f, Record: Record{Kind: req.recordKind(), Version: f.Version}}
	if err == nil {
		err = c.judge(check, req, d)
	}
	if check.Record.At = c.Now(); err == nil {
		return check, nil
	} else if AsError(err).Code == Busy {
		return nil, err
	}
	failure := AsFailure(err)
	if failure.Cause == CauseInternal {
		c.log.Error("fetch failed", "feed", loggable(f.URL), "err", err)
	}
	check.Record.fail(NotRead, failure)
	return check, &Error{Code: Unreadable, Message: failure.Detail, Err: failure}
}

// addFollowUps adds to a check all that is to be committed with it, and advances its request to the next look.
func (c *Cloud) addFollowUps(check *Check, req *request, d download, unreadable error) {
	f, record := check.Feed, &check.Record
	if req.pinged() && (c.cares(f, *req) && !c.Owns(f.URL) || record.Cause == CauseInternal) {
		record.Next = req.nextLook(*record, d, unreadable)
	}
	noteLateBaseline(check, *req)
	noteAnnouncement(check, *req)
	c.noteListing(check, *req)
	c.noteRelays(check)
	if req.supply != nil && unreadable == nil {
		req.supply.amend(check)
	}
}

// commitCheck ends a round by saving its check, with the look that is to follow. If that fails, the round says why.
func (c *Cloud) commitCheck(r *round, req request, check *Check) (fanOut *FanOut, committed bool) {
	url := check.Feed.URL
	err := c.end(r, func(ownsLook bool) (err error) {
		if ownsLook {
			c.noteLook(check, req)
		}
		fanOut, err = c.store.RecordCheck(c.life, check)
		if committed = err == nil; !errors.Is(err, ErrOvertaken) || req.supply != nil {
			return err
		}
		// Another node has told of a change, but perhaps of an earlier one.
		again := r.request
		again.Force = false
		return c.storeLook(ownsLook, url, again, 0)
	})
	switch {
	case errors.Is(err, ErrOvertaken):
		r.outcome, r.err = "", err // whoever supplied it tries again
	case err != nil:
		r.outcome, r.err = "", c.storeFailed(err)
	case !committed:
		r.outcome, r.err = Deferred, nil
		c.looks.wake()
	}
	return fanOut, committed
}

// startFollowUps sets going what a check has committed. A fan-out takes over the download's buffer if it needs that.
func (c *Cloud) startFollowUps(check *Check, fanOut *FanOut, d *download) {
	changed := check.Record.Outcome == Changed
	if changed {
		c.counters.changes.Add(1)
		c.tail.appended()
	}
	if changed && check.Record.Kind == RecordRecheck {
		c.log.Info("second look", "feed", loggable(check.Feed.URL), "outcome", Changed)
	}
	if check.Weblog != nil {
		c.listings.wake()
	}
	if len(check.Relays) > 0 {
		c.relays.wake()
	}
	switch {
	case fanOut != nil && check.Body != nil:
		c.startFanOut(*fanOut, c.share(fanOut.FeedID, check, d.buffer))
		d.buffer = nil
	case fanOut != nil:
		c.startFanOut(*fanOut, nil)
	case changed && check.Feed.Wanted:
		c.settler.hurry() // it waits for the last fan-out to be settled
	}
}

func (r *request) recordKind() RecordKind {
	switch {
	case r.supply != nil:
		return r.supply.kind
	case r.onlyPolls():
		return RecordPoll
	case !r.pinged():
		return RecordFetch
	case r.Look > 0:
		return RecordRecheck
	}
	return RecordPing
}

// endUnchecked ends a round that has nothing to record. Unless that is for a fault, its ping needs no other look.
func (c *Cloud) endUnchecked(r *round, err error) {
	r.err = c.end(r, func(ownsLook bool) error {
		if err == nil && ownsLook {
			return c.orStoreFailed(c.store.DropTask(c.life, TaskRecheck, c.lookKey(r.flight.url)))
		}
		return err
	})
}
