package web_test

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"testing"
	"time"

	ct "rsscloud/internal/cloudtest"
)

func TestPopularFeedsAreTheListedWithMostSubscribers(t *testing.T) {
	t.Parallel()
	c, readers := ct.Start(t).Freeze(), ct.NewSite(t)
	unread, second, first, unlisted := ct.NewFeed(t), ct.NewFeed(t), ct.NewFeed(t), ct.NewFeed(t)
	for subscribers, feed := range []*ct.Feed{unread, second, first, unlisted} {
		if feed != unlisted {
			link(feed)
		}
		c.Announce(feed.URL)
		for i := range subscribers {
			c.Subscribe(readers.Reader(ct.REST, fmt.Sprint("/", i)), feed.URL)
		}
	}
	c.Advance(time.Minute)
	awaitSurvey(t, c, 6)

	type ranked struct {
		URL         string `xml:"xmlUrl,attr"`
		Subscribers int
	}
	equal(t, "the JSON", decode[struct{ Feeds []ranked }](t, c.Get("/api/popular")).Feeds, []ranked{{first.URL, 2}, {second.URL, 1}})
	for limit, want := range map[string][]ranked{"": {{URL: first.URL}, {URL: second.URL}}, "1": {{URL: first.URL}}} {
		var opml struct {
			Outlines []ranked `xml:"body>outline"`
		}
		if err := xml.Unmarshal([]byte(c.Get("/popular.opml", "limit", limit).WantOK().Body), &opml); err != nil {
			t.Fatal(err)
		}
		equal(t, "the OPML", opml.Outlines, want)
	}
	ct.Contains(t, c.Get("/popular.opml", "limit", "0").WantStatus(http.StatusBadRequest).Body, "from 1 to 5000")
}
