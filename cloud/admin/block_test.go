package admin_test

import (
	"net/http"
	"testing"
	"time"

	"rsscloud/cloud"
	ct "rsscloud/internal/cloudtest"
)

func TestBlockedCallerIsRefusedInItsProtocolUntilUnblocked(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.REST)
	addr := ct.OwnAddr(t)
	op := adminClient(c)
	abuser := c.From(addr)
	op.Post("/api/admin/block", "target", addr.String()).WantOK()
	c.Restart()
	fetches := feed.Fetches()
	for _, via := range append(ct.Thin(), ct.WebSub) {
		abuser.Ping(via, feed.URL).WantRefusal("has blocked this address")
	}
	for _, via := range ct.Thin() {
		abuser.Register(via, r, feed.URL).WantRefusal("has blocked this address")
	}
	abuser.Get("/events", "url", feed.URL).WantStatus(http.StatusForbidden)
	ct.Equal(t, "fetches", feed.Fetches(), fetches)
	ct.Equal(t, "log lines of refusals", c.Log.Count("has blocked"), 0)
	c.Ping(ct.REST, feed.URL).WantOK()

	op.From(addr).Post("/api/admin/unblock", "target", addr.String()+"/32").WantOK() // nobody can be locked out
	abuser.Ping(ct.REST, feed.URL).WantOK()
	op.Post("/api/admin/unblock", "target", addr.String()).WantStatus(http.StatusNotFound)
	op.From(addr).Post("/api/admin/block", "target", addr.String()).WantRefusal("you are calling from")
	op.Post("/api/admin/block", "target", "192.0.2.0/99").WantRefusal("target must be")
}

func TestCopyOfABlockedHostsFeedIsNotServed(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	url := c.Name("spam.test", feed.Site) + "/rss.xml"
	c.Subscribe(ct.NewReader(t, ct.REST), url)
	c.Get("/copy", "url", url).WantOK()
	adminClient(c).Post("/api/admin/block", "target", url).WantOK()
	c.Get("/copy", "url", url).WantStatus(http.StatusForbidden)
}

func TestBlockEndsOpenStreams(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	addr := ct.OwnAddr(t)
	ended := make(chan ct.Reply)
	go func() { ended <- c.From(addr).Get("/events") }()
	ct.Eventually(t, "the stream to open", func() bool { return c.Server.Streams.Open() == 1 })
	adminClient(c).Post("/api/admin/block", "target", addr.String()).WantOK()
	<-ended
}

// In each case the cloud holds an idle connection from before the block.
func TestBlockedHostIsNeitherFetchedNorCalled(t *testing.T) {
	t.Parallel()
	for name, target := range map[string]func(*ct.Site) string{
		"by name":    func(*ct.Site) string { return "WWW.Spam.test." },
		"by domain":  func(*ct.Site) string { return "spam.test" },
		"by address": func(s *ct.Site) string { return s.Addr.Addr().String() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ct.OwnAddr(t)
			c, good, bystander := ct.StartSubscribed(t, ct.REST)
			site := ct.NewSite(t)
			op := adminClient(c)
			base := c.Name("www.spam.test", site)
			feed := site.Feed("/rss.xml")
			r := site.Reader(ct.WebSub, "/notify")
			feed.URL = base + "/rss.xml"
			r.Callback = base + "/notify"
			detour := good.Redirect("/detour", feed.URL)
			c.Subscribe(r, good.URL)
			c.Subscribe(bystander, feed.URL, detour)

			op.Post("/api/admin/block", "target", target(site)).WantOK()
			fetches := feed.Fetches()
			feed.Post("news")
			c.Ping(ct.REST, feed.URL)
			c.Ping(ct.REST, detour).WantRefusal("has blocked its host")
			c.Publish(good, "news")
			ct.Equal(t, "fetches", feed.Fetches(), fetches)
			ct.Equal(t, "attempts", len(r.Attempts()), 0)
			ct.Equal(t, "the cause", c.Last(good.URL, cloud.RecordNotification).Cause, cloud.CauseBlocked)
			bystander.Want(1)

			op.Post("/api/admin/unblock", "target", target(site)).WantOK()
			c.Advance(2 * time.Second)
			r.Want(1)
		})
	}
}
