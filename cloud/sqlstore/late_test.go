package sqlstore_test

import (
	"testing"

	"rsscloud/cloud"
)

func TestAnAttemptUnderWayDoesNotMakeUpForALateNotification(t *testing.T) {
	s := newStore(t)
	sub := s.subscribe(1)[0]
	for range 2 {
		_, err := s.RecordCheck(t.Context(), s.changeOf(s.feed(), []byte("news")))
		s.must(err)
	}
	settle := func(r cloud.Result) []cloud.Owed {
		r.FeedID, r.FeedURL, r.Key, r.Due = s.feed().ID, feedURL, sub.Key, s.now
		_, err := s.SaveResults(t.Context(), cloud.ResultBatch{Now: s.now, Results: []cloud.Result{r}})
		s.must(err)
		owed, _, err := s.ClaimOwed(t.Context(), s.now, 1)
		s.must(err)
		return owed
	}
	const lapsed = 99
	if owed := settle(cloud.Result{Claim: lapsed, Late: 2}); len(owed) > 0 {
		t.Fatalf("after the newest version came late, %+v is owed, want nothing", owed)
	}
	owed := settle(cloud.Result{Claim: lapsed, Late: 1})
	if len(owed) != 1 {
		t.Fatal("nothing is owed after an older version came late")
	}
	settle(cloud.Result{Claim: lapsed, Late: 1})
	success := cloud.Result{Claim: owed[0].Claim, Has: 2}
	if again := settle(success); len(again) != 1 || again[0].Has != 0 {
		t.Fatalf("after an attempt that a late version may have followed, %+v is owed, want it all again", again)
	}
	if owed := settle(success); len(owed) > 0 {
		t.Errorf("after the next attempt, %+v is still owed", owed)
	}
}
