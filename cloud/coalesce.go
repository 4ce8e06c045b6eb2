package cloud

import (
	"cmp"
	"context"
	"net/netip"
	"sync"
	"time"
)

// A request is the reasons for a check. It is the data of a TaskRecheck.
type request struct {
	Pinged time.Time `json:"pinged,omitzero"` // when the last ping came; zero if none did
	// From is where it came from, and Upstream says that one came through the feed's uplink.
	From     netip.Addr `json:"from,omitzero"`
	Upstream bool       `json:"upstream,omitempty"`
	// Look counts the checks since then that did not settle the matter, and Expires is when the first copy that
	// they saw leaves its cache.
	Look    int       `json:"look,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
	// Force says that the ping came while the baseline was being taken, which may or may not hold its change.
	Force  bool    `json:"force,omitempty"`
	Weblog *Weblog `json:"weblog,omitempty"`
	Search bool    `json:"search,omitempty"` // if the URL is a page, ping the feeds that it advertises

	baseline bool       // a new subscriber needs something to compare with
	queued   bool       // and a TaskBaseline waits for the result
	fill     bool       // someone needs the body
	recheck  bool       // it may have changed with no ping
	poll     *pollCheck // its poll is due

	supply *supply // in place of a fetch; such a request has a round to itself
}

func (r *request) pinged() bool { return !r.Pinged.IsZero() }

func (r *request) merge(other request) {
	if other.Pinged.After(r.Pinged) {
		r.Pinged, r.Look, r.Expires = other.Pinged, other.Look, other.Expires
	}
	r.Weblog = cmp.Or(other.Weblog, r.Weblog)
	r.From, r.Upstream = cmp.Or(other.From, r.From), r.Upstream || other.Upstream
	r.Force = r.Force || other.Force
	r.Search = r.Search || other.Search
	r.baseline = r.baseline || other.baseline
	r.fill = r.fill || other.fill
	r.poll = cmp.Or(r.poll, other.poll)
	r.recheck = r.recheck || other.recheck
}

// checks coalesces requests: a feed has one check running, and at most one more waiting.
type checks struct {
	mu      sync.Mutex
	flights map[string]*flight
	count   int64
}

// A flight is the checks of one feed.
type flight struct {
	url           string
	running, next *round   // under checks.mu
	supplied      []*round // likewise; they take turns with next
	// writing is held while the feed's TaskRecheck is written, and guards its rounds' stored, kept and ended.
	writing sync.Mutex
}

// A round is one check, with everyone who waits for it.
type round struct {
	flight  *flight
	request request // under checks.mu until the round runs
	stored  bool    // the feed's TaskRecheck is claimed for it
	kept    bool    // and was written for it, not left by an older ping
	ended   bool

	done    chan struct{} // closed once the following are set
	outcome Outcome
	later   time.Duration // with Deferred
	err     error
}

// check returns the round that will serve req. But for a baseline, that is one that starts after this call.
func (c *Cloud) check(url string, req request) *round {
	c.checks.mu.Lock()
	defer c.checks.mu.Unlock()
	f := c.checks.flights[url]
	switch {
	case f == nil:
		f = &flight{url: url}
		f.running = &round{flight: f, request: req, done: make(chan struct{})}
		if first := f.running; c.spawn(func() { c.fly(first) }) {
			c.checks.flights[url] = f
			c.checks.count++
		} else {
			first.err, first.ended = errStopping, true
			close(first.done)
		}
		return f.running
	case req.supply != nil:
		r := &round{flight: f, request: req, done: make(chan struct{})}
		f.supplied = append(f.supplied, r)
		return r
	case req.baseline && f.running.request.supply == nil:
		return f.running
	case f.next == nil:
		f.next = &round{flight: f, done: make(chan struct{})}
	}
	req.Force = req.Force || req.pinged() && f.running.request.baseline && !f.running.request.Force
	f.next.request.merge(req)
	return f.next
}

func (c *Cloud) fly(r *round) {
	for f := r.flight; r != nil; {
		c.runCheck(r)
		ended := r
		c.checks.mu.Lock()
		if len(f.supplied) > 0 && (f.next == nil || ended.request.supply == nil) {
			r, f.supplied = f.supplied[0], f.supplied[1:]
		} else {
			r, f.next = f.next, nil
		}
		if f.running = r; r == nil {
			delete(c.checks.flights, f.url)
		}
		c.checks.mu.Unlock()
		close(ended.done)
	}
}

// end runs the write that ends a round. The write is told whether the feed's TaskRecheck is its own to replace or drop:
// it is not while a later ping relies on it.
func (c *Cloud) end(r *round, write func(ownsLook bool) error) error {
	f := r.flight
	f.writing.Lock()
	defer f.writing.Unlock()
	c.checks.mu.Lock()
	next := f.next
	if next != nil && next.request.pinged() {
		// The next round has the last word on second looks, and may itself be the last look of an older ping.
		next.request.merge(request{Pinged: r.request.Pinged, Upstream: r.request.Upstream})
	}
	c.checks.mu.Unlock()
	ownsLook := r.request.pinged() && (next == nil || !next.stored)
	err := write(ownsLook)
	if err != nil && ownsLook && r.stored {
		// The ping was acknowledged, so it must be tried again once the store is back.
		t := c.lookTask(f.url, r.request, c.Now().Add(secondLooks[0]))
		c.spawn(func() { c.putBack(t, t.Due) })
	}
	r.ended = true
	return err
}

// keep makes sure that the round's ping survives a crash. It reports false if the round has ended instead.
func (c *Cloud) keep(ctx context.Context, r *round) (bool, error) {
	f := r.flight
	f.writing.Lock()
	defer f.writing.Unlock()
	if r.ended || r.kept {
		return !r.ended, nil
	}
	c.checks.mu.Lock()
	req := r.request
	req.merge(f.running.request)
	if f.next != nil {
		req.merge(f.next.request)
	}
	c.checks.mu.Unlock()
	t := c.lookTask(f.url, req, c.Now())
	t.Claimed = true
	if err := c.store.PutTask(ctx, t); err != nil {
		return false, c.storeFailed(err)
	}
	r.stored, r.kept = true, true
	return true, nil
}

func (s *checks) idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.flights) == 0
}

func (s *checks) started() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.count
}
