package web_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"rsscloud/cloud"
	ct "rsscloud/internal/cloudtest"
)

type subscriptionView struct {
	State, Advice string
	Pending       *struct{ Failures int }
	Refusal       *struct{ Why string }
	Attempts      []attemptView
}

type attemptView struct {
	Outcome         string
	Version, Status int
}

func TestSubscriberSeesItsOwnAttemptsAndNobodyElseDoes(t *testing.T) {
	for _, p := range ct.Protocols() {
		t.Run(string(p), func(t *testing.T) {
			t.Parallel()
			c := ct.Start(t).Freeze()
			feed := ct.NewFeed(t)
			r := ct.NewSite(t).Reader(p, "/notify?key=1")
			view := func(callback string) subscriptionView {
				return decode[subscriptionView](t, c.Post("/api/subscription", "url", feed.URL, "callback", callback))
			}
			own := r.URL + r.Path
			c.Subscribe(ct.NewReader(t, p), feed.URL)
			c.Publish(feed, "before")
			c.Subscribe(r, feed.URL)
			ct.Equal(t, "at first", view(own), subscriptionView{State: "current", Attempts: []attemptView{}})
			c.Publish(feed, "second")
			ct.Equal(t, "after a success", view(own).Attempts, []attemptView{{Outcome: "delivered", Version: 2}})

			r.OnNotify(ct.Answer(http.StatusInternalServerError, ""))
			c.Publish(feed, "third")
			failing := view(own)
			ct.Equal(t, "while failing", failing, subscriptionView{
				State:    "owed",
				Advice:   failing.Advice,
				Attempts: []attemptView{{Outcome: "failed", Version: 3, Status: 500}},
			})
			ct.Contains(t, failing.Advice, "2xx")
			ct.Equal(t, "with a guessed callback", view(r.URL+"/notify"), subscriptionView{State: "unknown", Attempts: []attemptView{}})
			r.OnNotify(nil)
			c.Advance(time.Minute)
			c.Publish(feed, "fourth")
			ct.Equal(t, "after the callback recovered", view(own).Attempts, []attemptView{
				{Outcome: "delivered", Version: 4},
				{Outcome: "delivered", Version: 3},
				{Outcome: "failed", Version: 3, Status: 500},
			})

			r.OnNotify(ct.Answer(http.StatusInternalServerError, ""))
			c.Publish(feed, "fifth")
			for range cloud.KeptAttempts {
				c.Advance(time.Hour)
			}
			r.OnNotify(ct.Answer(http.StatusGone, ""))
			c.Advance(time.Hour)
			c.Restart()
			ct.Equal(t, "after a 410", view(own).State, "gone")
			ct.Equal(t, "attempts kept", len(view(own).Attempts), cloud.KeptAttempts)
			c.Publish(feed, "last")
			c.Advance(8 * 24 * time.Hour)
			c.Sweep()
			ct.Equal(t, "attempts after the retention, when only the log's last event is left", len(view(own).Attempts), 1)
			c.Get("/api/subscription", "url", feed.URL, "callback", own).WantStatus(http.StatusMethodNotAllowed)
		})
	}
}

func TestSubscriberSeesAPendingAndAFailedVerification(t *testing.T) {
	t.Parallel()
	c := ct.Start(t).Freeze()
	feed := ct.NewFeed(t)
	r := ct.NewReader(t, ct.WebSub)
	fields := []string{"url", feed.URL, "callback", r.URL + r.Path}
	view := func() subscriptionView { return decode[subscriptionView](t, c.Post("/api/subscription", fields...)) }
	r.Down()
	c.Hub("subscribe", r, feed.URL).WantOK()
	c.Drain()
	if v := view(); v.State != "pending" || v.Pending.Failures != 1 || !strings.Contains(v.Refusal.Why, "refused the connection") {
		t.Errorf("while it is down: %+v", v)
	}
	ct.Contains(t, visibleText(c.Post("/subscription", fields...)), "Not subscribed yet", "after 1 failure")
	r.Up()
	r.OnTest(ct.Answer(http.StatusNotFound, ""))
	c.Advance(time.Minute)
	ct.Equal(t, "state", view().State, "refused")
	ct.Contains(t, visibleText(c.Post("/subscription", fields...)), "Not subscribed.", "404")
	r.OnTest(nil)
	c.Subscribe(r, feed.URL)
	ct.Equal(t, "once verified", view(), subscriptionView{State: "current", Attempts: []attemptView{}})
	c.Advance(10*24*time.Hour + time.Minute)
	ct.Equal(t, "state", view().State, "expired")
}

func TestFormsRegisterAndPing(t *testing.T) {
	t.Parallel()
	c := ct.Start(t)
	feed := ct.NewFeed(t)
	readers := map[string]*ct.Reader{
		"http-post": ct.NewReader(t, ct.REST),
		"xml-rpc":   ct.NewReader(t, ct.XMLRPC),
		"soap":      ct.NewReader(t, ct.SOAP),
		"websub":    ct.NewReader(t, ct.WebSub),
	}
	for protocol, r := range readers {
		fields := []string{"url", feed.URL, "callback", r.URL + r.Path, "protocol", protocol, "procedure", r.Registration().Procedure}
		r.OnTest(ct.Answer(http.StatusTeapot, ""))
		ct.Contains(t, c.Post("/pleaseNotifyForm", fields...).WantStatus(http.StatusConflict).Body, "418", `value="`+feed.URL)
		r.OnTest(nil)
		ct.Contains(t, visibleText(c.Post("/pleaseNotifyForm", fields...).WantOK()), "Subscribed, and owed nothing")
	}
	feed.Post("news")
	c.Post("/pingForm", "url", feed.URL).WantOK()
	c.Drain()
	for _, r := range readers {
		r.Want(1)
	}
	ct.Contains(t, visibleText(c.Post("/pingForm", "url", "blog.example").WantStatus(http.StatusBadRequest)), "must start with http")
}
