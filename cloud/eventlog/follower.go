package eventlog

import (
	"context"
	"slices"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/work"
	"rsscloud/track"
)

// A Query says what to follow, and from where. With neither Since nor SinceTime, that is from now on.
type Query struct {
	Caller   cloud.Caller
	Firehose bool     // follow all listed feeds, in place of URLs and List
	URLs     []string // as spelled
	List     string
	Track    *track.Query // also follow the changes of listed feeds that have an entry which this matches
	Hub      *cloud.Hub   // if set, only its topics may be followed
	Entries  bool         // follow only the changes that have entries, and have those stored for content.Cache.Entries
	OnlyNew  bool         // of those, take no edits

	Since     *int64 // a cursor: the ID of the last event that was seen, or a Batch's Cursor
	SinceTime time.Time

	// Wake, if set, is called when there is more to Read after a Batch without More. It must neither block nor call the
	// cloud. It is for callers that can't spare a goroutine to wait in Next.
	Wake func()
}

// A Follower reads the event log through a filter, at its own pace, and never skips an event without saying so. Its methods
// are for one goroutine at a time.
type Follower struct {
	log      *Log
	caller   cloud.Caller
	hub      *cloud.Hub
	entries  bool
	onlyNew  bool
	track    *track.Query
	wake     func()
	woken    work.Signal // if the Query had no Wake
	joinedAt int64       // the end of the log when it began

	// The rest is under tail.mu.
	firehose  bool
	own, list *selection
	listIndex int // its position in list.followers
	cursor    int64
	waiting   bool // it has read all that concerns it, so its cursor is in effect the tail's head
	missed    bool
	feedMask  []byte // of its feeds, while it catches up
	ended     error  // why it can read no more
}

// Follow starts following the log. The query's feeds are wanted from now on, and for the cloud's retention after the
// follower is closed, which it must be. Follow waits a few seconds for the baselines of new feeds.
func (l *Log) Follow(ctx context.Context, q Query) (*Follower, error) {
	f := &Follower{log: l, caller: q.Caller, hub: q.Hub, entries: q.Entries, onlyNew: q.OnlyNew, wake: q.Wake, firehose: q.Firehose, track: q.Track}
	f.own = &selection{followers: []*Follower{f}, owner: q.Caller}
	if f.wake == nil {
		f.woken = work.NewSignal()
		f.wake = f.woken.Wake
	}
	l.followers.Add(1)
	if f.track != nil {
		l.matching.add(f)
	}
	if err := f.start(ctx, q); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Follower) start(ctx context.Context, q Query) error {
	l := f.log
	// The cursor is set before the feeds are made wanted, so that a change during a baseline is not lost.
	if err := f.join(ctx, q); err != nil {
		return l.runner.StoreError(err)
	}
	if f.needsFirehoseEntries() {
		if err := l.firehose.KeepEntries(ctx); err != nil {
			return err
		}
	}
	if q.Firehose {
		return nil
	}
	if q.Hub != nil && q.List != "" {
		return cloud.Errorf(cloud.Invalid, "a branded hub has no lists; name feeds with url")
	}
	if err := q.Hub.Admits(q.URLs...); err != nil {
		return err
	}
	feeds, err := l.wants.admit(q.URLs)
	if err != nil {
		return err
	}
	if q.List != "" {
		if err := l.lists.follow(ctx, f, q.List); err != nil {
			return err
		}
	}
	if err := firstRefusal(feeds); err != nil {
		return err
	}
	if err := f.editOwn(ctx, feeds, nil); err != nil {
		return err
	}
	return firstRefusal(feeds) // a limit may have refused one since
}

func (f *Follower) needsFirehoseEntries() bool { return f.firehose && f.entries || f.track != nil }

// join sets the follower's cursor, and adds it to the tail.
func (f *Follower) join(ctx context.Context, q Query) error {
	l, t := f.log, f.log.tail
	if !q.SinceTime.IsZero() {
		cursor, err := l.cursorAt(ctx, q.SinceTime)
		if err != nil {
			return err
		}
		q.Since = &cursor
	}
	l.reading.Lock()
	defer l.reading.Unlock()
	if err := l.advanceTail(ctx); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.followers[f] = struct{}{}
	if f.firehose {
		t.firehose[f] = struct{}{}
	}
	f.cursor, f.joinedAt = t.head, t.head
	if q.Since != nil {
		f.cursor = min(*q.Since, t.head)
		f.missed = *q.Since > t.head
	}
	return nil
}

func (l *Log) cursorAt(ctx context.Context, at time.Time) (int64, error) {
	cursor, err := l.store.CursorAt(ctx, at)
	if err != nil || at.After(l.runner.Now().Add(-l.retention)) {
		return cursor, err
	}
	horizon, _, err := l.store.LogBounds(ctx)
	if cursor <= horizon {
		cursor = 0 // the events that were trimmed may have been among those asked for, so the follower must be told
	}
	return cursor, err
}

// Close ends the following.
func (f *Follower) Close() {
	l, t := f.log, f.log.tail
	l.followers.Add(-1)
	if f.track != nil {
		l.matching.remove(f)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.followers, f)
	delete(t.firehose, f)
	t.clear(f.own)
	if list := f.list; list != nil {
		last := len(list.followers) - 1
		moved := list.followers[last]
		list.followers[f.listIndex] = moved
		moved.listIndex = f.listIndex
		list.followers = slices.Delete(list.followers, last, last+1)
		list.release()
	}
}

// wakeAt has a waiting follower read on from the tail's head. The caller holds tail.mu.
func (f *Follower) wakeAt(head int64) {
	if f.waiting {
		f.waiting = false
		f.cursor = head
		f.wake()
	}
}

// end makes the follower's next read fail. The caller holds tail.mu.
func (f *Follower) end(why error, head int64) {
	f.ended = why
	f.wakeAt(head)
}

// Edit drops some of the feeds that the follower gave by URL, and adds others, from its cursor on. Adding a feed ends a
// firehose. After an error nothing has changed. The refusals are of feeds that were left out.
func (f *Follower) Edit(ctx context.Context, add, drop []string) ([]Refusal, error) {
	t := f.log.tail
	if err := f.hub.Admits(add...); err != nil {
		return nil, err
	}
	added, dropped, err := f.log.wants.admitEdit(ctx, add, drop)
	if err != nil {
		return nil, err
	}
	// A follower that is not waiting keeps its cursor still, so it misses no change while the new feeds get their baselines.
	t.mu.Lock()
	f.wakeAt(t.head)
	t.mu.Unlock()

	err = f.editOwn(ctx, added, dropped)
	if err == nil && len(added) > 0 {
		t.mu.Lock()
		defer t.mu.Unlock()
		f.firehose = false
		delete(t.firehose, f)
	}
	return refusals(added), err
}

func (f *Follower) editOwn(ctx context.Context, added, dropped []cloud.FollowedFeed) error {
	w, t := f.log.wants, f.log.tail
	if err := w.lookUp(ctx, added); err != nil {
		return err
	}
	t.mu.Lock()
	more, _ := f.own.growth(added, dropped)
	total := len(f.own.feeds) + more
	t.mu.Unlock()
	if total > cloud.MaxURLs {
		return cloud.Errorf(cloud.Invalid, "a stream may name %d feeds, and this would name %d; put them in a list", cloud.MaxURLs, total)
	}
	return w.editSelection(ctx, f.caller, f.own, added, dropped, f.entries)
}
