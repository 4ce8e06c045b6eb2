package server_test

import (
	"strings"
	"testing"
	"time"

	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

func TestLoginsStayOutOfListsAndKeysOutOfTheLog(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t, func(cfg *server.Config) { cfg.Cloud.ListAll = true })
	site := ct.NewSite(t)
	r := ct.NewReader(t, ct.REST)
	keyed := site.Feed("/feed/9f8e7d6c5b4a/rss")
	guarded := site.Feed("/members.xml")
	login := strings.Replace(guarded.URL, "://", "://ann:tulip@", 1)
	c.Subscribe(r, keyed.URL, login)
	keyed.Post("news")
	guarded.Post("news")
	for _, url := range []string{login, keyed.URL} {
		c.XMLRPC("weblogUpdates.extendedPing", "A blog", site.URL, site.URL, url).WantOK()
		c.Drain()
	}
	r.Want(2)
	for _, path := range []string{"/", "/changes.rss", "/poll?since=0&timeout=0", "/api/log", "/feeds.opml", "/stats.json", "/api/popular"} {
		body := c.Get(path).WantOK().Body
		ct.Contains(t, body, "9f8e7d6c5b4a")
		ct.Lacks(t, body, "tulip")
	}
	ct.Lacks(t, c.Get("/changes.xml").Body+c.Get("/api/feed", "url", guarded.URL).Body, "tulip")
	ct.Lacks(t, c.Log.String(), "tulip", "9f8e7d6c5b4a")
}

func TestTopicsCoverTheSiteThatAWeblogPingNames(t *testing.T) {
	t.Parallel()
	feed := ct.NewFeed(t)
	elsewhere := ct.NewSite(t)
	c := ct.StartFrozen(t, func(cfg *server.Config) { cfg.Cloud.Topics = []string{feed.URL} })
	c.XMLRPC("weblogUpdates.extendedPing", "A blog", elsewhere.URL, feed.URL).WantOK()
	c.Advance(time.Minute)
	ct.Equal(t, "fetches, and connections to the other site", []int{min(1, feed.Fetches()), elsewhere.Connections()}, []int{1, 0})
}
