package matcher

import (
	"context"
	"slices"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/eventlog"
	"rsscloud/cloud/internal/entrypack"
	"rsscloud/discovery/entry"
	"rsscloud/track"
)

const (
	// A run that is behind the log commits no more often than this.
	minCommitPause = time.Second
	// changesAtOnce keeps a commit from holding up other writes, and fan-outs from starting much faster than they end.
	changesAtOnce = 100
	queriesAtOnce = 1000
)

// A run is one node's time as the matcher. Whatever it has not committed, the next run matches again.
type run struct {
	matcher *Matcher
	store   Store

	number      int64 // its Tracker.Run
	index       track.Index[queryNumber]
	feedIDs     []int64 // of the queries in the index, by their numbers
	indexed     int64   // the serial number of the last query in the index
	cursor      int64   // up to which it has matched
	savedCursor int64
	savedAt     time.Time // in real time

	// What waits to be committed:
	entries    []cloud.MatchedEntry
	entryBytes int
	gathered   gathering

	matched []queryNumber // the queries that the present entry matches
}

func (m *Matcher) newRun() *run {
	return &run{matcher: m, store: m.queries.store}
}

// follow matches events until ctx ends, there is no query left, or another run takes over.
func (r *run) follow(ctx context.Context) error {
	m := r.matcher
	state, err := r.store.TakeTracker(ctx)
	if err != nil {
		return err
	}
	r.number = state.Run
	r.cursor, r.savedCursor = state.Cursor, state.Cursor
	f, err := m.log.Follow(ctx, eventlog.Query{Firehose: true, Entries: true, Since: new(r.cursor), Wake: m.more.Wake})
	if err != nil {
		return err
	}
	defer f.Close()
	for ctx.Err() == nil {
		b, err := f.Read(ctx)
		if err != nil {
			return err
		}
		if err := r.matchBatch(ctx, b); err != nil {
			return err
		}
		if !b.More {
			r.awaitMore(ctx)
		}
	}
	return nil
}

// awaitMore returns when there may be new events, or when the gathered matches are due.
func (r *run) awaitMore(ctx context.Context) {
	var due <-chan time.Time
	if r.cursor != r.savedCursor {
		due = time.After(r.gathered.timeLeftIfIdle())
	}
	select {
	case <-r.matcher.more:
	case <-due:
	case <-ctx.Done():
	}
}

func (r *run) matchBatch(ctx context.Context, b eventlog.Batch) error {
	if b.Missed {
		r.matcher.queries.runner.Log.Warn("some changes were past retention before they could be matched against track queries")
	}
	// The queries are loaded after the events were read, so the index has every query that was added before any of them.
	if err := r.loadQueries(ctx); err != nil {
		return err
	}
	for _, e := range b.Events {
		if err := r.matchEvent(ctx, e); err != nil {
			return err
		}
		r.cursor = e.ID
	}
	r.cursor = b.Cursor
	if r.cursor != r.savedCursor && r.isCommitDue(b.More) {
		return r.commit(ctx)
	}
	return nil
}

func (r *run) isCommitDue(isBehind bool) bool {
	if isBehind {
		return r.gathered.timeLeft() <= 0 && time.Since(r.savedAt) > minCommitPause
	}
	return r.gathered.timeLeftIfIdle() <= 0
}

func (r *run) loadQueries(ctx context.Context) error {
	qs := r.matcher.queries
	state, err := r.store.Tracker(ctx)
	switch {
	case err != nil:
		return err
	case state.Run != r.number || state.Queries == 0:
		return cloud.ErrOvertaken
	case r.index.Len() > 2*state.Queries && r.gathered.queries == 0:
		// Most of the index has been swept, and its matches are only thrown away.
		r.index = track.Index[queryNumber]{}
		r.feedIDs = nil
		r.indexed = 0
	}
	for r.indexed < state.Serial {
		queries, err := r.store.Queries(ctx, r.indexed, queriesAtOnce)
		if err != nil {
			return err
		}
		for _, stored := range queries {
			if q, _ := qs.own.QueryAt(stored.URL); q != nil { // it is nil if the public URL has changed
				r.index.Add(queryNumber(len(r.feedIDs)), q)
				r.feedIDs = append(r.feedIDs, stored.FeedID)
			}
			r.indexed = stored.Serial
		}
		if len(queries) < queriesAtOnce {
			r.indexed = max(r.indexed, state.Serial)
		}
	}
	return qs.firehose.KeepEntries(ctx)
}

func (r *run) matchEvent(ctx context.Context, e cloud.Event) error {
	texts, err := r.matcher.log.Texts(e)
	if err != nil || len(texts) == 0 {
		return err
	}
	source, err := r.matcher.contents.Entries(e)
	if err != nil || source == nil {
		return err
	}

	for i, text := range slices.Backward(texts) { // feeds put their newest entry first
		r.matched = r.index.Match(r.matched[:0], text)
		if len(r.matched) == 0 {
			continue
		}
		id := e.ID*cloud.EntriesPerEvent + int64(len(texts)-1-i)
		r.gather(cloud.MatchedEntry{ID: id, SourceID: e.FeedID, Packed: packMatch(source, source.Entries[i])}, source.Entries[i].Change)
		switch {
		case r.gathered.isFull():
			err = r.commit(ctx)
		case r.entryBytes >= maxChange:
			err = r.save(ctx, nil, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// gather adds an entry to the next change of each query that it matches.
func (r *run) gather(e cloud.MatchedEntry, change entry.Change) {
	size := len(e.Packed) + entrypack.Overhead
	r.entries = append(r.entries, e)
	r.entryBytes += size
	r.gathered.add(gatheredEntry{id: e.ID, bytes: size, isNew: change == entry.New}, r.matched)
}

// commit saves all that is gathered, and the cursor with the last of it.
func (r *run) commit(ctx context.Context) error {
	gathered := r.gathered
	r.gathered = gathering{}
	var changes []cloud.MatchedChange
	for change := range gathered.changes(r.feedIDs) {
		if len(changes) == changesAtOnce {
			if err := r.save(ctx, changes, 0); err != nil {
				return err
			}
			changes = changes[:0]
		}
		changes = append(changes, change)
	}
	err := r.save(ctx, changes, r.cursor)
	r.savedCursor, r.savedAt = r.cursor, time.Now()
	return err
}

// save stores the gathered entries with some changes, and starts the changes' fan-outs.
func (r *run) save(ctx context.Context, changes []cloud.MatchedChange, cursor int64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m := r.matcher
	matches := cloud.Matches{Run: r.number, Now: m.queries.runner.Now(), Entries: r.entries, Changes: changes, Cursor: cursor}
	fanOuts, err := r.store.RecordMatches(ctx, matches)
	r.entries, r.entryBytes = nil, 0
	for _, f := range fanOuts {
		m.deliveries.StartFanOut(f)
	}
	if len(changes) > 0 {
		m.log.Appended()
	}
	if len(fanOuts) < len(changes) {
		m.deliveries.SaveSoon() // some changes wait for the end of their feed's last fan-out to be saved
	}
	return err
}
