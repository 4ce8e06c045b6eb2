package eventlog

import (
	"context"
	"slices"
	"time"

	"rsscloud/cloud"
	"rsscloud/discovery/entry"
	"rsscloud/internal/wait"
	"rsscloud/track"
)

// maxFilterBytes bounds the texts that one search, or one read of a stream with a query, looks at. It is about a thousand
// entries of 300 words.
const maxFilterBytes = 8 << 20

// A Match is an entry that a query selects. Its parts are shared, and must not be changed.
type Match struct {
	Source *entry.Feed
	Entry  *entry.Entry
	Seen   time.Time
}

// Search returns up to count of the latest entries of listed feeds that a query matches, newest first. It looks at the
// last MaxBatch changes at most. As for a stream, entries are stored only from the first search on.
func (l *Log) Search(ctx context.Context, from cloud.Caller, q *track.Query, count int) (found []Match, err error) {
	f, err := l.Follow(ctx, Query{Caller: from, Track: q, Wake: func() {}})
	if err != nil {
		return nil, err
	}
	defer f.Close()
	b, err := f.Latest(ctx, count)
	if err != nil {
		return nil, err
	}
	type entryKey struct{ feedURL, id string }
	seen := map[entryKey]bool{}
	for _, e := range slices.Backward(b.Events) {
		all, err := l.contents.Entries(e)
		if err != nil {
			return nil, err
		}
		source := SelectEntries(&e, all)
		if source == nil {
			continue
		}
		for i := range source.Entries {
			if key := (entryKey{source.URL, source.Entries[i].ID}); !seen[key] && len(found) < count {
				seen[key] = true
				found = append(found, Match{source, &source.Entries[i], e.At})
			}
		}
	}
	return found, nil
}

// SelectEntries returns those of an event's entries that its follower asked for. f may be nil.
func SelectEntries(e *cloud.Event, f *entry.Feed) *entry.Feed {
	if f == nil || !e.Tracked && !e.OnlyNew {
		return f
	}
	selected := *f
	selected.Entries = nil
	for i := range f.Entries {
		matches := !e.Tracked || i < len(e.Matched) && e.Matched[i] == 1
		if matches && (!e.OnlyNew || f.Entries[i].Change == entry.New) {
			selected.Entries = append(selected.Entries, f.Entries[i])
		}
	}
	return &selected
}

// A queryFilter tries a follower's query on the events that have passed its other filter.
type queryFilter struct {
	follower *Follower
	bytes    int  // of the texts that it has looked at
	lost     bool // it met an event from before the follower began, whose entries were not kept
}

// keeps reports whether the follower is to be given an event, and sets the event's Matched.
func (q *queryFilter) keeps(e *cloud.Event) (bool, error) {
	if !e.Tracked {
		return true, nil
	}
	f := q.follower
	texts, err := f.log.matching.textsOf(*e)
	if err != nil {
		return false, err
	}
	if texts == nil && e.ID <= f.joinedAt {
		q.lost = true
	}
	var matched []byte
	for i, text := range texts {
		q.bytes += text.Size()
		if !f.track.Matches(text) {
			continue
		}
		if matched == nil {
			matched = make([]byte, len(texts))
		}
		matched[i] = 1
	}
	e.Matched = string(matched)
	if matched == nil || !e.OnlyNew {
		return matched != nil, nil
	}
	all, err := f.log.contents.Entries(*e)
	return all != nil && len(SelectEntries(e, all).Entries) > 0, err
}

// filterByQuery keeps the events of a batch that match. It cuts the batch short if that is much work.
func (f *Follower) filterByQuery(ctx context.Context, b Batch) (Batch, error) {
	quota := f.log.matching.quota
	if !wait.Sleep(ctx, quota.delay(f.caller)) {
		return Batch{}, cloud.ErrStopping
	}
	defer quota.charge(f.caller, time.Now())
	filter, all := queryFilter{follower: f}, b.Events
	b.Events = nil
	for i, e := range all {
		if filter.bytes > maxFilterBytes {
			b.Cursor, b.More = all[i-1].ID, true
			f.rewind(b.Cursor)
			break
		}
		keep, err := filter.keeps(&e)
		if err != nil {
			return Batch{}, err
		}
		if keep {
			b.Events = append(b.Events, e)
		}
	}
	b.Missed = b.Missed || filter.lost
	return b, nil
}

func (f *Follower) rewind(cursor int64) {
	f.log.tail.mu.Lock()
	defer f.log.tail.mu.Unlock()
	f.cursor = cursor
	f.waiting = false
}

// latestMatches is Latest for a follower with a query.
func (f *Follower) latestMatches(ctx context.Context, n int) (Batch, error) {
	quota := f.log.matching.quota
	if delay := quota.delay(f.caller); delay > 0 {
		err := cloud.Errorf(cloud.Limited, "this address's searches take more than their share of the cloud's time, and the cloud's --unlimited "+
			"does not include it; a query that has a subscriber needs no search")
		err.RetryAfter = delay + time.Second
		return Batch{}, err
	}
	defer quota.charge(f.caller, time.Now())
	b, err := f.latest(ctx, MaxBatch)
	if err != nil {
		return Batch{}, err
	}
	filter, all := queryFilter{follower: f}, b.Events
	b.Events = nil
	for _, e := range slices.Backward(all) {
		if len(b.Events) >= n || filter.bytes > maxFilterBytes {
			break
		}
		keep, err := filter.keeps(&e)
		if err != nil {
			return Batch{}, err
		}
		if keep {
			b.Events = append(b.Events, e)
		}
	}
	slices.Reverse(b.Events)
	return b, nil
}
