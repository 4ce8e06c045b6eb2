package matcher

import (
	"context"
	"maps"
	"slices"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/eventlog"
	"rsscloud/cloud/internal/entrypack"
	"rsscloud/discovery/entry"
	"rsscloud/track"
)

const (
	// maxChange is the bytes of entries after which a query's further matches go into its next version.
	maxChange = 1 << 20
	// A run that is behind gathers up to so many matches, for so long, and gives each query one change for them all.
	maxGathered   = 1 << 20
	maxGatherTime = time.Second
	// changesAtOnce keeps a commit from holding up other writes.
	changesAtOnce = 128
	queriesAtOnce = 1000
)

// A run is one node's time as the matcher. Whatever it has not committed, the next run matches again.
type run struct {
	matcher *Matcher
	store   Store

	number      int64 // its Tracker.Run
	index       track.Index[int64]
	indexed     int64 // the serial number of the last query in the index
	cursor      int64 // up to which it has matched
	savedCursor int64
	savedAt     time.Time // in real time

	// What waits to be committed:
	entries    []cloud.MatchedEntry
	entryBytes int
	full       []cloud.MatchedChange
	growing    map[int64]*growingChange // by the query's feed
	gathered   int                      // matches
}

type growingChange struct {
	cloud.MatchedChange
	bytes int
}

func (m *Matcher) newRun() *run {
	return &run{matcher: m, store: m.queries.store, growing: map[int64]*growingChange{}}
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
			select {
			case <-m.more:
			case <-ctx.Done():
			}
		}
	}
	return nil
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
	if r.cursor != r.savedCursor && (!b.More || time.Since(r.savedAt) > maxGatherTime) {
		return r.commit(ctx)
	}
	return nil
}

func (r *run) loadQueries(ctx context.Context) error {
	qs := r.matcher.queries
	state, err := r.store.Tracker(ctx)
	switch {
	case err != nil:
		return err
	case state.Run != r.number || state.Queries == 0:
		return cloud.ErrOvertaken
	case r.index.Len() > 2*state.Queries: // most of the index has been swept, and its matches are only thrown away
		r.index = track.Index[int64]{}
		r.indexed = 0
	}
	for r.indexed < state.Serial {
		queries, err := r.store.Queries(ctx, r.indexed, queriesAtOnce)
		if err != nil {
			return err
		}
		for _, stored := range queries {
			if q, _ := qs.own.QueryAt(stored.URL); q != nil { // it is nil if the public URL has changed
				r.index.Add(stored.FeedID, q)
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
	var feedIDs []int64
	for i, text := range slices.Backward(texts) { // feeds put their newest entry first
		feedIDs = r.index.Match(feedIDs[:0], text)
		if len(feedIDs) == 0 {
			continue
		}
		id := e.ID*cloud.EntriesPerEvent + int64(len(texts)-1-i)
		r.gather(cloud.MatchedEntry{ID: id, SourceID: e.FeedID, Packed: packMatch(source, source.Entries[i])}, source.Entries[i].Change, feedIDs)
		switch {
		case r.gathered >= maxGathered:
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
func (r *run) gather(e cloud.MatchedEntry, kind entry.Change, feedIDs []int64) {
	size := len(e.Packed) + entrypack.Overhead
	r.entries = append(r.entries, e)
	r.entryBytes += size
	r.gathered += len(feedIDs)
	for _, feedID := range feedIDs {
		change := r.growing[feedID]
		if change == nil {
			change = &growingChange{MatchedChange: cloud.MatchedChange{FeedID: feedID}}
			r.growing[feedID] = change
		} else if change.bytes+size > maxChange {
			r.full = append(r.full, change.MatchedChange)
			*change = growingChange{MatchedChange: cloud.MatchedChange{FeedID: feedID}}
		}
		change.Entries = append(change.Entries, e.ID)
		change.HasNew = change.HasNew || kind == entry.New
		change.bytes += size
	}
}

// commit saves all that is gathered, and the cursor with the last of it.
func (r *run) commit(ctx context.Context) error {
	changes := r.full
	for _, feedID := range slices.Sorted(maps.Keys(r.growing)) { // in order, because neighbours share the store's pages
		changes = append(changes, r.growing[feedID].MatchedChange)
	}
	r.full = nil
	r.growing = map[int64]*growingChange{}
	r.gathered = 0
	for len(changes) > changesAtOnce {
		if err := r.save(ctx, changes[:changesAtOnce], 0); err != nil {
			return err
		}
		changes = changes[changesAtOnce:]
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
