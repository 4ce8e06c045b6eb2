package sqlstore_test

import (
	"fmt"
	"testing"
	"time"

	"rsscloud/cloud"
	ct "rsscloud/internal/cloudtest"
)

func (s *store) subscribeTo(url string, subscribers int) {
	g := cloud.Grant{Now: s.now, Expires: s.now.Add(time.Hour)}
	for i := range subscribers {
		sub := cloud.Subscription{Topic: url, Callback: fmt.Sprint("https://reader.example.com/", i), Protocol: cloud.REST}
		g.Leases = append(g.Leases, cloud.Lease{Subscription: sub, FeedURL: url})
	}
	_, err := s.Subscribe(s.t.Context(), g)
	s.must(err)
}

func TestChangesOfManyQueriesAreEachSavedAndAnnouncedOnce(t *testing.T) {
	s := newStore(t)
	ctx := t.Context()
	const queryCount = 123 // This takes groups of every size.
	subscribersOf := func(i int) int { return [...]int{0, 1, 2, 1, 20}[i%5] }
	for i := range queryCount {
		url := fmt.Sprint("https://cloud.example.com/track?query=w", i)
		s.ok(s.AddQuery(ctx, cloud.NewQuery{URL: url, Now: s.now}))
		s.subscribeTo(url, subscribersOf(i))
	}
	queries, err := s.Queries(ctx, 0, queryCount)
	s.must(err)
	tracker, err := s.TakeTracker(ctx)
	s.must(err)

	const firstID = 1000 * cloud.EntriesPerEvent
	// record gives every query one change for each entry, and returns the fan-outs that start, by their feeds.
	record := func(entries ...int64) map[int64]cloud.FanOut {
		matches := cloud.Matches{Run: tracker.Run, Now: s.now}
		for _, q := range queries {
			for _, e := range entries {
				matches.Changes = append(matches.Changes, cloud.MatchedChange{FeedID: q.FeedID, Entries: []int64{firstID + e}, HasNew: e == 1})
			}
		}
		started, err := s.RecordMatches(ctx, matches)
		s.must(err)
		byFeed := map[int64]cloud.FanOut{}
		for _, f := range started {
			byFeed[f.FeedID] = f
		}
		return byFeed
	}

	started := record(1, 2)
	var finished cloud.ResultBatch
	for i, q := range queries {
		f, ok := started[q.FeedID]
		ct.Equal(t, "started", ok, subscribersOf(i) > 0)
		if ok {
			ct.Equal(t, "fan-out", fmt.Sprint(f.FeedURL, f.From, f.To, f.News), fmt.Sprint(q.URL, 0, 2, cloud.NewsEntries))
			ct.Equal(t, "subscribers at hand", len(f.All), subscribersOf(i)%20)
			finished.Progress = append(finished.Progress, cloud.Progress{FanOut: f, At: s.now, Finished: true})
		}
	}
	// The second entry comes again, as after a crash. The third waits for the fan-outs that are running.
	ct.Equal(t, "fan-outs", len(record(2, 3)), 0)
	next := s.saveResults(finished)
	ct.Equal(t, "next fan-outs", len(next), len(started))
	for _, f := range next {
		ct.Equal(t, "versions", []int64{f.From, f.To}, []int64{2, 3})
	}

	for _, q := range queries {
		ids, err := s.MatchedIDs(ctx, q.FeedID, 3)
		s.must(err)
		ct.Equal(t, "entries", ids, []int64{firstID + 3})
	}
	events, err := s.Events(ctx, cloud.Scan{Through: firstID, Limit: 1000})
	s.must(err)
	news := map[int64][]cloud.News{}
	for _, e := range events {
		news[e.FeedID] = append(news[e.FeedID], e.News)
	}
	for _, q := range queries {
		ct.Equal(t, "events", news[q.FeedID], []cloud.News{cloud.NewsEntries, cloud.NewsEdits, cloud.NewsEdits})
	}
}
