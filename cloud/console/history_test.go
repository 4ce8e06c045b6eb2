package console_test

import (
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"rsscloud/cloud"
	ct "rsscloud/internal/cloudtest"
)

func TestHistorySaysWhatBecameOfEachPing(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	site := ct.NewSite(t)
	good, bad := site.Reader(ct.REST, "/notify/"), site.Reader(ct.REST, "/app/notify/")
	c.Subscribe(good, feed.URL)
	c.Subscribe(bad, feed.URL)

	c.Announce(feed.URL)
	bad.OnNotify(ct.Answer(http.StatusInternalServerError, ""))
	c.Publish(feed, "news")
	feed.OnFetch(ct.Answer(http.StatusForbidden, ""))
	c.Announce(feed.URL)

	var pings []cloud.Outcome
	for _, r := range c.History(feed.URL, cloud.RecordPing) {
		pings = append(pings, r.Outcome)
	}
	ct.Equal(t, "pings", pings, []cloud.Outcome{cloud.NotRead, cloud.Changed, cloud.Unchanged})
	ct.Equal(t, "the feed's status", c.Last(feed.URL, cloud.RecordPing).Status, http.StatusForbidden)
	ct.Equal(t, "deliveries", ct.Told(c, feed.URL), 1)
	failures := slices.DeleteFunc(c.History(feed.URL, cloud.RecordNotification), func(r ct.Record) bool { return r.Failed == 0 })
	if len(failures) != 1 || failures[0].Status != http.StatusInternalServerError || !failures[0].Next.After(c.Now()) {
		t.Errorf("failures = %+v, want one with status 500 and a next try", failures)
	}
	ct.Equal(t, "pings in the log", c.Log.Count("msg=ping", feed.URL), 3)
	ct.Equal(t, "registrations in the log", c.Log.Count("msg=registration", feed.URL), 2)
	c.Get("/api/feed", "url", site.URL+"/unknown.xml").WantStatus(http.StatusNotFound)
}

func TestLogAndHistoryKeepSubscribersSecrets(t *testing.T) {
	ct.ForEachProtocol(t, ct.Protocols(), func(t *testing.T, p ct.Protocol) {
		const path, query, secret, token, key = "path-5c1e77", "query-9b20d4", "secret-31aa08", "token-6f0c52", "key-d8e4417b"
		c := ct.StartFrozen(t)
		feed := ct.NewSite(t).Feed("/rss.xml?key=" + key)
		r := ct.NewSite(t).Reader(p, "/"+path+"?k="+query)
		r.Secret = secret
		quote := func(status int) ct.Hook {
			return func(w http.ResponseWriter, req *ct.Request) bool {
				text := "no handler for " + req.RequestURI
				fault := text
				switch p {
				case ct.XMLRPC:
					fault = "<methodResponse><fault><value><struct><member><name>faultString</name>" + ct.Element("value", text) + "</member></struct></value></fault></methodResponse>"
				case ct.SOAP:
					fault = ct.Envelope("<s:Fault><faultcode>s:Client</faultcode>" + ct.Element("faultstring", text) + "</s:Fault>")
				}
				return ct.Answer(status, fault, "Location", req.RequestURI)(w, req)
			}
		}
		r.OnTest(quote(http.StatusNotFound))
		ct.TrySubscribe(c, r, feed.URL)
		r.OnTest(nil)
		c.Subscribe(r, feed.URL)
		c.Hub("subscribe", r, feed.URL, "hub.verify_token", token, "hub.lease_seconds", "soon").WantRefusal()
		c.Post("/websub", "hub.mode", "subscribe", "hub.topic", feed.URL, "hub.callback", "reader.example.com"+r.Path).WantRefusal()
		for _, status := range []int{http.StatusInternalServerError, http.StatusTemporaryRedirect} {
			r.OnNotify(quote(status))
			c.Publish(feed, strconv.Itoa(status))
			c.Advance(time.Minute)
		}
		r.Down()
		c.Advance(time.Hour)

		history := c.Get("/api/feed", "url", feed.URL).WantOK().Body
		ct.Contains(t, history, "500", "refused the connection")
		ct.Lacks(t, history, path, query, secret, token, r.Addr.String())
		ct.Contains(t, c.Log.String(), "refused", r.URL)
		ct.Lacks(t, c.Log.String(), path, query, secret, token, key)
	})
}

func TestSweepForgetsOldHistoryAndFeedsThatNobodyWants(t *testing.T) {
	t.Parallel()
	c, wanted, r := ct.StartSubscribed(t, ct.WebSub)
	unwanted := ct.NewFeed(t)
	c.Publish(wanted, "old")
	c.Publish(unwanted, "old")
	c.Advance(7*24*time.Hour - time.Minute)
	c.Sweep()
	ct.Equal(t, "pings of the unwanted feed", len(c.History(unwanted.URL, cloud.RecordPing)), 1)

	c.Advance(2 * time.Minute)
	c.Publish(wanted, "new")
	c.Sweep()
	c.Get("/api/feed", "url", unwanted.URL).WantStatus(http.StatusNotFound)
	ct.Equal(t, "pings of the wanted feed", len(c.History(wanted.URL, cloud.RecordPing)), 1)
	c.Publish(wanted, "newer")
	r.Want(3)

	c.Advance(12 * 24 * time.Hour)
	c.Sweep()
	c.Get("/api/feed", "url", wanted.URL).WantStatus(http.StatusNotFound)
}

func TestSweepKeepsWhatIsOwed(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.PuSH)
	r.Down()
	c.Publish(feed, "passing")
	feed.SetPosts("staying")
	c.Announce(feed.URL)
	c.Advance(9 * 24 * time.Hour)
	c.Sweep()
	feed.Down()
	r.Up()
	c.Advance(time.Hour)
	ct.Equal(t, "entries", ct.Titles(t, r.Want(1).Text), []string{"staying", "passing"})
}
