package stream_test

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

// withRoomFor limits the feeds that the test's own address may follow.
func withRoomFor(feeds int) func(*server.Config) {
	return func(cfg *server.Config) {
		cfg.Unlimited = nil
		cfg.Cloud.MaxFeedsPerCaller = feeds
	}
}

// Each entry repeats its feed's authors and base, so a small feed can stand for gigabytes.
func TestEntriesThatExpandFarComeInSeveralEvents(t *testing.T) {
	const count = 1500
	long := strings.Repeat("a", 3900)
	var items, entries strings.Builder
	for i := range count {
		fmt.Fprintf(&items, "<item><guid>%d</guid></item>", i)
		fmt.Fprintf(&entries, `<entry><link href="%d"/></entry>`, i)
	}
	for name, body := range map[string]string{
		"authors":  cloudtest.RSS("<author>"+long+"</author>", items.String()),
		"subtitle": cloudtest.RSS("<description>"+long+"</description>", items.String()),
		"links":    `<feed xml:base="/` + long + `/">` + entries.String() + "</feed>",
	} {
		t.Run(name, func(t *testing.T) {
			c := cloudtest.Start(t)
			feed := cloudtest.NewFeed(t)
			start := poll(t, c, "url", feed.URL, "entries", "true").Next
			feed.OnFetch(cloudtest.Answer(http.StatusOK, body))
			c.Announce(feed.URL)

			got := 0
			for cursor := start; got < count; {
				reply := poll(t, c, "url", feed.URL, "entries", "true", "since", cursor)
				if len(reply.Events) == 0 {
					t.Fatalf("the stream ended after %d of %d entries", got, count)
				}
				for _, e := range reply.Events {
					if len(e.Entries)*len(long) > 2<<20 {
						t.Errorf("one event has %d entries", len(e.Entries))
					}
					got += len(e.Entries)
				}
				cursor = reply.Next
			}
			cloudtest.Equal(t, "entries", got, count)
			cloudtest.Equal(t, "events for a stream without entries", len(poll(t, c, "url", feed.URL, "since", start).Events), 1)
		})
	}
}

func TestLongSpellingCountsAsManyFeeds(t *testing.T) {
	c := cloudtest.Start(t, withRoomFor(20))
	feed := cloudtest.NewFeed(t)
	long := feed.URL + "#" + strings.Repeat("a", 4000)
	first := dial(t, c, "url", long)
	second := dial(t, c, "firehose", "false")
	cloudtest.Contains(t, second.exchange(fmt.Sprintf(`{"add":[%q]}`, long)).Error, "more than 20 feeds")
	first.exchange(fmt.Sprintf(`{"drop":[%q]}`, feed.URL))
	if answer := second.exchange(fmt.Sprintf(`{"add":[%q]}`, long)); answer.Error != "" {
		t.Errorf("a drop made no room: %s", answer.Error)
	}
}

func TestListIsLimitedInBytes(t *testing.T) {
	c := cloudtest.Start(t)
	site := cloudtest.NewSite(t)
	urls := func(folder string, n int) (all []string) {
		for i := range n {
			all = append(all, fmt.Sprint(site.URL, folder, i, strings.Repeat("é", 420), "#", strings.Repeat("a", 1680))) // 5 kB in its two spellings
		}
		return all
	}
	list := "/lists/" + newList(t, c, urls("/a", 200)...)
	reply := c.Do(http.MethodPatch, list, "text/plain; charset=utf-8", strings.Join(urls("/b", 6500), "\n"))
	cloudtest.Contains(t, reply.WantStatus(http.StatusBadRequest).Body, "32 MiB")
}

func TestRefusedEditDropsNothing(t *testing.T) {
	c := cloudtest.Start(t, withRoomFor(3))
	listed := cloudtest.NewFeed(t)
	own := listedFeed(t)
	spare := cloudtest.NewFeed(t)
	list := newList(t, c, listed.URL)
	poll(t, c, "url", spare.URL)
	s := dial(t, c, "list", list, "url", own.URL)
	firehose := dial(t, c)
	dial(t, c, "url", own.URL) // takes the last place
	edit := func(drop string, add ...string) string {
		return fmt.Sprintf(`{"drop":[%q],"add":["%s"]}`, drop, strings.Join(add, `","`))
	}
	c.Do(http.MethodPatch, "/lists/"+list, "", edit(listed.URL, own.URL, spare.URL)).WantStatus(http.StatusTooManyRequests)
	for _, s := range []socket{s, firehose} {
		cloudtest.Contains(t, s.exchange(edit(own.URL, listed.URL, spare.URL)).Error, "more than 3 feeds")
	}
	for _, feed := range []*cloudtest.Feed{listed, own} {
		c.Publish(feed, "news")
	}
	c.Advance(time.Minute) // for the listing
	events := []message{s.event(), s.event(), firehose.event()}
	want := []string{listed.URL, own.URL, own.URL}
	for i, got := range events {
		if got.URL != want[i] {
			t.Errorf("event %d is %+v, want one of %s", i, got, want[i])
		}
	}
}

func TestRefusedURLsSecretsStayOutOfTheLog(t *testing.T) {
	c := cloudtest.Start(t)
	host := cloudtest.NewSite(t).Addr.String()
	for _, url := range []string{"ftp://ann:hush@" + host, "ftp://hush@" + host, "ann:hush@" + host, "ftp://" + host + "/rss?key=hush-hush-hush"} {
		c.Do(http.MethodPost, "/lists", "", url).WantStatus(http.StatusBadRequest)
		c.Get("/poll", "url", url).WantStatus(http.StatusBadRequest)
	}
	cloudtest.Contains(t, c.Log.String(), "call refused")
	cloudtest.Lacks(t, c.Log.String(), "hush")
}

func TestStalledClientsShareALargeEvent(t *testing.T) {
	c := cloudtest.Start(t)
	feed := cloudtest.NewFeed(t)
	cursor := poll(t, c, "url", feed.URL, "entries", "true").Next
	since := fmt.Sprint(c.Now().Unix() - 1)
	feed.OnFetch(cloudtest.Answer(http.StatusOK, cloudtest.RSS("<item><title>big</title><description>"+strings.Repeat(`"`, 4e6)+"</description></item>")))
	c.Announce(feed.URL)
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for _, path := range []string{"/events", "/poll", "/ws", "/atom-stream.xml"} {
		// stall reads until the event has begun, and no further.
		stall := func(spelling int) {
			start := cursor
			if path == "/atom-stream.xml" {
				start = since
			}
			query := []string{"url", fmt.Sprint(feed.URL, "#", spelling), "entries", "true", "since", start}
			var from io.Reader
			if path == "/ws" {
				_, message, err := dial(t, c, query...).Reader(deadlineCtx(t))
				must(t, err)
				from = message
			} else {
				from = open(t, c, path, query...).lines
			}
			_, err := io.CopyN(io.Discard, from, 1000)
			must(t, err)
		}
		stall(0)
		before := heap()
		for i := range 5 {
			stall(1 + i)
		}
		if grown := heap() - before; grown > 4e6 {
			t.Errorf("%s: five more clients hold %d bytes", path, grown)
		}
	}
}

func TestLargeEventArrivesWholeBetweenSmallOnes(t *testing.T) {
	c := cloudtest.Start(t)
	feed := cloudtest.NewFeed(t)
	routes := follow(t, c, "url", feed.URL, "entries", "true")
	atom := open(t, c, "/atom-stream.xml", "url", feed.URL).atom()
	titles := []string{"before", strings.Repeat("large", 20_000), "after"}
	for _, title := range titles {
		c.Publish(feed, title)
	}
	for _, title := range titles {
		for route, next := range routes {
			if got := next().Entries; len(got) != 1 || got[0].Title != title {
				t.Errorf("%s: got %.80v, want %.20s", route, got, title)
			}
		}
		if got := skipTicks(atom).Titles; len(got) != 1 || got[0] != title {
			t.Errorf("Atom: got %.80v, want %.20s", got, title)
		}
	}
}
