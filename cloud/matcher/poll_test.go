package matcher_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"rsscloud/cloud"
	"rsscloud/discovery"
	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

// publishTides publishes matches for the query "tide" in one change, and returns their titles, newest first.
func publishTides(c *ct.Cloud, feed *ct.Feed, first, count int) (titles []string) {
	for i := range count {
		titles = append(titles, fmt.Sprint("tide ", first+count-1-i))
	}
	feed.SetPosts(titles...)
	c.Announce(feed.URL)
	return titles
}

func nextPath(c *ct.Cloud, page ct.Reply) string {
	return strings.TrimPrefix(discovery.HeaderLink(page.Header["Link"], "next"), c.URL)
}

func TestAReaderWhoOnlyPollsGetsAMatchThatASearchWouldNoLongerFind(t *testing.T) {
	c := ct.StartFrozen(t, listEverything)
	feed := ct.NewFeed(t)
	c.Announce(feed.URL)
	first := c.Get("/track", "query", "tide").WantOK()
	ct.Contains(t, first.Body, "Collecting has begun: every match since "+c.Now().UTC().Format(time.RFC3339))
	c.With("If-None-Match", first.Header.Get("ETag")).Get("/track", "query", "tide").WantStatus(http.StatusNotModified)

	c.Publish(feed, "tide")
	c.Restart()
	c.Advance(3 * 24 * time.Hour) // The entries that a search reads are kept for a day.
	c.Sweep()
	ct.Equal(t, "matches", ct.Titles(t, c.Get("/track", "query", "tide").Body), []string{"tide"})
}

func TestPollsKeepAQueryWantedUntilTheyStop(t *testing.T) {
	c := ct.StartFrozen(t, listEverything)
	feed := ct.NewFeed(t)
	for range 3 {
		c.Get("/track", "query", "tide").WantOK()
		c.Advance(6 * 24 * time.Hour)
		c.Sweep()
	}
	c.Publish(feed, "tide")
	ct.Equal(t, "matches", len(c.History(topicOf(c, "tide"), cloud.RecordMatch)), 1)

	c.Advance(2 * 24 * time.Hour)
	c.Sweep()
	c.Publish(feed, "tide again")
	ct.Equal(t, "matches", len(c.History(topicOf(c, "tide"), cloud.RecordMatch)), 1)
}

func TestPollsCountAgainstTheLimitOfQueries(t *testing.T) {
	c := ct.StartFrozen(t, func(cfg *server.Config) { cfg.Unlimited = nil })
	for i := range cloud.MaxQueriesPerCaller {
		c.Get("/track", "query", fmt.Sprint("w", i)).WantOK()
	}
	c.Get("/track", "query", "one more").WantStatus(http.StatusTooManyRequests).WantRefusal("200 queries")
	c.Get("/track", "query", "w0").WantOK()
}

func TestNextLinksLeadToEveryMatchOnceWhileMoreCome(t *testing.T) {
	c := ct.StartFrozen(t, listEverything)
	feed := ct.NewFeed(t)
	c.Get("/track", "query", "tide").WantOK()
	var want []string
	for _, count := range []int{30, 170, 100} {
		want = slices.Concat(publishTides(c, feed, len(want), count), want)
	}

	var got []string
	pages := 0
	for path := "/track?query=tide"; path != ""; pages++ {
		page := c.Get(path).WantOK()
		got = append(got, ct.Titles(t, page.Body)...)
		path = nextPath(c, page)
		if path != "" {
			ct.Contains(t, page.Body, `<link rel="next" href="`+c.URL+strings.ReplaceAll(path, "&", "&amp;"))
		}
		publishTides(c, feed, 1000+10*pages, 10)
	}
	ct.Equal(t, "matches", got, want)
	ct.Equal(t, "pages", pages, 3)
	c.Get("/track", "query", "tide", "before", "yesterday").WantStatus(http.StatusBadRequest)
}

func TestAPageGrowsToHoldAllSinceItsReadersLastOne(t *testing.T) {
	c := ct.StartFrozen(t, listEverything)
	feed := ct.NewFeed(t)
	tag := ""
	poll := func() ct.Reply {
		page := c.With("If-None-Match", tag).Get("/track", "query", "tide")
		tag = page.Header.Get("ETag")
		return page
	}
	poll()
	for round := range 2 {
		want := publishTides(c, feed, 250*round, 250)
		ct.Equal(t, "matches", ct.Titles(t, poll().WantOK().Body), want)
		poll().WantStatus(http.StatusNotModified)
	}

	want := publishTides(c, feed, 500, 1100)
	page := poll().WantOK()
	ct.Equal(t, "the largest page", ct.Titles(t, page.Body), want[:1000])
	ct.Equal(t, "the rest", ct.Titles(t, c.Get(nextPath(c, page)).Body), want[1000:])
}
