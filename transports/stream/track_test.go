package stream_test

import (
	"fmt"
	"testing"
	"time"

	"rsscloud/internal/cloudtest"
)

func TestEveryRouteIsWokenByAMatchAndSendsOnlyThat(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t)
	feed := listedFeed(t)
	other := listedFeed(t)
	private := cloudtest.NewFeed(t)
	c.Announce(feed.URL)
	c.Announce(other.URL)
	c.Advance(time.Minute)
	routes := follow(t, c, "track", "tide -barge", "entries", "true")
	barges := follow(t, c, "track", "barge", "entries", "true")
	text := open(t, c, "/stream.txt", "track", "tide -barge")
	atom := open(t, c, "/atom-stream.xml", "track", "tide -barge").atom()

	c.Publish(private, "private tide")
	c.Publish(other, "ferry")
	feed.Post("tide and barge")
	c.Publish(feed, "Spring tide")
	for want, routes := range map[string]map[string]func() message{"Spring tide": routes, "tide and barge": barges} {
		for path, next := range routes {
			if m := next(); m.URL != feed.URL || len(m.Entries) != 1 || m.Entries[0].Title != want {
				t.Errorf("%s sent %+v, want %s", path, m, want)
			}
		}
	}
	if got := text.line(); got != feed.URL {
		t.Errorf("/stream.txt sent %q", got)
	}
	cloudtest.Contains(t, fmt.Sprint(skipTicks(atom)), "Spring tide")
	rss := c.Get("/changes.rss", "track", "tide -barge").WantOK().Body
	cloudtest.Contains(t, rss, feed.URL, "track=tide+-barge")
	cloudtest.Lacks(t, rss, other.URL, private.URL)
}
