package matcher

import (
	"iter"
	"slices"
	"time"

	"rsscloud/cloud"
)

const (
	// maxChange is the bytes of entries after which a query's further matches go into its next version.
	maxChange = 1 << 20
	// maxGathered bounds the memory of a gathering, which is eight bytes for each match.
	maxGathered = 2 << 20

	// A change costs about as much to save and send whether it has one match or many. So while entries keep coming, matches
	// wait for more a few times as long as their changes will take, and never longer than maxGatherTime.
	timePerChange = 200 * time.Microsecond
	maxGatherTime = 3 * time.Second
	// lull is the pause after which entries count as having stopped.
	lull = 25 * time.Millisecond
)

// A queryNumber is the place of a query in a run's list of them.
type queryNumber = int32

// A gathering holds the matches that wait to be committed. It keeps them in the order in which they were found, which takes
// no look-up for each, and sorts them by query only at the end.
type gathering struct {
	entries []gatheredEntry
	matches []queryNumber // those of the first entry, then those of the second, and so on
	counts  []int32       // of the matches of each query
	queries int           // how many have any

	firstAt, lastAt time.Time // when entries were added, in real time
}

type gatheredEntry struct {
	id      int64
	bytes   int
	isNew   bool
	matches int // set by add
}

// add notes that an entry matches some queries.
func (g *gathering) add(e gatheredEntry, queries []queryNumber) {
	g.lastAt = time.Now()
	if len(g.entries) == 0 {
		g.firstAt = g.lastAt
	}
	e.matches = len(queries)
	g.entries = append(g.entries, e)
	g.matches = append(g.matches, queries...)
	for _, q := range queries {
		if missing := int(q) + 1 - len(g.counts); missing > 0 {
			g.counts = append(g.counts, make([]int32, missing)...)
		}
		if g.counts[q] == 0 {
			g.queries++
		}
		g.counts[q]++
	}
}

func (g *gathering) isFull() bool { return len(g.matches) >= maxGathered }

// timeLeft returns how much longer the matches may wait while entries keep coming.
func (g *gathering) timeLeft() time.Duration {
	patience := min(time.Duration(g.queries)*timePerChange, maxGatherTime)
	return time.Until(g.firstAt.Add(patience))
}

// timeLeftIfIdle returns how much longer they may wait if no entry comes.
func (g *gathering) timeLeftIfIdle() time.Duration {
	return min(g.timeLeft(), time.Until(g.lastAt.Add(lull)))
}

// changes yields the next versions of the queries' feeds, whose ids it is given. They come in the order of the queries,
// because neighbours share the store's pages.
func (g *gathering) changes(feedIDs []int64) iter.Seq[cloud.MatchedChange] {
	return func(yield func(cloud.MatchedChange) bool) {
		rest := g.entriesByQuery()
		for q, count := range g.counts {
			places := rest[:count]
			rest = rest[count:]
			for len(places) > 0 {
				change := g.firstChange(feedIDs[q], places)
				places = places[len(change.Entries):]
				if !yield(change) {
					return
				}
			}
		}
	}
}

// entriesByQuery returns the places in g.entries of the first query's matches, then those of the second, and so on. It is a
// counting sort.
func (g *gathering) entriesByQuery() []int32 {
	next := slices.Clone(g.counts)
	var start int32
	for q, count := range g.counts {
		next[q] = start
		start += count
	}
	places := make([]int32, len(g.matches))
	rest := g.matches
	for place, e := range g.entries {
		for _, q := range rest[:e.matches] {
			places[next[q]] = int32(place)
			next[q]++
		}
		rest = rest[e.matches:]
	}
	return places
}

// firstChange returns a change with as many of some entries as fit in one, and with at least one.
func (g *gathering) firstChange(feedID int64, places []int32) cloud.MatchedChange {
	count, bytes := 0, 0
	for _, place := range places {
		bytes += g.entries[place].bytes
		if count > 0 && bytes > maxChange {
			break
		}
		count++
	}
	change := cloud.MatchedChange{FeedID: feedID, Entries: make([]int64, count)}
	for i, place := range places[:count] {
		e := &g.entries[place]
		change.Entries[i] = e.id
		change.HasNew = change.HasNew || e.isNew
	}
	return change
}
