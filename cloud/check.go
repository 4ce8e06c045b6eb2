package cloud

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"time"

	"rsscloud/discovery"
	"rsscloud/discovery/feed"
)

// smallFetch is all that is read of a feed that is neither wanted nor listed.
const smallFetch = 256 << 10

// secondLooks are the pauses after checks that may have been too early: at about 5 s, 30 s, 2 min and 10 min.
var secondLooks = [...]time.Duration{5 * time.Second, 25 * time.Second, 90 * time.Second, 8 * time.Minute}

// maxCacheWait bounds the wait for a cached copy to expire, and any other that a stranger's header asks for.
const maxCacheWait = 24 * time.Hour

// runCheck fetches a feed, compares it with the last version, commits what it found and starts the fan-out.
func (c *Cloud) runCheck(r *round) {
	req, url, started := r.request, r.flight.url, c.Now()
	f, err := c.feed(c.life, url)
	if err != nil {
		c.endUnchecked(r, err)
		return
	}
	if c.isTrack(url) {
		r.outcome = Unchanged // only matches change it
		c.endUnchecked(r, nil)
		return
	}
	if !req.pinged() && !req.fill && !req.recheck && req.poll == nil && len(f.Digest) > 0 {
		r.outcome = Baseline // another check has just taken it
		c.endUnchecked(r, nil)
		return
	}
	if !req.pinged() && len(f.Digest) == 0 && f.Wanted && !req.Force {
		// A stored ping would find nothing new after this check, which must therefore tell of its change.
		look, err := c.store.LastTask(c.life, TaskLook, url, url+" ~")
		if err != nil {
			c.endUnchecked(r, c.storeFailed(err))
			return
		}
		req.Force = look != nil
	}
	cared := f.Wanted || f.Listed || c.cfg.ListAll || req.baseline || req.fill
	limit := c.cfg.MaxFeed
	if !cared {
		limit = smallFetch
	}
	d, err := c.read(f, req, limit)
	defer func() { c.memory.release(d.buffer) }()
	if later, ok := errors.AsType[crowded](err); ok {
		c.postpone(r, time.Duration(later))
		return
	}
	if c.life.Err() != nil {
		c.endUnchecked(r, errStopping)
		return
	}

	check := &Check{Feed: f, Record: Record{Kind: req.recordKind(), Version: f.Version}}
	if err == nil && d.Status == StatusNotModified {
		check.Record.Outcome = Unchanged
	} else if err == nil {
		err = c.judge(check, req, d)
	}
	if err != nil {
		if AsError(err).Code == Busy {
			c.endUnchecked(r, err)
			return
		}
		r.err = c.noteUnreadable(check, err)
		if req.baseline && !req.queued {
			check.Put = append(check.Put, lateBaseline{Failures: 1}.task(url, c.Now()))
		}
	}
	check.Record.At = c.Now()
	check.Record.Took = check.Record.At.Sub(started)
	if req.pinged() && (cared && !c.Owns(url) || check.Record.Cause == CauseInternal) {
		check.Record.Next = req.nextLook(check.Record, d, err)
	}
	c.noteListing(check, req)
	c.noteRelays(check)
	if s := req.supply; s != nil && s.amend != nil && err == nil {
		s.amend(check)
	}

	if notePoll(check, req, d) {
		r.outcome = check.Record.Outcome
		c.endUnchecked(r, r.err)
		return
	}
	if req.pinged() && len(f.Digest) > 0 && !req.Force {
		check.Announces = req.Pinged.Add(-AnnounceGrace)
	} else if req.supply != nil && check.Record.Outcome == Changed {
		check.Announces = started.Add(-AnnounceGrace)
	}

	var fanOut *FanOut
	var overtaken bool
	err = c.end(r, func(ownsLook bool) (err error) {
		if ownsLook && check.Record.Next.IsZero() {
			check.DropLook = c.lookKey(url)
		} else if ownsLook {
			check.Put = append(check.Put, c.lookTask(url, req, check.Record.Next))
		}
		fanOut, err = c.store.RecordCheck(c.life, check)
		if overtaken = errors.Is(err, ErrOvertaken) && req.supply == nil; overtaken {
			// Another node has told of a change, but perhaps of an earlier one.
			again := r.request
			again.Force = false
			return c.storeLook(ownsLook, url, again, 0)
		}
		return err
	})
	if req.supply != nil && errors.Is(err, ErrOvertaken) {
		r.err = err
		return
	}
	if err != nil {
		r.err = c.storeFailed(err)
		return
	}
	if overtaken {
		r.outcome, r.err = Deferred, nil
		c.looks.wake()
		return
	}
	if r.outcome = check.Record.Outcome; r.outcome == Changed {
		c.counters.changes.Add(1)
		c.tail.appended()
	}
	if check.Weblog != nil {
		c.listings.wake()
	}
	if len(check.Relays) > 0 {
		c.relays.wake()
	}
	if check.Record.Kind == RecordLook && r.outcome == Changed {
		c.log.Info("second look", "feed", loggable(url), "outcome", r.outcome)
	}
	switch {
	case fanOut != nil && check.Body != nil:
		c.startFanOut(*fanOut, c.share(fanOut.FeedID, check, d.buffer))
		d.buffer = nil
	case fanOut != nil:
		c.startFanOut(*fanOut, nil)
	case r.outcome == Changed && f.Wanted:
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
		return RecordLook
	}
	return RecordPing
}

// endUnchecked ends a round that has nothing to record.
func (c *Cloud) endUnchecked(r *round, err error) {
	r.err = c.end(r, func(bool) error { return err })
}

// postpone ends a round by storing its ping for later.
func (c *Cloud) postpone(r *round, by time.Duration) {
	r.outcome, r.later = Deferred, by
	err := c.end(r, func(ownsLook bool) error { return c.storeLook(ownsLook, r.flight.url, r.request, by) })
	if err != nil {
		r.outcome, r.err = "", c.storeFailed(err)
	}
}

func (c *Cloud) storeLook(ownsLook bool, url string, req request, after time.Duration) error {
	if !ownsLook {
		return nil
	}
	return c.store.PutTask(c.life, c.lookTask(url, req, c.Now().Add(after)))
}

func (c *Cloud) noteUnreadable(check *Check, err error) error {
	failure := AsFailure(err)
	if failure.Cause == CauseInternal {
		c.log.Error("fetch failed", "feed", loggable(check.Feed.URL), "err", err)
	}
	check.Record.fail(NotRead, failure)
	return &Error{Code: Unreadable, Message: failure.Detail, Err: failure}
}

// judge compares a download with the feed's last version, and fills in the check.
func (c *Cloud) judge(check *Check, req request, d download) error {
	f, record, body := check.Feed, &check.Record, d.buffer.bytes
	doc := feed.Scan(body, d.ContentType)
	if doc.Kind == feed.None && req.Search {
		forwarded, err := c.forward(f.URL, req, d)
		if err != nil || forwarded && !f.Wanted {
			record.Outcome = Forwarded
			return err
		}
	}
	if req.poll != nil {
		req.poll.ttl = doc.Interval()
	}
	known := len(f.Digest) > 0
	switch {
	case doc.Kind == feed.None && f.Kind != feed.None && len(body) == 0:
		return Failf(CauseRejected, "its answer was empty")
	case doc.Kind == feed.None && f.Kind != feed.None:
		return Failf(CauseRejected, "it was a feed, but its answer is none")
	case !known && !req.pinged() && !req.Force && req.supply == nil:
		record.Outcome = Baseline
	case !known || req.Force:
		record.Outcome = Changed
	case bytes.Equal(doc.Digest[:], f.Digest):
		record.Outcome, record.Detail = Unchanged, "nothing differs, apart from any comments and the feed's own timestamps"
	case d.Age > 0 && d.asOf.Before(f.AsOf) && !f.AsOf.After(c.Now()):
		// Caches differ in age, and going back to an older copy is no change.
		record.Outcome, record.Detail = Unchanged, "a cache served a copy older than the last one"
		if req.fill {
			return Failf(CauseRejected, "%s", record.Detail)
		}
		return nil
	default:
		record.Outcome = Changed
	}

	pushes := reconcile(f, doc, req.supply)
	f = pushes.judge(check)
	now, snapshot := c.Now(), check.Feed.Snapshot
	if record.Outcome != Unchanged {
		snapshot = Snapshot{Kind: doc.Kind, AsOf: d.asOf}
		if !d.cut {
			snapshot.Digest, snapshot.EntryDigests = slices.Clone(doc.Digest[:]), entryDigests(doc.Entries)
		}
	}
	aliases := aliasesOf(f.URL, d, doc)
	snapshot.AliasSum = 0
	for _, a := range aliases {
		snapshot.AliasSum += int64(a)
	}
	if snapshot.AliasSum != f.AliasSum {
		check.Aliases = aliases
	}
	check.Snapshot, check.Title = &snapshot, clip(doc.Title, maxName)
	pushes.remember(check, doc)
	c.noteUpstreams(check, d, doc)
	if record.Outcome == Changed {
		record.Version++
		if c.keepsEntries(f, req, now) && !d.cut {
			check.Entries = packNewEntries(doc, f.EntryDigests)
		}
	}
	if !d.cut && (req.fill || record.Outcome == Changed && f.BodyUntil.After(now)) {
		check.Body = &Body{Bytes: body, ContentType: d.ContentType, Kind: doc.Kind, Version: record.Version, At: now}
	}
	return nil
}

// aliasesOf returns the keys of the pings that should reach a feed: those for its twins, for where it redirects to,
// for its self link, and for its site.
func aliasesOf(url string, d download, doc feed.Document) []Alias {
	aliases := append(make([]Alias, 0, 5), feedAlias(url), siteAlias(rootOf(url)))
	for _, other := range [...]string{d.URL, cmp.Or(discovery.HeaderLink(d.Links, "self"), doc.Self)} {
		if other == url {
			continue
		}
		if other = resolve(d.URL, other); other != "" {
			aliases = append(aliases, feedAlias(other))
		}
	}
	if site := resolve(d.URL, doc.Site); site != "" {
		aliases = append(aliases, siteAlias(site))
	}
	slices.Sort(aliases)
	return slices.Compact(aliases)
}

// nextLook advances a ping's request past a check, and says when to look again: zero if the matter is settled.
func (r *request) nextLook(record Record, d download, failure error) time.Time {
	now := record.At
	if failure == nil {
		r.Force = false
		if fresh := d.Age == 0 || !d.asOf.Before(r.Pinged); record.Outcome == Forwarded || record.Outcome == Changed && fresh {
			return time.Time{}
		}
		if left := d.MaxAge - d.Age; r.Expires.IsZero() && left > 0 {
			r.Expires = now.Add(min(left, maxCacheWait) + time.Second)
		}
	}
	var next time.Time
	switch record.Cause {
	case CauseInternal:
		return now.Add(secondLooks[1]) // our own fault uses up no look
	case CauseTooLarge:
		r.Look = max(r.Look, len(secondLooks)-1) // too costly to repeat soon
	}
	if r.Look < len(secondLooks) {
		pause := secondLooks[r.Look]
		if failure != nil {
			pause = max(pause, min(AsFailure(failure).RetryAfter, maxCacheWait))
		}
		next = now.Add(pause)
	}
	if r.Look > 0 && r.Expires.After(now) && (next.IsZero() || r.Expires.Before(next)) {
		return r.Expires // a look beside the usual ones
	}
	r.Look++
	return next
}
