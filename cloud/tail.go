package cloud

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// recentEvents, and up to as many again, stay in memory. A follower further behind reads the store.
	recentEvents = 4096
	// tailPause lets a rush of changes share one read of the log, and one write to each client.
	tailPause = 5 * time.Millisecond
)

// A tail reads the end of the event log once for all followers, and wakes those whom it concerns. It keeps nothing
// for any of them but a cursor, so a slow one costs the others nothing. With no follower, it reads nothing.
type tail struct {
	*loop
	present   atomic.Int64  // followers, with those that are joining
	forgotten atomic.Int64  // times
	reading   sync.Mutex    // held to move head
	scanning  chan struct{} // held to scan the store, so that catching up leaves its other readers to pings

	mu          sync.Mutex
	floor, head int64 // the cursors between which recent is whole
	recent      []Event
	followers   map[*Follower]struct{}
	firehose    map[*Follower]struct{}
	selections
}

func (c *Cloud) newTail() *tail {
	return &tail{
		loop: c.newLoop(c.readTail), scanning: make(chan struct{}, 1), selections: newSelections(),
		followers: map[*Follower]struct{}{}, firehose: map[*Follower]struct{}{},
	}
}

// appended says that the log has grown.
func (t *tail) appended() {
	if t.present.Load() > 0 {
		t.wake()
	}
}

// forget sends followers that are behind to the store, which knows what has been unlisted or trimmed since.
func (t *tail) forget() {
	t.reading.Lock()
	defer t.reading.Unlock()
	t.dropRecent()
}

// dropRecent is forget for a caller that holds tail.reading.
func (t *tail) dropRecent() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recent, t.floor = nil, t.head
	t.forgotten.Add(1)
}

func (c *Cloud) readTail(ctx context.Context) (time.Time, error) {
	t := c.tail
	if t.present.Load() == 0 {
		return time.Time{}, nil
	}
	t.reading.Lock()
	before := t.head
	err := c.advanceTail(ctx)
	moved := t.head != before
	t.reading.Unlock()
	if moved {
		sleep(ctx, tailPause)
	}
	return time.Time{}, err
}

// advanceTail brings head to the end of the log. The caller holds tail.reading.
func (c *Cloud) advanceTail(ctx context.Context) error {
	t := c.tail
	t.mu.Lock()
	unfollowed := len(t.followers) == 0
	t.mu.Unlock()
	if unfollowed {
		_, head, err := c.store.LogBounds(ctx)
		if err = cmp.Or(err, c.heedNotices(ctx)); err != nil {
			return err
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		t.recent, t.floor, t.head = nil, head, head
		return nil
	}
	for {
		events, err := c.store.Events(ctx, Scan{After: t.head, Through: math.MaxInt64, Limit: MaxBatch, IDJumps: true})
		if err = cmp.Or(err, c.heedNotices(ctx)); err != nil {
			return err
		}
		matched, err := c.streamsMatching(events)
		if err != nil {
			return err
		}
		t.add(events, matched, c.cfg.ListAll)
		if len(events) < MaxBatch {
			return nil
		}
	}
}

func (t *tail) add(events []Event, matched map[*Follower]struct{}, listAll bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rouse(matched)
	for _, e := range events {
		if e.isLeap() { // another node has started
			if e.Version != t.head {
				t.rouse(t.followers)
			}
			t.recent, t.floor, t.head = nil, e.ID, e.ID
			continue
		}
		if e.ID != t.head+1 {
			// What lay between was trimmed before it could be read, and everyone must learn that from the store.
			t.rouse(t.followers)
			t.recent, t.floor = nil, e.ID-1
		}
		if e.public(listAll) {
			t.rouse(t.firehose)
		}
		for in := t.byFeed[e.FeedID]; in != nil && !e.Repeat; in = in.next {
			for _, f := range in.selection.followers {
				f.rouse(t.head)
			}
		}
		t.recent, t.head = append(t.recent, e), e.ID
	}
	if old := len(t.recent) - recentEvents; old >= recentEvents {
		t.floor = t.recent[old-1].ID
		t.recent = slices.Delete(t.recent, 0, old)
	}
}

func (t *tail) rouse(followers map[*Follower]struct{}) {
	for f := range followers {
		f.rouse(t.head)
	}
}

// after returns the recent events after a cursor that is not below floor. The caller holds tail.mu.
func (t *tail) after(cursor int64) []Event {
	i, _ := slices.BinarySearchFunc(t.recent, cursor+1, func(e Event, id int64) int { return cmp.Compare(e.ID, id) })
	return t.recent[i:]
}

// public reports whether the firehose carries the event.
func (e *Event) public(listAll bool) bool {
	if listAll {
		return !e.Repeat && !e.Withheld && !e.isLeap() && !hasLogin(e.URL)
	}
	return e.Listed
}

// scan reads the store for a follower that is behind, and narrows the scan to what it covered. Its ends stay ids of the
// log, which has leaps. lost says that it began at a cursor that the log has trimmed, or never had.
func (c *Cloud) scan(ctx context.Context, s *Scan) (events []Event, lost bool, err error) {
	select {
	case c.tail.scanning <- struct{}{}:
		defer func() { <-c.tail.scanning }()
	case <-ctx.Done():
		return nil, false, errStopping
	}
	var end, horizon int64
	var known bool
	if s.Backward {
		end, known, err = c.store.Step(ctx, s.Through, -scanSpan)
		s.After = end
	} else {
		end, known, err = c.store.Step(ctx, s.After, scanSpan)
		s.Through = min(s.Through, end)
	}
	if err == nil {
		events, err = c.store.Events(ctx, *s)
	}
	if err == nil {
		horizon, _, err = c.store.LogBounds(ctx) // it may have moved meanwhile
	}
	return events, s.After < horizon || s.After > horizon && !known, c.orStoreFailed(err)
}
