package cloud

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"rsscloud/internal/memo"
	"rsscloud/track"
)

const (
	// maxChange is the bytes of entries after which a query's matches go into its next version.
	maxChange = 1 << 20
	// A run that is behind gathers up to so many matches, for so long, and gives each query one change for them all.
	maxGathered = 1 << 20
	maxGather   = time.Second
	// changesAtOnce keeps a commit from holding up other writes.
	changesAtOnce = 128
	queriesAtOnce = 1000
)

// tracking is what a node holds for track queries.
type tracking struct {
	runs    *queue
	started atomic.Int64 // runs on this node
	more    signal       // wakes the run
	texts   *memo.Memo[feedVersion, []*track.Text]
	streams trackStreams
	debts   debts
}

// startTracking comes before the loops run.
func (c *Cloud) startTracking() {
	t := &c.tracking
	t.more, t.texts = newSignal(), memo.New[feedVersion, []*track.Text](textsBytes)
	t.runs = c.newQueue(TaskTrack, 8, c.runTracker)
	c.newLoop(func(context.Context) (time.Time, error) {
		t.more.wake() // its follower is not woken by unlisted feeds, and its cursor must pass them too
		t.debts.prune()
		return time.Time{}, nil
	})
	// After a long stop, the first pings would come before the run could ask for their entries.
	if state, err := c.store.Tracker(c.life); err != nil || state.Queries > 0 {
		_ = c.keepFirehoseEntries(c.life, true) // it logs a fault, and the run tries again
	}
}

// runTracker keeps its claim for as long as there are queries, so that one node has their index.
func (c *Cloud) runTracker(t Task) {
	number := c.tracking.started.Add(1)
	err := (&tracker{Cloud: c}).run(c.claiming)
	if err != nil && !errors.Is(err, ErrOvertaken) && c.claiming.Err() == nil {
		c.log.Error("matching track queries failed", "err", err)
		sleep(c.claiming, time.Second)
	}
	if c.tracking.started.Load() == number { // or the claim is a later run's
		c.putBack(t, c.Now())
	}
}

// A tracker is one run of the matching. What it has not committed, the next run matches again.
type tracker struct {
	*Cloud
	saved  Tracker // its Serial is that of the index
	index  track.Index[int64]
	passed int64 // the cursor up to which it has matched

	// What waits to be committed:
	entries    []MatchedEntry
	entryBytes int
	full       []MatchedChange
	growing    map[int64]*growingChange // by feed
	gathered   int
	since      time.Time // in real time
}

type growingChange struct {
	entries []int64
	bytes   int
}

func (t *tracker) run(ctx context.Context) (err error) {
	if t.saved, err = t.store.TakeTracker(ctx); err != nil {
		return err
	}
	t.saved.Serial, t.passed, t.growing = 0, t.saved.Cursor, map[int64]*growingChange{}
	f, err := t.Follow(ctx, Query{Firehose: true, Entries: true, Since: new(t.passed), Wake: t.tracking.more.wake})
	if err != nil {
		return err
	}
	defer f.Close()
	for ctx.Err() == nil {
		b, err := f.Read(ctx)
		if err == nil {
			err = t.take(ctx, b)
		}
		if err != nil {
			return err
		}
		if !b.More {
			select {
			case <-t.tracking.more:
			case <-ctx.Done():
			}
		}
	}
	return nil
}

func (t *tracker) take(ctx context.Context, b Batch) error {
	if b.Missed {
		t.log.Warn("some changes were past retention before they could be matched against track queries")
	}
	// After the events were read, so that it has every query that was added before any of them.
	if err := t.loadQueries(ctx); err != nil {
		return err
	}
	for _, e := range b.Events {
		if err := t.match(ctx, e); err != nil {
			return err
		}
		t.passed = e.ID
	}
	if t.passed = b.Cursor; t.passed != t.saved.Cursor && (!b.More || time.Since(t.since) > maxGather) {
		return t.commit(ctx)
	}
	return nil
}

func (t *tracker) loadQueries(ctx context.Context) error {
	state, err := t.store.Tracker(ctx)
	switch {
	case err != nil:
		return err
	case state.Run != t.saved.Run || state.Queries == 0:
		return ErrOvertaken
	case t.index.Len() > 2*state.Queries: // most have been swept, and their matches are thrown away
		t.index, t.saved.Serial = track.Index[int64]{}, 0
	}
	for t.saved.Serial < state.Serial {
		queries, err := t.store.Queries(ctx, t.saved.Serial, queriesAtOnce)
		if err != nil {
			return err
		}
		for _, stored := range queries {
			if q, _ := t.queryAt(stored.URL); q != nil { // it is none if the public URL has changed
				t.index.Add(stored.FeedID, q)
			}
			t.saved.Serial = stored.Serial
		}
		if len(queries) < queriesAtOnce {
			t.saved.Serial = max(t.saved.Serial, state.Serial)
		}
	}
	return t.keepFirehoseEntries(ctx, true)
}

func (t *tracker) match(ctx context.Context, e Event) error {
	texts, err := t.textsOf(e)
	if err != nil || len(texts) == 0 {
		return err
	}
	source, err := t.Entries(e)
	if err != nil || source == nil {
		return err
	}
	var feeds []int64
	for i, text := range slices.Backward(texts) { // feeds put their newest first
		if feeds = t.index.Match(feeds[:0], text); len(feeds) == 0 {
			continue
		}
		id := e.ID*EntriesPerEvent + int64(len(texts)-1-i)
		t.gather(MatchedEntry{ID: id, SourceID: e.FeedID, Packed: packMatch(source, source.Entries[i])}, feeds)
		if t.gathered >= maxGathered {
			err = t.commit(ctx)
		} else if t.entryBytes >= maxChange {
			err = t.record(ctx, nil, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *tracker) gather(e MatchedEntry, feeds []int64) {
	size := len(e.Packed) + entryOverhead
	t.entries, t.entryBytes, t.gathered = append(t.entries, e), t.entryBytes+size, t.gathered+len(feeds)
	for _, feed := range feeds {
		g := t.growing[feed]
		if g == nil {
			g = new(growingChange)
			t.growing[feed] = g
		} else if g.bytes+size > maxChange {
			t.full, *g = append(t.full, MatchedChange{feed, g.entries}), growingChange{}
		}
		g.entries, g.bytes = append(g.entries, e.ID), g.bytes+size
	}
}

// commit saves all that is gathered, and the cursor with the last of it.
func (t *tracker) commit(ctx context.Context) error {
	changes := t.full
	for _, feed := range slices.Sorted(maps.Keys(t.growing)) { // neighbours share the store's pages
		changes = append(changes, MatchedChange{feed, t.growing[feed].entries})
	}
	t.full, t.growing, t.gathered = nil, map[int64]*growingChange{}, 0
	for ; len(changes) > changesAtOnce; changes = changes[changesAtOnce:] {
		if err := t.record(ctx, changes[:changesAtOnce], 0); err != nil {
			return err
		}
	}
	err := t.record(ctx, changes, t.passed)
	t.saved.Cursor, t.since = t.passed, time.Now()
	return err
}

func (t *tracker) record(ctx context.Context, changes []MatchedChange, cursor int64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	fanOuts, err := t.store.RecordMatches(ctx, Matches{Run: t.saved.Run, Now: t.Now(), Entries: t.entries, Changes: changes, Cursor: cursor})
	t.entries, t.entryBytes = nil, 0
	for _, f := range fanOuts {
		t.startFanOut(f, nil)
	}
	if len(changes) > 0 {
		t.tail.appended()
	}
	if len(fanOuts) < len(changes) {
		t.settler.hurry() // some wait for their last fan-out to be settled
	}
	return err
}
