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
	c := ct.Start(t).Freeze()
	readers := ct.NewSite(t)
	unread := ct.NewFeed(t)
	second := ct.NewFeed(t)
	first := ct.NewFeed(t)
	unlisted := ct.NewFeed(t)
	// Each feed gets as many subscribers as its index.
	for subscribers, feed := range []*ct.Feed{unread, second, first, unlisted} {
		if feed != unlisted {
			linkFromHomePage(feed)
		}
		c.Announce(feed.URL)
		for i := range subscribers {
			c.Subscribe(readers.Reader(ct.REST, fmt.Sprint("/", i)), feed.URL)
		}
	}
	c.Advance(time.Minute)
	awaitPublicStats(t, c, 6)

	type ranked struct {
		URL         string `xml:"xmlUrl,attr"`
		Subscribers int
	}
	ct.Equal(t, "the JSON", decode[struct{ Feeds []ranked }](t, c.Get("/api/popular")).Feeds, []ranked{
		{URL: first.URL, Subscribers: 2},
		{URL: second.URL, Subscribers: 1},
	})
	wantByLimit := map[string][]ranked{
		"":  {{URL: first.URL}, {URL: second.URL}},
		"1": {{URL: first.URL}},
	}
	for limit, want := range wantByLimit {
		var opml struct {
			Outlines []ranked `xml:"body>outline"`
		}
		body := c.Get("/popular.opml", "limit", limit).WantOK().Body
		ct.Must(t, xml.Unmarshal([]byte(body), &opml))
		ct.Equal(t, "the OPML", opml.Outlines, want)
	}
	ct.Contains(t, c.Get("/popular.opml", "limit", "0").WantStatus(http.StatusBadRequest).Body, "from 1 to 5000")
}
