package track_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"rsscloud/discovery/entry"
	"rsscloud/internal/corpus"
	"rsscloud/track"
)

func textOf(e entry.Entry) *track.Text {
	return track.Read(&entry.Feed{URL: "https://feeds.example/rss"}, &e)
}

func TestIndexEqualsTryingEveryQuery(t *testing.T) {
	for seed := range uint64(8) {
		c := corpus.New(seed, 20<<seed)
		var x track.Index[int]
		queries := make([]*track.Query, 300)
		found := 0
		for round := range 400 {
			for i := range 5 { // Add, replace or remove a few queries.
				id := (round*5 + i) * 7 % len(queries)
				q := newQuery(t, c.Tangle(i%4))
				if (round+i)%7 == 0 {
					x.Remove(id)
					queries[id] = nil
				} else {
					x.Add(id, q)
					queries[id] = q
				}
			}
			text := textOf(c.Entry(20))
			var want []int
			for id, q := range queries {
				if q != nil && q.Matches(text) {
					want = append(want, id)
				}
			}
			if got := slices.Sorted(slices.Values(x.Match(nil, text))); !slices.Equal(got, want) {
				t.Fatalf("seed %d, round %d: the index found %v, want %v", seed, round, got, want)
			}
			found += len(want)
		}
		if found < 1000 {
			t.Errorf("seed %d: only %d matches, which is too few to prove anything", seed, found)
		}
	}
}

func TestIndexTriesFewQueriesOfAnyShape(t *testing.T) {
	const queries = 1000
	text := textOf(entry.Entry{Title: "a w7", Link: "https://s7.example/", Point: &entry.Point{Lat: 0.7, Lon: 1}})
	for name, c := range map[string]struct {
		query   func(i int) track.Parameters
		matches int
	}{
		"site":     {func(i int) track.Parameters { return track.Parameters{Terms: fmt.Sprintf("site:s%d.example", i)} }, 1},
		"negation": {func(i int) track.Parameters { return track.Parameters{Terms: fmt.Sprintf("-w%d -x", i)} }, queries - 1},
		"common":   {func(i int) track.Parameters { return track.Parameters{Terms: fmt.Sprintf("a w%d", i)} }, 1},
		"radius": {func(i int) track.Parameters {
			return track.Parameters{Lat: fmt.Sprint(float64(i%900) / 10), Lon: fmt.Sprint(1 + i/900*90), Within: "5"}
		}, 1},
	} {
		var x track.Index[int]
		for i := range queries {
			x.Add(i, newQuery(t, c.query(i)))
		}
		for range 50 { // The index learns from these that "a" is common.
			x.Match(nil, text)
		}
		before := x.Tried()
		got := len(x.Match(nil, text))
		tried := x.Tried() - before
		if got != c.matches || tried > 5 {
			t.Errorf("%s: %d matches from %d tries, want %d from 5 at most", name, got, tried, c.matches)
		}
	}
}

// heapBytes returns the size of the live heap.
func heapBytes() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}

// BenchmarkMatch reads entries of about 300 words of HTML, and finds which of many distinct queries each one matches.
func BenchmarkMatch(b *testing.B) {
	for _, queries := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint("queries=", queries), func(b *testing.B) {
			c := corpus.New(1, 200_000)
			entries := make([]entry.Entry, 5000)
			for i := range entries {
				entries[i] = c.Entry(300)
			}
			before := heapBytes()
			var x track.Index[int64]
			known := map[string]bool{}
			for x.Len() < queries {
				if q := newQuery(b, c.Query()); !known[q.Encode()] {
					known[q.Encode()] = true
					x.Add(int64(x.Len()), q)
				}
			}
			var ids []int64
			found := 0
			for i := 0; b.Loop(); i++ {
				ids = x.Match(ids[:0], textOf(entries[i%len(entries)]))
				found += len(ids)
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "entries/s")
			b.ReportMetric(float64(found)/float64(b.N), "matches/entry")
			b.ReportMetric((heapBytes()-before)/1e6, "index-MB")
			b.ReportMetric(float64(x.Tried())/float64(b.N), "tried/entry")
			runtime.KeepAlive(entries)
		})
	}
}
