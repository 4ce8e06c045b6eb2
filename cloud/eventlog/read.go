package eventlog

import (
	"context"
	"slices"

	"rsscloud/cloud"
)

// latestSpan is how many events Latest looks back over.
const latestSpan = 1_000_000

// A Batch is the next events for a follower, oldest first.
type Batch struct {
	Events []cloud.Event
	Cursor int64 // from here a new follower would go on where this batch ends
	// Missed says that events before these may be lost, because the cursor was past retention or is not from this log.
	Missed bool
	More   bool // the follower is not yet at the end of the log
}

// Next waits for a batch that has events or is Missed. It is for a follower without a Wake.
func (f *Follower) Next(ctx context.Context) (Batch, error) {
	for {
		b, err := f.Read(ctx)
		if err != nil || len(b.Events) > 0 || b.Missed {
			return b, err
		}
		if b.More {
			continue
		}
		select {
		case <-f.woken:
		case <-ctx.Done():
			return b, ctx.Err()
		case <-f.log.runner.ClaimContext().Done():
			return b, cloud.ErrStopping
		}
	}
}

// Read returns the next batch, which may be empty, without waiting for a change. It fails if the follower's list has been
// deleted, or its caller blocked.
func (f *Follower) Read(ctx context.Context) (Batch, error) {
	b, err := f.read(ctx)
	if err != nil || f.track == nil || len(b.Events) == 0 {
		return b, err
	}
	return f.filterByQuery(ctx, b)
}

func (f *Follower) read(ctx context.Context) (Batch, error) {
	t := f.log.tail
	t.mu.Lock()
	defer t.mu.Unlock()
	var events []cloud.Event
	switch {
	case f.ended != nil:
		return Batch{}, f.ended
	case f.waiting:
		f.cursor = t.head
	case f.cursor >= t.floor:
		events = f.readRecent()
	default:
		var err error
		events, err = f.readStored(ctx)
		if err != nil {
			return Batch{}, err
		}
	}
	b := Batch{Events: events, Cursor: f.cursor, Missed: f.missed, More: f.cursor < t.head || f.ended != nil}
	f.missed = false
	f.waiting = !b.More
	if f.waiting {
		f.feedMask = nil
	}
	return b, nil
}

// readRecent reads on in the events that are in memory. The caller holds tail.mu.
func (f *Follower) readRecent() (events []cloud.Event) {
	for _, e := range f.log.tail.after(f.cursor) {
		f.cursor = e.ID
		if f.wants(&e) {
			events = append(events, e)
		}
		if len(events) == MaxBatch {
			break
		}
	}
	return events
}

// readStored reads on in the store. The caller holds tail.mu, which is released while the store is read.
func (f *Follower) readStored(ctx context.Context) ([]cloud.Event, error) {
	t := f.log.tail
	s := f.scanOf(f.cursor, t.floor)
	t.mu.Unlock()
	found, lost, err := f.log.scan(ctx, &s)
	t.mu.Lock()
	if err != nil {
		return nil, err
	}
	f.cursor = s.Through
	if len(found) == s.Limit {
		f.cursor = found[s.Limit-1].ID
	}
	f.missed = f.missed || lost
	return f.filter(found), nil
}

// Latest returns up to n of the last events before the follower's cursor, and does not move the cursor.
func (f *Follower) Latest(ctx context.Context, n int) (Batch, error) {
	if f.track != nil {
		return f.latestMatches(ctx, n)
	}
	return f.latest(ctx, n)
}

func (f *Follower) latest(ctx context.Context, n int) (Batch, error) {
	t := f.log.tail
	t.mu.Lock()
	b := Batch{Cursor: f.cursor}
	t.mu.Unlock()
	through, spanLeft := b.Cursor, latestSpan
	for through > 0 && spanLeft > 0 && len(b.Events) < n {
		t.mu.Lock()
		s := f.scanOf(0, through)
		t.mu.Unlock()
		s.Backward, s.Limit = true, n
		found, _, err := f.log.scan(ctx, &s)
		if err != nil {
			return Batch{}, err
		}
		if len(found) == n {
			s.After = found[n-1].ID - 1
		}
		spanLeft -= int(min(through-s.After, scanSpan))
		through = s.After
		t.mu.Lock()
		b.Events = append(b.Events, f.filter(found)...)
		t.mu.Unlock()
	}
	b.Events = b.Events[:min(n, len(b.Events))]
	slices.Reverse(b.Events)
	return b, nil
}

// wants is the follower's filter. It sets the event's Spelled, Tracked and OnlyNew. The caller holds tail.mu, as it does
// for followsFeedOf, filter and scanOf.
func (f *Follower) wants(e *cloud.Event) bool {
	if !f.followsFeedOf(e) {
		return false
	}
	if !f.entries && !e.Tracked {
		return !e.Continues
	}
	e.OnlyNew = f.onlyNew
	return e.News.MayHaveEntries(f.onlyNew)
}

func (f *Follower) followsFeedOf(e *cloud.Event) bool {
	if !f.hub.Covers(e.URL) {
		return false
	}
	if f.firehose {
		return e.InFirehose(f.log.listAll)
	}
	m := f.own.feeds[e.FeedID]
	if m == nil && f.list != nil {
		m = f.list.feeds[e.FeedID]
	}
	e.Tracked = m == nil && f.track != nil
	if e.Tracked {
		return e.InFirehose(f.log.listAll)
	}
	if m == nil || e.Repeat {
		return false
	}
	e.Spelled = m.spelled
	return true
}

func (f *Follower) filter(events []cloud.Event) []cloud.Event {
	kept := events[:0]
	for _, e := range events {
		if f.wants(&e) {
			kept = append(kept, e)
		}
	}
	return kept
}

func (f *Follower) scanOf(after, through int64) cloud.Scan {
	s := cloud.Scan{After: after, Through: through, Limit: MaxBatch}
	if f.firehose || f.track != nil {
		s.ListedOnly = !f.log.listAll && len(f.own.feeds) == 0 && f.list == nil
		return s
	}
	if f.feedMask == nil {
		f.feedMask = feedMaskOf(f.own, f.list)
	}
	s.FeedMask = f.feedMask
	return s
}
