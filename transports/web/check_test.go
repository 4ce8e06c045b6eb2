package web_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

func TestCheckIsGuardedAndRateLimited(t *testing.T) {
	t.Parallel()
	feed := ct.NewFeed(t)
	forbidden := ct.NewSite(t)
	c := ct.Start(t, func(cfg *server.Config) {
		cfg.Outbound.Allow = ct.OnlyAddr(feed.Addr.Addr())
		cfg.Unlimited = nil
	}).Freeze()
	// The padding puts the hub's link beyond the size limit of an ordinary outgoing call.
	feed.SetHead("<!--" + strings.Repeat(" ", 100_000) + `--><atom:link rel="hub" href="` + forbidden.URL + `/hub"/>`)
	for range 6 {
		ct.Contains(t, c.Post("/api/check", "url", feed.URL).WantOK().Body, forbidden.URL+"/hub does not work", "--allow-net")
	}
	c.Post("/api/check", "url", forbidden.URL).WantStatus(http.StatusForbidden)
	ct.Equal(t, "connections past the guard", forbidden.Connections(), 0)
	limited := c.Post("/api/check", "url", feed.URL).WantStatus(http.StatusTooManyRequests)
	ct.Equal(t, "Retry-After", limited.Header.Get("Retry-After"), "10")
	c.Skip(10 * time.Second)
	c.Post("/api/check", "url", feed.URL).WantOK()
}
