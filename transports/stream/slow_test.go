package stream_test

import (
	"fmt"
	"strings"
	"testing"

	"rsscloud/internal/cloudtest"
)

func TestStalledClientsSlowNobodyAndLearnWhatTheyMissed(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t)
	feed := cloudtest.NewFeed(t)
	query := []string{"url", feed.URL, "entries", "true"}
	prompt := open(t, c, "/events", query...)
	stalledEvents := open(t, c, "/events", query...)
	stalledAtom := open(t, c, "/atom-stream.xml", query...)
	open(t, c, "/events", query...) // these never read, and must not hold up the stop
	open(t, c, "/atom-stream.xml", query...)
	dial(t, c, query...)

	// Each entry has 128 kB, so that together they overflow the sockets' own buffers.
	const changes = 24
	const each = 4 // entries in a change
	for i := range changes {
		var titles []string
		for j := range each {
			titles = append(titles, fmt.Sprint(i, "-", j))
		}
		feed.OnFetch(cloudtest.Answer(200, cloudtest.RSS(longItems(titles)...)))
		c.Announce(feed.URL)
		if e := prompt.event(); e.ID != c.EventID(i+1) || len(e.Entries) != each {
			t.Fatalf("the prompt client got event %s with %d entries", e.ID, len(e.Entries))
		}
	}
	for i := range changes {
		if e := stalledEvents.event(); e.ID != c.EventID(i+1) || e.Missed {
			t.Fatalf("a client with a cursor got event %q for %d", e.ID, i+1)
		}
	}
	// Each entry is either sent or counted. Whether any is dropped depends on how long the client was stalled.
	next := stalledAtom.atom()
	accounted := 0
	for accounted < changes*each {
		part := next()
		accounted += part.Missed + len(part.Titles)
	}
	if accounted != changes*each {
		t.Errorf("the Atom stream accounted for %d entries of %d", accounted, changes*each)
	}
	c.Stop()
}

func longItems(titles []string) (items []string) {
	for _, title := range titles {
		items = append(items, "<item><title>"+title+"</title><description>"+strings.Repeat("word ", 128<<10/5)+"</description></item>")
	}
	return items
}
