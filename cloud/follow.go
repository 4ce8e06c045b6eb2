package cloud

import (
	"context"
	"slices"
	"time"

	"rsscloud/track"
)

const (
	// MaxBatch is the most events that one read returns.
	MaxBatch = 1000
	// scanSpan is the events that one scan of the store looks at, which takes a few milliseconds.
	scanSpan = 20_000
	// latestSpan is how many events Latest looks back over.
	latestSpan = 1_000_000
)

// A Query says what to follow, and from where. With neither Since nor SinceTime, that is from now on.
type Query struct {
	Caller   Caller
	Firehose bool     // all listed feeds, in place of URLs and List
	URLs     []string // as spelled
	List     string
	Track    *track.Query // also the changes of listed feeds that have an entry which it matches
	Hub      *Hub         // if set, only its topics may be followed
	Entries  bool         // have the new entries stored, for Cloud.Entries

	Since     *int64 // a cursor: the ID of the last event seen, or a Batch's Cursor
	SinceTime time.Time

	// Wake, if set, is called when there is more to Read after a Batch without More. It must neither block nor call
	// the cloud. It is for those who can't spare a goroutine to wait in Next.
	Wake func()
}

// A Batch is the next events for a follower, oldest first.
type Batch struct {
	Events []Event
	Cursor int64 // from which a new follower would go on where this batch ends
	// Missed says that events before these may be lost: the cursor was past retention, or is not from this log.
	Missed bool
	More   bool // the follower is not yet at the end of the log
}

// A Follower reads the event log through a filter, at its own pace, and never skips an event without saying so.
// Its methods are for one goroutine at a time.
type Follower struct {
	cloud   *Cloud
	caller  Caller
	hub     *Hub
	entries bool
	wake    func()
	woken   signal
	track   *track.Query
	joined  int64 // the end of the log when it came

	// The rest is under tail.mu.
	firehose   bool
	own, list  *selection
	listPlace  int // in list.followers
	cursor     int64
	waiting    bool // it has read all that concerns it, so its cursor is in effect the tail's head
	missed     bool
	sieve      []byte // of its feeds, while it catches up
	terminated error
}

// Follow starts following the log. The feeds that it names are wanted from now on, and for Config.Retention after
// the follower is closed, which it must be. It waits a few seconds for the baselines of new feeds.
func (c *Cloud) Follow(ctx context.Context, q Query) (*Follower, error) {
	f := &Follower{cloud: c, caller: q.Caller, hub: q.Hub, entries: q.Entries, wake: q.Wake, firehose: q.Firehose, track: q.Track}
	f.own = &selection{followers: []*Follower{f}, payer: q.Caller}
	if f.wake == nil {
		f.woken = newSignal()
		f.wake = f.woken.wake
	}
	if err := f.start(ctx, q); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Follower) start(ctx context.Context, q Query) error {
	c := f.cloud
	if f.track != nil {
		c.tracking.streams.add(f)
	}
	if err := f.join(ctx, q); err != nil {
		return c.storeFailed(err)
	}
	if err := c.keepFirehoseEntries(ctx, q.Firehose && q.Entries || f.track != nil); err != nil || q.Firehose {
		return err
	}
	if q.Hub != nil && q.List != "" {
		return Errorf(Invalid, "a branded hub has no lists; name feeds with url")
	}
	if err := q.Hub.Admits(q.URLs...); err != nil {
		return err
	}
	feeds, err := c.admitAll(q.URLs)
	if err == nil && q.List != "" {
		err = f.followList(ctx, q.List)
	}
	if err == nil {
		err = firstRefusal(feeds)
	}
	if err == nil {
		err = f.edit(ctx, feeds, nil)
	}
	if err == nil {
		err = firstRefusal(feeds)
	}
	return err
}

// join sets the cursor. That comes before naming, so that a change during a baseline is not lost.
func (f *Follower) join(ctx context.Context, q Query) error {
	c, t := f.cloud, f.cloud.tail
	t.present.Add(1)
	if !q.SinceTime.IsZero() {
		cursor, err := c.cursorAt(ctx, q.SinceTime)
		if err != nil {
			return err
		}
		q.Since = &cursor
	}
	t.reading.Lock()
	defer t.reading.Unlock()
	if err := c.advanceTail(ctx); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.followers[f], f.cursor, f.joined = struct{}{}, t.head, t.head
	if f.firehose {
		t.firehose[f] = struct{}{}
	}
	if q.Since != nil {
		f.cursor, f.missed = min(*q.Since, t.head), *q.Since > t.head
	}
	return nil
}

func (c *Cloud) cursorAt(ctx context.Context, at time.Time) (int64, error) {
	cursor, err := c.store.CursorAt(ctx, at)
	if err != nil || at.After(c.Now().Add(-c.cfg.Retention)) {
		return cursor, err
	}
	horizon, _, err := c.store.LogBounds(ctx)
	if cursor <= horizon {
		cursor = 0 // whatever was trimmed may have been wanted
	}
	return cursor, err
}

// Close ends the following.
func (f *Follower) Close() {
	t := f.cloud.tail
	if t.present.Add(-1); f.track != nil {
		f.cloud.tracking.streams.remove(f)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.followers, f)
	delete(t.firehose, f)
	t.clear(f.own)
	if list := f.list; list != nil {
		last := len(list.followers) - 1
		list.followers[f.listPlace], list.followers[last].listPlace = list.followers[last], f.listPlace
		list.followers = slices.Delete(list.followers, last, last+1)
		list.release()
	}
}

// rouse has a waiting follower read on from the tail's head. The caller holds tail.mu.
func (f *Follower) rouse(head int64) {
	if f.waiting {
		f.waiting, f.cursor = false, head
		f.wake()
	}
}

// Next waits for a batch that has events or is Missed. It is for a follower without a Wake.
func (f *Follower) Next(ctx context.Context) (Batch, error) {
	for {
		b, err := f.Read(ctx)
		if err != nil || len(b.Events) > 0 || b.Missed {
			return b, err
		}
		if !b.More {
			select {
			case <-f.woken:
			case <-ctx.Done():
				return b, ctx.Err()
			case <-f.cloud.claiming.Done():
				return b, errStopping
			}
		}
	}
}

// Read returns the next batch, which may be empty, without waiting for a change. It fails if the list is deleted.
func (f *Follower) Read(ctx context.Context) (Batch, error) {
	b, err := f.read(ctx)
	if err != nil || f.track == nil || len(b.Events) == 0 {
		return b, err
	}
	return f.sift(ctx, b)
}

func (f *Follower) read(ctx context.Context) (Batch, error) {
	t := f.cloud.tail
	t.mu.Lock()
	defer t.mu.Unlock()
	var events []Event
	switch {
	case f.terminated != nil:
		return Batch{}, f.terminated
	case f.waiting:
		f.cursor = t.head
	case f.cursor >= t.floor:
		for _, e := range t.after(f.cursor) {
			if f.cursor = e.ID; f.wants(&e) {
				if events = append(events, e); len(events) == MaxBatch {
					break
				}
			}
		}
	default:
		s := f.scanOf(f.cursor, t.floor)
		t.mu.Unlock()
		found, lost, err := f.cloud.scan(ctx, &s)
		t.mu.Lock()
		if err != nil {
			return Batch{}, err
		}
		if len(found) == s.Limit {
			s.Through = found[s.Limit-1].ID
		}
		events, f.missed, f.cursor = f.filter(found), f.missed || lost, s.Through
	}
	b := Batch{Events: events, Cursor: f.cursor, Missed: f.missed, More: f.cursor < t.head || f.terminated != nil}
	if f.missed, f.waiting = false, !b.More; f.waiting {
		f.sieve = nil
	}
	return b, nil
}

// Latest returns up to n of the last events before the follower's cursor, and does not move it.
func (f *Follower) Latest(ctx context.Context, n int) (Batch, error) {
	if f.track != nil {
		return f.latestMatches(ctx, n)
	}
	return f.latest(ctx, n)
}

func (f *Follower) latest(ctx context.Context, n int) (Batch, error) {
	t := f.cloud.tail
	t.mu.Lock()
	b := Batch{Cursor: f.cursor}
	t.mu.Unlock()
	for through, left := b.Cursor, latestSpan; through > 0 && left > 0 && len(b.Events) < n; {
		t.mu.Lock()
		s := f.scanOf(0, through)
		t.mu.Unlock()
		s.Backward, s.Limit = true, n
		found, _, err := f.cloud.scan(ctx, &s)
		if err != nil {
			return Batch{}, err
		}
		if len(found) == n {
			s.After = found[n-1].ID - 1
		}
		through, left = s.After, left-int(min(through-s.After, scanSpan))
		t.mu.Lock()
		b.Events = append(b.Events, f.filter(found)...)
		t.mu.Unlock()
	}
	b.Events = b.Events[:min(n, len(b.Events))]
	slices.Reverse(b.Events)
	return b, nil
}

// wants is the filter. It sets the event's Spelled. The caller holds tail.mu, as for filter and scanOf.
func (f *Follower) wants(e *Event) bool {
	if !f.hub.Covers(e.URL) {
		return false
	}
	if f.firehose {
		return e.public(f.cloud.cfg.ListAll)
	}
	in := f.own.feeds[e.FeedID]
	if in == nil && f.list != nil {
		in = f.list.feeds[e.FeedID]
	}
	if e.Tracked = in == nil && f.track != nil; e.Tracked {
		return e.public(f.cloud.cfg.ListAll)
	}
	if in == nil || e.Repeat {
		return false
	}
	e.Spelled = in.spelled
	return true
}

func (f *Follower) filter(events []Event) []Event {
	kept := events[:0]
	for _, e := range events {
		if f.wants(&e) {
			kept = append(kept, e)
		}
	}
	return kept
}

func (f *Follower) scanOf(after, through int64) Scan {
	s := Scan{After: after, Through: through, Limit: MaxBatch}
	if f.firehose || f.track != nil {
		s.ListedOnly = !f.cloud.cfg.ListAll && len(f.own.feeds) == 0 && f.list == nil
		return s
	}
	if f.sieve == nil {
		f.sieve = sieveOf(f.own, f.list)
	}
	s.FeedMask = f.sieve
	return s
}

// Edit drops feeds from those that the follower named, and adds others, from its cursor on. The first that is added
// ends a firehose. After an error nothing has changed; the refusals are of feeds that were left out.
func (f *Follower) Edit(ctx context.Context, add, drop []string) ([]Refusal, error) {
	c, t := f.cloud, f.cloud.tail
	if err := f.hub.Admits(add...); err != nil {
		return nil, err
	}
	added, dropped, err := c.admitEdit(ctx, add, drop)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	if f.waiting {
		f.rouse(t.head) // which holds the cursor still while the new feeds get their baselines
	}
	t.mu.Unlock()
	if err = f.edit(ctx, added, dropped); err == nil && len(added) > 0 {
		t.mu.Lock()
		defer t.mu.Unlock()
		f.firehose = false
		delete(t.firehose, f)
	}
	return refusals(added), err
}

func (f *Follower) edit(ctx context.Context, feeds, dropped []FollowedFeed) error {
	c, t := f.cloud, f.cloud.tail
	if err := c.store.LookUp(ctx, feeds); err != nil {
		return c.storeFailed(err)
	}
	t.mu.Lock()
	more, _ := f.own.growth(feeds, dropped)
	total := len(f.own.feeds) + more
	t.mu.Unlock()
	if total > MaxURLs {
		return Errorf(Invalid, "a stream may name %d feeds, and this would name %d; put them in a list", MaxURLs, total)
	}
	return c.choose(ctx, f.caller, f.own, feeds, dropped, f.entries)
}
