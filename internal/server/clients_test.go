package server_test

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	ct "rsscloud/internal/cloudtest"
)

// Each test here behaves as one real client of hubs does.

// refuseUnless is a Hook that answers 404 unless the query has these names and values.
func refuseUnless(query ...string) ct.Hook {
	return func(w http.ResponseWriter, r *ct.Request) bool {
		for pair := range slices.Chunk(query, 2) {
			if r.Query.Get(pair[0]) != pair[1] {
				return ct.Answer(http.StatusNotFound, "")(w, r)
			}
		}
		return false
	}
}

func TestFreshRSS(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	r := ct.NewSite(t).Reader(ct.PuSH, "/api/pshb.php?k=5e1f")
	feed.SetHead(`<atom:link rel="self" href="` + feed.URL + `"/>`)
	feed.SetPosts(strings.Repeat("An archive longer than FreshRSS reads. ", 90_000))
	r.OnTest(refuseUnless("k", "5e1f", "hub.mode", "subscribe"))
	c.Post("/websub", "hub.verify", "sync", "hub.mode", "subscribe", "hub.topic", feed.URL, "hub.callback", r.Callback).WantOK()
	if lease, _ := strconv.Atoi(ct.LastTest(t, r).Query.Get("hub.lease_seconds")); lease <= 23*60*60 {
		t.Errorf("a lease of %d seconds would be renewed at every refresh", lease)
	}
	c.Publish(feed, "news")
	body := r.Want(1).Text
	ct.Equal(t, "entries", ct.Titles(t, body[:min(len(body), 3<<20)]), []string{"news"})
	ct.Contains(t, body, `rel="self"`)

	r.OnNotify(ct.Answer(http.StatusGone, "")) // it has dropped the feed
	c.Publish(feed, "unwanted")
	c.Advance(10*ct.Day - time.Hour)
	c.Publish(feed, "still unwanted")
	ct.Equal(t, "attempts", len(r.Attempts()), 2)
}

func TestNewsBlur(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	r := ct.NewSite(t).Reader(ct.PuSH, "/push/42")
	topic := strings.Replace(feed.URL, "http", "HTTP", 1)
	r.OnTest(refuseUnless("hub.topic", topic, "hub.verify_token", "subscribe1f0a"))
	subscribe := func(lease string) {
		c.Hub("subscribe", r, topic, "hub.verify", "async", "hub.verify_token", "subscribe1f0a", "hub.lease_seconds", lease).WantStatus(http.StatusAccepted)
		c.Drain()
	}
	subscribe("864000")
	c.Publish(feed, "one")
	r.Want(1)

	quiet := c.Now().Add(time.Minute)
	r.OnNotify(func(w http.ResponseWriter, req *ct.Request) bool {
		return c.Now().Before(quiet) && ct.Answer(http.StatusTooManyRequests, "")(w, req)
	})
	c.Publish(feed, "two")
	for range 12 {
		c.Advance(10 * time.Second)
	}
	ct.Equal(t, "entries", ct.Titles(t, r.Want(2).Text), []string{"two"})

	subscribe("-3600")
	c.Advance(ct.Day)
	c.Publish(feed, "three")
	r.Want(3)
}

func TestFeedbin(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewSite(t).Feed("/%7Eann/rss.xml")
	r := ct.NewReader(t, ct.PuSH)
	secret := strings.Repeat("0f", 32)
	r.OnTest(refuseUnless("hub.topic", feed.URL))
	for i := range 3 {
		c.Post("/websub", "hub.mode", "subscribe", "hub.verify", "async", "hub.topic", feed.URL, "hub.secret", secret, "hub.callback", r.Callback).WantOK()
		c.Drain()
		c.Advance(6 * ct.Day) // it renews within a day of half its lease
		title := fmt.Sprint("café ", i)
		c.Publish(feed, title)
		got := r.Want(i + 1)
		ct.Equal(t, "signature", got.Header.Get("X-Hub-Signature"), ct.Signature("sha1", secret, got.Text))
		ct.Equal(t, "entries", ct.Titles(t, got.Text), []string{title})
	}
	ct.Equal(t, "verifications", len(r.Tests()), 3)
}

func TestWordPressPlugin(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	site := ct.NewSite(t)
	r := ct.NewReader(t, ct.WebSub)
	fields := []string{"hub.mode", "publish"}
	var feeds []*ct.Feed
	for _, section := range []string{"", "/tag/go", "/category/news", "/author/ann"} {
		for _, format := range []string{"/feed/", "/feed/atom/", "/feed/rdf/"} {
			feeds = append(feeds, site.Feed(section+format))
			fields = append(fields, "hub.url", site.URL+section+format)
		}
	}
	feeds[2].OnFetch(ct.Answer(http.StatusNotFound, ""))
	c.Subscribe(r, feeds[0].URL, feeds[10].URL)
	for _, feed := range feeds {
		feed.Post("news")
	}
	c.Post("/websub", fields...).WantStatus(http.StatusNoContent)
	c.Drain()
	c.Advance(time.Hour)
	ct.Equal(t, "feeds notified", slices.Sorted(slices.Values(ct.FeedsOf(r.Told()))), []string{feeds[10].URL, feeds[0].URL})
	ct.Equal(t, "fetches of a feed that nobody wants", feeds[5].Fetches(), 1)
}
