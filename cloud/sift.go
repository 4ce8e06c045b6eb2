package cloud

import (
	"context"
	"slices"
	"sync"
	"time"

	"rsscloud/discovery/entry"
	"rsscloud/track"
)

const (
	// maxSifted bounds one search, and one read of a stream with a query, by the Size of the texts: about a thousand
	// entries of 300 words. A little more stays in memory, for the next.
	maxSifted  = 8 << 20
	textsBytes = 12 << 20
)

// textsOf returns a text for each of an event's entries, or nil if they were not kept. The result is shared.
func (c *Cloud) textsOf(e Event) ([]*track.Text, error) {
	return c.tracking.texts.Get(feedVersion{feedID: e.FeedID, version: e.Version}, func() (texts []*track.Text, size int, err error) {
		f, err := c.Entries(e)
		if f == nil {
			return nil, 0, err
		}
		if texts = []*track.Text{}; c.isTrack(f.ID) {
			return texts, 0, nil // it is a query's feed under another URL, and would match its own matches
		}
		for i := range f.Entries {
			texts = append(texts, track.Read(f, &f.Entries[i]))
			size += texts[i].Size()
		}
		return texts, size, nil
	})
}

// A Match is an entry that a query selects. Its parts are shared, and must not be changed.
type Match struct {
	Source *entry.Feed
	Entry  *entry.Entry
	Seen   time.Time
}

// SearchEntries returns up to count of the latest entries of listed feeds that a query matches, newest first. It looks
// at the last MaxBatch changes at most. Entries are stored from the first search on, as for a stream.
func (c *Cloud) SearchEntries(ctx context.Context, from Caller, q *track.Query, count int) (found []Match, err error) {
	f, err := c.Follow(ctx, Query{Caller: from, Track: q, Wake: func() {}})
	if err != nil {
		return nil, err
	}
	defer f.Close()
	b, err := f.Latest(ctx, count)
	if err != nil {
		return nil, err
	}
	seen := map[[2]string]bool{}
	for _, e := range slices.Backward(b.Events) {
		source, err := c.Entries(e)
		if err != nil {
			return nil, err
		}
		if source = e.Select(source); source == nil {
			continue
		}
		for i := range source.Entries {
			if id := [2]string{source.URL, source.Entries[i].ID}; !seen[id] && len(found) < count {
				found, seen[id] = append(found, Match{source, &source.Entries[i], e.At}), true
			}
		}
	}
	return found, nil
}

// Select returns those of the event's entries that its follower asked for. f may be nil.
func (e *Event) Select(f *entry.Feed) *entry.Feed {
	if f == nil || !e.Tracked {
		return f
	}
	selected := *f
	selected.Entries = nil
	for i := range min(len(f.Entries), len(e.Matched)) {
		if e.Matched[i] == 1 {
			selected.Entries = append(selected.Entries, f.Entries[i])
		}
	}
	return &selected
}

// A sifter tries a follower's query on the events that passed its filter.
type sifter struct {
	*Follower
	work int
	lost bool // it met an event from before the follower came, whose entries were not kept
}

// keeps reports whether the follower is to be given an event, and sets its Matched.
func (s *sifter) keeps(e *Event) (bool, error) {
	if !e.Tracked {
		return true, nil
	}
	texts, err := s.cloud.textsOf(*e)
	s.lost = s.lost || texts == nil && e.ID <= s.joined
	var matched []byte
	for i, text := range texts {
		if s.work += text.Size(); s.track.Matches(text) {
			if matched == nil {
				matched = make([]byte, len(texts))
			}
			matched[i] = 1
		}
	}
	e.Matched = string(matched)
	return matched != nil, err
}

// sift keeps the events of a batch that match. It cuts the batch short if that is much work.
func (f *Follower) sift(ctx context.Context, b Batch) (Batch, error) {
	if !sleep(ctx, f.cloud.tracking.debts.wait(f.caller)) {
		return Batch{}, errStopping
	}
	defer f.cloud.tracking.debts.add(f.caller, time.Now())
	s, all := sifter{Follower: f}, b.Events
	b.Events = nil
	for i, e := range all {
		if s.work > maxSifted {
			b.Cursor, b.More = all[i-1].ID, true
			f.cloud.tail.mu.Lock()
			f.cursor, f.waiting = b.Cursor, false
			f.cloud.tail.mu.Unlock()
			break
		}
		if keep, err := s.keeps(&e); err != nil {
			return Batch{}, err
		} else if keep {
			b.Events = append(b.Events, e)
		}
	}
	b.Missed = b.Missed || s.lost
	return b, nil
}

// latestMatches is Latest for a follower with a query.
func (f *Follower) latestMatches(ctx context.Context, n int) (Batch, error) {
	if wait := f.cloud.tracking.debts.wait(f.caller); wait > 0 {
		err := Errorf(Limited, "this address's searches take more than their share of the cloud's time, and the cloud's --unlimited "+
			"does not include it; a query that has a subscriber needs no search")
		err.RetryAfter = wait + time.Second
		return Batch{}, err
	}
	defer f.cloud.tracking.debts.add(f.caller, time.Now())
	b, err := f.latest(ctx, MaxBatch)
	s, all := sifter{Follower: f}, b.Events
	b.Events = nil
	for i := len(all) - 1; i >= 0 && err == nil && len(b.Events) < n && s.work <= maxSifted; i-- {
		var keep bool
		if keep, err = s.keeps(&all[i]); keep {
			b.Events = append(b.Events, all[i])
		}
	}
	slices.Reverse(b.Events)
	return b, err
}

// trackStreams finds the followers whose queries an event matches, so that the others sleep on.
type trackStreams struct {
	mu    sync.Mutex
	index track.Index[*Follower]
}

func (s *trackStreams) add(f *Follower) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index.Add(f, f.track)
}

func (s *trackStreams) remove(f *Follower) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index.Remove(f)
}

func (s *trackStreams) empty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.index.Len() == 0
}

// streamsMatching returns the followers that have a match among some events.
func (c *Cloud) streamsMatching(events []Event) (matched map[*Follower]struct{}, err error) {
	s := &c.tracking.streams
	if s.empty() {
		return nil, nil
	}
	matched = map[*Follower]struct{}{}
	var followers []*Follower
	for _, e := range events {
		if !e.public(c.cfg.ListAll) {
			continue
		}
		texts, err := c.textsOf(e)
		if err != nil {
			return nil, err
		}
		for _, text := range texts {
			s.mu.Lock()
			followers = s.index.Match(followers[:0], text)
			s.mu.Unlock()
			for _, f := range followers {
				matched[f] = struct{}{}
			}
		}
	}
	return matched, nil
}
