package web_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	ct "rsscloud/internal/cloudtest"
)

func TestFeedPageSaysWhatHappened(t *testing.T) {
	t.Parallel()
	c := ct.Start(t).Freeze()
	feed := ct.NewFeed(t)
	failing := ct.NewReader(t, ct.WebSub)
	page := func() string { return visibleText(c.Get("/feed", "url", feed.URL).WantOK()) }
	ct.Contains(t, visibleText(c.Get("/feed", "url", feed.URL).WantStatus(http.StatusNotFound)), "Nobody has pinged", "Open a test inbox")
	c.Subscribe(ct.NewReader(t, ct.SOAP), feed.URL)
	c.Subscribe(failing, feed.URL)
	c.Announce(feed.URL)
	ct.Contains(t, page(), "Pinged: nothing new", "The cloud looks again", "rssCloud, SOAP 1 WebSub 1")

	failing.OnNotify(ct.Answer(http.StatusServiceUnavailable, "", "Retry-After", "600"))
	c.Publish(feed, "news")
	ct.Contains(t, page(), "Pinged: the feed had changed", "1 subscriber has yet to be told", "next in 10 minutes", "It answered 503", "Error status 1")
	c.Advance(11 * time.Minute)
	ct.Contains(t, page(), "Error status 2")
	failing.OnNotify(nil)
	c.Advance(11 * time.Minute)
	ct.Contains(t, page(), "All is well", "Caught up with 1 subscriber")

	feed.OnFetch(ct.Answer(http.StatusForbidden, ""))
	c.Announce(feed.URL)
	c.Advance(2 * 24 * time.Hour)
	ct.Contains(t, page(), "The cloud could not read this feed. It answered 403", "1 lease ran out")
}

func TestFeedPageShowsWarningsUntilTheirCauseIsMended(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	site := ct.NewSite(t)
	body := `<?xml version="1.0" encoding="windows-1251"?>` + ct.RSS("<item><title>\xdf</title><pubDate>&lt;b&gt;today</pubDate></item>")
	url := site.Serve("/rss.xml", "text/xml; charset=utf-8", body)
	c.Hub("subscribe", ct.NewReader(t, ct.WebSub), url, "format", "json").WantOK()
	c.Drain()
	for _, path := range []string{"/feed", "/api/feed", "/feed/check", "/api/check"} {
		reply := c.Get(path, "url", url)
		if strings.HasSuffix(path, "check") {
			reply = c.Post(path, "url", url)
		}
		ct.Contains(t, reply.WantOK().Body, "windows-1251", "some bytes did not decode", "today")
	}
	ct.Lacks(t, c.Get("/feed", "url", url).Body, "<b>today")

	site.Serve("/rss.xml", "text/xml", body)
	c.Announce(url)
	ct.Lacks(t, c.Get("/api/feed", "url", url).Body, "windows-1251")
}
