package sqlstore_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"rsscloud/cloud"
	"rsscloud/internal/pgtest"
)

// numberedFeeds returns the feeds with the numbers from first up to end. Their URLs sort in that order.
func numberedFeeds(first, end int) (feeds []cloud.FollowedFeed) {
	for i := first; i < end; i++ {
		feeds = append(feeds, cloud.FollowedFeed{URL: fmt.Sprintf("https://blog.example.com/%05d.xml", i)})
	}
	return feeds
}

func urlsOf(feeds []cloud.FollowedFeed) (urls []string) {
	for _, f := range feeds {
		urls = append(urls, f.URL)
	}
	return urls
}

// addList makes a list that holds some feeds.
func (s *store) addList(id string, feeds []cloud.FollowedFeed) {
	s.must(s.AddList(s.t.Context(), id, "192.0.2.1/32", s.now))
	s.must(s.EditList(s.t.Context(), id, feeds, nil))
}

// noticedURLs returns the URLs in each new notice of an edit of a list.
func (s *store) noticedURLs(id string) (notices [][]string) {
	posted, err := s.Notices(s.t.Context())
	s.must(err)
	for _, n := range posted {
		lines := strings.Split(n.Key, "\n")
		if n.Kind == "list-feeds" && lines[0] == id {
			notices = append(notices, lines[1:])
		}
	}
	return notices
}

func TestListFeedsAmongReturnsWhatListFeedsDoes(t *testing.T) {
	s := newStore(t)
	held := numberedFeeds(0, 200)
	held[150].Spelled = "https://BLOG.example.com/00150.xml"
	s.addList("ours", held)
	s.addList("another", numberedFeeds(200, 210))
	s.must(s.FollowFeeds(t.Context(), cloud.FollowRequest{
		Feeds: []*cloud.FollowedFeed{&held[151]}, Now: s.now, Until: s.now.Add(time.Hour), EntriesUntil: s.now.Add(time.Minute),
	}))
	all, err := s.ListFeeds(t.Context(), "ours")
	s.must(err)
	if all[150].Spelled == "" || all[151].ID == 0 || all[151].EntriesUntil.IsZero() {
		t.Fatalf("ListFeeds filled in %+v", all[150:152])
	}

	// These are out of order, and include repeats and feeds that the list does not hold.
	asked := urlsOf(slices.Concat(numberedFeeds(180, 223), numberedFeeds(100, 190)))
	got, err := s.sql().ListFeedsAmong(t.Context(), "ours", asked)
	s.must(err)
	if !slices.Equal(got, all[100:]) {
		t.Errorf("got %+v\nwant %+v", got, all[100:])
	}

	s.must(s.DeleteList(t.Context(), "ours"))
	if got, err := s.sql().ListFeedsAmong(t.Context(), "ours", asked); len(got) > 0 || err != nil {
		t.Errorf("a deleted list holds %d feeds (%v)", len(got), err)
	}
}

func TestEditOfAListTellsOtherNodesItsURLs(t *testing.T) {
	t.Parallel()
	editor, other := newCluster(t)
	drop := numberedFeeds(0, 3)
	editor.addList("ours", drop)
	other.noticedURLs("ours")

	add := numberedFeeds(3, 1200)
	add[0].URL += "?caf\xe9"
	editor.must(editor.EditList(t.Context(), "ours", add, drop))
	notices := other.noticedURLs("ours")
	if len(notices) != 2 || len(notices[0]) != 1000 {
		t.Fatalf("got %d notices, want one of 1,000 URLs and one of the rest", len(notices))
	}
	if !slices.Equal(slices.Concat(notices...), urlsOf(slices.Concat(drop, add))) {
		t.Error("the notices do not name exactly the URLs that were dropped and added")
	}
}

func TestEditThatFailsHalfwayTellsOfWhatItCommitted(t *testing.T) {
	t.Parallel()
	editor, other := newCluster(t)
	editor.addList("ours", nil)
	add := numberedFeeds(0, 300)
	pgtest.Exec(t, editor.data, `ALTER TABLE list_feeds ADD CHECK (url <> '`+add[250].URL+`')`)
	if err := editor.EditList(t.Context(), "ours", add, nil); err == nil {
		t.Fatal("the edit did not fail")
	}

	committed, err := other.ListFeeds(t.Context(), "ours")
	other.must(err)
	learned, err := other.sql().ListFeedsAmong(t.Context(), "ours", slices.Concat(other.noticedURLs("ours")...))
	other.must(err)
	if len(committed) == 0 || !slices.Equal(learned, committed) {
		t.Errorf("the other node learns of %d feeds, and %d were committed", len(learned), len(committed))
	}
}
