package sqlstore_test

import (
	"testing"

	"rsscloud/cloud"
)

func TestATrackQueryIsNotShownAsUnlistedByHand(t *testing.T) {
	s := newStore(t)
	s.subscribe(1)
	s.must(s.Withhold(t.Context(), s.feed().ID, true))
	const queryURL = "https://cloud.example.com/track?query=tide"
	_, err := s.AddQuery(t.Context(), cloud.NewQuery{URL: queryURL, Now: s.now})
	s.must(err)

	all, _, err := s.ScanFeeds(t.Context(), cloud.FeedFilter{}, 0, 10)
	s.must(err)
	if len(all) != 2 || all[0].Listing != cloud.ListingWithheld || all[1].URL != queryURL || all[1].Listing != cloud.ListingQuery {
		t.Errorf("found %+v, want the withheld feed, and then the query as neither withheld nor listed", all)
	}
	withheld, _, err := s.ScanFeeds(t.Context(), cloud.FeedFilter{Withheld: true}, 0, 10)
	s.must(err)
	if len(withheld) != 1 || withheld[0].URL != feedURL {
		t.Errorf("the filter found %+v, want only the withheld feed", withheld)
	}
}
