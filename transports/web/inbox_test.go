package web_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"rsscloud/cloud/inbox"
	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

type inboxView struct {
	ID       string
	Messages []struct{ Body string }
}

func TestInboxNeedsNoAddressThatTheCloudMayCall(t *testing.T) {
	t.Parallel()
	feed := ct.NewFeed(t)
	c := ct.Start(t, func(cfg *server.Config) {
		cfg.Outbound.Allow = ct.OnlyAddr(feed.Addr.Addr())
		cfg.Cloud.Topics = []string{feed.URL}
		cfg.Unlimited = nil
	}).Freeze()
	open := func(protocol string) ct.Reply { return c.Post("/api/inbox", "url", feed.URL, "protocol", protocol) }
	read := func(box inboxView) inboxView { return decode[inboxView](t, c.Get("/api/inbox", "id", box.ID)) }
	subscribers := func() int {
		return decode[struct{ Subscribers int }](t, c.Get("/api/feed", "url", feed.URL)).Subscribers
	}
	thin := decode[inboxView](t, open(""))
	fat := decode[inboxView](t, open("websub"))
	c.Publish(feed, "news")
	ct.Equal(t, "the thin body", read(thin).Messages[0].Body, "url="+url.QueryEscape(feed.URL))
	ct.Equal(t, "the fat body", read(fat).Messages[0].Body, feed.Body())
	for i := range inbox.Messages {
		c.Publish(feed, strings.Repeat("long ", 400+i))
	}
	if kept := read(fat).Messages; len(kept) != inbox.Messages || len(kept[0].Body) != 1500 {
		t.Errorf("it keeps %d messages, the last of %d bytes", len(kept), len(kept[0].Body))
	}
	c.Get("/api/inbox", "id", thin.ID[1:]).WantStatus(http.StatusNotFound)
	c.Post("/api/inbox", "url", feed.Site.URL+"/other.xml").WantStatus(http.StatusForbidden)
	for range 8 {
		open("").WantOK()
	}
	open("").WantStatus(http.StatusTooManyRequests)
	ct.Equal(t, "subscribers", subscribers(), 10)

	c.Advance(inbox.Life)
	c.Get("/api/inbox", "id", thin.ID).WantStatus(http.StatusNotFound)
	ct.Eventually(t, "the inboxes' subscriptions to end", func() bool {
		return !strings.Contains(c.Get("/feed", "url", feed.URL).Body, "ran out")
	})
	kept := decode[inboxView](t, open(""))
	c.Restart()
	c.Publish(feed, "later")
	ct.Equal(t, "messages after a restart", len(read(kept).Messages), 1)
}
