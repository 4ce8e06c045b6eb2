package sqlstore_test

import (
	"testing"

	"rsscloud/cloud"
)

func TestAnAttemptUnderWayDoesNotMakeUpForALateNotification(t *testing.T) {
	s := newStore(t)
	sub := s.subscribe(1)[0]
	for range 2 {
		s.change([]byte("news"))
	}
	// owedAfter saves a result for the subscriber, and claims what is then owed.
	owedAfter := func(r cloud.Result) []cloud.Owed {
		r.FeedID = s.feed().ID
		r.FeedURL = feedURL
		r.Key = sub.Key
		r.Due = s.now
		s.saveResults(cloud.ResultBatch{Results: []cloud.Result{r}})
		return s.claimOwed()
	}
	const lapsed = 99
	if owed := owedAfter(cloud.Result{Claim: lapsed, Late: 2}); len(owed) > 0 {
		t.Fatalf("after the newest version came late, %+v is owed, want nothing", owed)
	}
	owed := owedAfter(cloud.Result{Claim: lapsed, Late: 1})
	if len(owed) != 1 {
		t.Fatal("nothing is owed after an older version came late")
	}
	owedAfter(cloud.Result{Claim: lapsed, Late: 1})
	success := cloud.Result{Claim: owed[0].Claim, Has: 2}
	if again := owedAfter(success); len(again) != 1 || again[0].Has != 0 {
		t.Fatalf("after an attempt that a late version may have followed, %+v is owed, want it all again", again)
	}
	if owed := owedAfter(success); len(owed) > 0 {
		t.Errorf("after the next attempt, %+v is still owed", owed)
	}
}
