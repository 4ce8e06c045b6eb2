package subscribe_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

// The checks that websub.rocks makes of a hub, by their numbers there.
func TestWebSubRocks(t *testing.T) {
	t.Parallel()
	const html = "text/html; charset=UTF-8"
	for name, tc := range map[string]struct {
		contentType, format, secret string
		more                        []string
		then                        string // the mode of a second request
	}{
		"100 typical":          {contentType: html, format: "<html><body>%d</body></html>"},
		"101 secret":           {contentType: html, format: "<html><body>%d</body></html>", secret: "aB3dE6gH9jK2mN5pQ8sT"},
		"102 extra parameters": {contentType: html, format: "<html><body>%d</body></html>", more: []string{"foo", "bar", "hub.foo", "hub.bar"}},
		"103 twice":            {contentType: html, format: "<html><body>%d</body></html>", then: "subscribe"},
		"104 unsubscribe":      {contentType: html, format: "<html><body>%d</body></html>", then: "unsubscribe"},
		"105 plain text":       {contentType: "text/plain", format: "quote %d\n"},
		"106 JSON":             {contentType: "application/json", format: `{"items":[{"id":%d}]}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := ct.StartFrozen(t)
			site := ct.NewSite(t)
			r := ct.NewReader(t, ct.WebSub)
			r.Secret = tc.secret
			r.OnTest(ct.Header("Content-Type", "application/octet-stream"))
			topic := site.Serve("/topic", tc.contentType, fmt.Sprintf(tc.format, 0))
			request := func(mode string) {
				c.Hub(mode, r, topic, tc.more...).WantStatus(http.StatusAccepted)
				c.Drain()
				query := ct.LastTest(t, r).Query
				ct.Equal(t, "verification", []string{query.Get("hub.mode"), query.Get("hub.topic")}, []string{mode, topic})
				ct.Equal(t, "has a lease", query.Has("hub.lease_seconds"), mode == "subscribe")
			}
			publish := func(n int) {
				site.Serve("/topic", tc.contentType, fmt.Sprintf(tc.format, n))
				c.Post("/websub", "hub.mode", "publish", "hub.topic", topic).WantStatus(http.StatusNoContent)
				c.Drain()
			}
			request("subscribe")
			publish(1)
			got := r.Want(1)
			ct.Equal(t, "body", got.Text, fmt.Sprintf(tc.format, 1))
			ct.Equal(t, "Content-Type", got.Header.Get("Content-Type"), tc.contentType)
			ct.Equal(t, "Link", got.Header.Get("Link"), "<"+c.URL+`/websub>; rel="hub", <`+topic+`>; rel="self"`)
			var signatures []string
			if tc.secret != "" {
				signatures = []string{ct.Signature("sha256", tc.secret, got.Text)}
			}
			ct.Equal(t, "signature", got.Header["X-Hub-Signature"], signatures)
			if tc.then != "" {
				request(tc.then)
				publish(2)
				r.Want(map[string]int{"subscribe": 2, "unsubscribe": 1}[tc.then])
			}
		})
	}
}

func TestSignatureAndCharsetAreTrueOfTheBytes(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	for contentType, title := range map[string][2]string{
		"application/rss+xml; charset=utf-8":      {"café 🎉", "café 🎉"},
		"application/rss+xml; charset=ISO-8859-1": {"caf\xe9", "café"},
	} {
		site := ct.NewSite(t)
		whole := site.Reader(ct.WebSub, "/whole")
		diff := site.Reader(ct.PuSH, "/diff")
		topic := site.Serve("/rss.xml", contentType, ct.RSS())
		whole.Secret, diff.Secret = " tulip é ", "tulip"
		c.Subscribe(whole, topic)
		c.Subscribe(diff, topic)
		body := ct.RSS(ct.Item("1", title[0]))
		site.Serve("/rss.xml", contentType, body)
		c.Announce(topic)

		got := whole.Want(1)
		ct.Equal(t, "WebSub", []string{got.Text, got.Header.Get("Content-Type"), got.Header.Get("X-Hub-Signature")},
			[]string{body, contentType, ct.Signature("sha256", whole.Secret, body)})
		got = diff.Want(1)
		ct.Equal(t, "PuSH's signature", got.Header.Get("X-Hub-Signature"), ct.Signature("sha1", diff.Secret, got.Text))
		ct.Equal(t, "PuSH's entries", ct.Titles(t, got.Text), []string{title[1]})
		ct.Contains(t, strings.ToLower(got.Header.Get("Content-Type")), "application/rss+xml", "utf-8")
	}
}

func TestRenewalChangesNothingUntilItIsVerified(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	r := ct.NewReader(t, ct.WebSub)
	wantSignedWith := func(n int, secret string) {
		t.Helper()
		feed.Post(strconv.Itoa(n))
		c.Ping(ct.WebSub, feed.URL).WantOK()
		ct.Equal(t, "signature", r.Await(n).Header.Get("X-Hub-Signature"), ct.Signature("sha256", secret, feed.Body()))
	}
	r.Secret = "first"
	c.Subscribe(r, feed.URL)

	r.Secret = "second"
	r.OnTest(ct.Answer(http.StatusNotFound, ""))
	c.Hub("subscribe", r, feed.URL, "hub.lease_seconds", "60").WantStatus(http.StatusAccepted)
	c.Drain()
	c.Advance(9 * ct.Day)
	wantSignedWith(1, "first")

	gate := ct.NewGate(t)
	r.OnTest(gate.Hold)
	c.Hub("subscribe", r, feed.URL).WantStatus(http.StatusAccepted)
	gate.Await(1)
	wantSignedWith(2, "first")
	gate.Open()
	c.Drain()
	wantSignedWith(3, "second")

	r.Secret = ""
	c.Subscribe(r, feed.URL)
	c.Publish(feed, "unsigned")
	ct.Equal(t, "signature", r.Want(4).Header.Get("X-Hub-Signature"), "")
}

func TestOnlyA2xxWithTheChallengeVerifies(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	site := ct.NewSite(t)
	eager := site.Reader(ct.WebSub, "/eager")
	told := map[*ct.Reader]int{}
	for status, n := range map[int]int{200: 1, 202: 1, 302: 0, 307: 0, 404: 0, 500: 0} {
		r := site.Reader(ct.WebSub, fmt.Sprint("/", status))
		r.OnTest(func(w http.ResponseWriter, req *ct.Request) bool {
			return ct.Answer(status, req.Challenge(), "Location", eager.Path+"?"+req.URL.RawQuery)(w, req)
		})
		told[r] = n
	}
	wrong := site.Reader(ct.WebSub, "/wrong")
	wrong.OnTest(ct.Answer(http.StatusOK, "OK"))
	told[wrong] = 0
	for r := range told {
		c.Hub("subscribe", r, feed.URL).WantStatus(http.StatusAccepted)
	}
	c.Drain()
	c.Advance(time.Hour)
	c.Publish(feed, "news")
	challenges := map[string]bool{}
	for r, n := range told {
		r.Want(n)
		ct.Equal(t, "verifications", len(r.Tests()), 1)
		challenges[ct.LastTest(t, r).Challenge()] = true
	}
	ct.Equal(t, "distinct challenges", len(challenges), len(told))
	ct.Equal(t, "redirects followed", len(eager.Tests()), 0)
}

func TestLeaseIsWhatWasAskedWithinBounds(t *testing.T) {
	t.Parallel()
	for asked, granted := range map[string]time.Duration{"": 10 * ct.Day, "0": 10 * ct.Day, "-5": 10 * ct.Day, "3600": time.Hour, "99999999999999": 30 * ct.Day} {
		t.Run("asking "+asked, func(t *testing.T) {
			t.Parallel()
			c := ct.StartFrozen(t)
			feed := ct.NewFeed(t)
			r := ct.NewReader(t, ct.WebSub)
			c.Hub("subscribe", r, feed.URL, "hub.lease_seconds", asked).WantStatus(http.StatusAccepted)
			c.Drain()
			ct.Equal(t, "lease", ct.LastTest(t, r).Query.Get("hub.lease_seconds"), strconv.Itoa(int(granted.Seconds())))
			c.Advance(granted - time.Second)
			c.Sweep()
			c.Publish(feed, "in time")
			c.Advance(2 * time.Second)
			c.Publish(feed, "too late")
			r.Want(1)
			ct.Equal(t, "verifications", len(r.Tests()), 1)
		})
	}
}

func TestUnsubscribingNeedsConsentAndIgnoresTheLease(t *testing.T) {
	ct.ForEachProtocol(t, []ct.Protocol{ct.WebSub, ct.PuSH}, func(t *testing.T, p ct.Protocol) {
		c, feed, r := ct.StartSubscribed(t, p)
		r.OnTest(ct.Answer(http.StatusNotFound, ""))
		c.Hub("unsubscribe", r, feed.URL)
		c.Drain()
		c.Publish(feed, "one")
		r.Want(1)

		r.OnTest(nil)
		c.Hub("unsubscribe", r, feed.URL, "hub.lease_seconds", "soon").WantOK()
		c.Drain()
		c.Advance(10*ct.Day - time.Hour)
		c.Publish(feed, "two")
		r.Want(1)
		ct.Equal(t, "verifications", len(r.Tests()), 3)
	})
}

func TestNeedlessEscapesNameTheSameSubscription(t *testing.T) {
	t.Parallel()
	for name, escape := range map[string]func(r *ct.Reader, topic string) string{
		"callback": func(r *ct.Reader, topic string) string { r.Callback = r.URL + "/%6Eotify"; return topic },
		"topic":    func(_ *ct.Reader, topic string) string { return strings.Replace(topic, "/rss", "/%72ss", 1) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, feed, r := ct.StartSubscribed(t, ct.WebSub)
			topic := escape(r, feed.URL)
			c.Subscribe(r, topic)
			c.Publish(feed, "one")
			ct.Equal(t, "target", r.Want(1).RequestURI, "/notify")
			ct.Equal(t, "the topic as it was last spelled", r.Want(1).Feed, topic)
			c.Hub("unsubscribe", r, feed.URL).WantOK()
			c.Drain()
			c.Publish(feed, "two")
			r.Want(1)
		})
	}
}

func TestLaterRequestWinsOverASlowerEarlierOne(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	r := ct.NewReader(t, ct.WebSub)
	gate := ct.NewGate(t)
	r.OnTest(gate.Hold)
	c.Hub("subscribe", r, feed.URL).WantOK()
	gate.Await(1)
	r.OnTest(nil)
	c.Hub("unsubscribe", r, feed.URL).WantOK()
	ct.Eventually(t, "the unsubscription", func() bool { return c.Log.Count("msg=unsubscribe") == 1 })
	gate.Open()
	c.Drain()
	c.Publish(feed, "news")
	r.Want(0)
}

func TestRefusedTopicIsAcceptedAndThenDenied(t *testing.T) {
	t.Parallel()
	ours := ct.NewFeed(t)
	theirs := ct.NewFeed(t)
	r := ct.NewSite(t).Reader(ct.WebSub, "/cb?k=7")
	c := ct.StartFrozen(t, func(cfg *server.Config) { cfg.Cloud.Topics = []string{ours.URL} })
	c.Hub("subscribe", r, theirs.URL).WantStatus(http.StatusAccepted)
	c.Drain()
	c.Advance(time.Hour)
	query := ct.LastTest(t, r).Query
	ct.Equal(t, "denial", []string{query.Get("k"), query.Get("hub.mode"), query.Get("hub.topic")}, []string{"7", "denied", theirs.URL})
	ct.Contains(t, query.Get("hub.reason"), "--topics")
	ct.Equal(t, "calls", len(r.Tests()), 1)
}

func TestTopicUnreadableJustNowIsNoReasonToDeny(t *testing.T) {
	ct.ForEachProtocol(t, []ct.Protocol{ct.WebSub, ct.PuSH}, func(t *testing.T, p ct.Protocol) {
		c := ct.StartFrozen(t)
		feed := ct.NewFeed(t)
		r := ct.NewReader(t, p)
		feed.OnFetch(ct.Answer(http.StatusServiceUnavailable, ""))
		c.Subscribe(r, feed.URL)
		c.Ping(p, feed.URL).WantStatus(http.StatusNoContent)
		c.Drain()
		feed.OnFetch(nil)
		c.Advance(6 * time.Second)
		ct.Equal(t, "entries", ct.Titles(t, r.Want(1).Text), []string{"first"})
	})
}

func TestPendingVerificationSurvivesARestart(t *testing.T) {
	ct.ForEachProtocol(t, []ct.Protocol{ct.WebSub, ct.PuSH}, func(t *testing.T, p ct.Protocol) {
		c := ct.StartFrozen(t)
		feed := ct.NewFeed(t)
		r := ct.NewReader(t, p)
		gate := ct.NewGate(t)
		r.Secret = "tulip"
		r.OnTest(gate.Hold)
		c.Hub("subscribe", r, feed.URL, map[ct.Protocol][]string{ct.PuSH: {"hub.verify", "async"}}[p]...).WantStatus(http.StatusAccepted)
		gate.Await(1)
		c.Interrupt()
		r.OnTest(nil)
		c.Resume()
		c.Drain()
		c.Publish(feed, "news")
		got := r.Want(1)
		ct.Equal(t, "signature", got.Header.Get("X-Hub-Signature"), ct.Signature(map[ct.Protocol]string{ct.WebSub: "sha256", ct.PuSH: "sha1"}[p], r.Secret, got.Text))
	})
}

func TestLinkNamesTheHubAsTheSubscriberDid(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t, func(cfg *server.Config) { cfg.PublicURL = "https://cloud.example.com/push" })
	feed := ct.NewFeed(t)
	for _, path := range []string{"/hub", "/websub/", "/push/hub"} {
		site := ct.NewSite(t, ct.TLS)
		r := site.Reader(ct.WebSub, "/cb")
		c.Post(path, "hub.mode", "subscribe", "hub.topic", feed.URL, "hub.callback", c.Name("r"+ct.PortOf(site)+".example.com", site)+r.Path).WantOK()
		c.Drain()
		c.Publish(feed, path)
		ct.Contains(t, r.Want(1).Header.Get("Link"), "<https://cloud.example.com/push"+strings.TrimPrefix(path, "/push")+`>; rel="hub"`)
	}
}

func TestEveryFormOfPublish(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	site := ct.NewSite(t)
	r := ct.NewReader(t, ct.WebSub)
	a, b := site.Feed("/a.xml?tags=x,y"), site.Feed("/b.xml")
	c.Subscribe(r, a.URL, b.URL)
	for i, fields := range [][]string{
		{"hub.url", a.URL, "hub.url", b.URL},
		{"hub.topic", a.URL, "hub.topic", b.URL},
		{"hub.url[]", a.URL, "hub.url[]", b.URL},
		{"hub.url", a.URL + "," + b.URL},
		{"hub.url", site.URL + "/missing.xml", "hub.url", a.URL, "hub.topic", b.URL},
	} {
		a.Post(strconv.Itoa(i))
		b.Post(strconv.Itoa(i))
		c.Post("/hub", append([]string{"hub.mode", "publish"}, fields...)...).WantStatus(http.StatusNoContent)
		c.Drain()
		r.Want(2 * (i + 1))
	}
	c.Ping(ct.WebSub, ct.NewFeed(t).URL).WantStatus(http.StatusNoContent) // though nobody subscribes
}

func TestBadRequestNamesItsParameterAndChangesNothing(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	r := ct.NewReader(t, ct.WebSub)
	r.Secret = strings.Repeat("s", 199)
	c.Subscribe(r, feed.URL)
	for _, bad := range [][2]string{
		{"hub.mode", ""}, {"hub.mode", "follow"},
		{"hub.topic", ""}, {"hub.topic", "rss.xml"}, {"hub.topic", feed.URL + "\xff"}, {"hub.topic", feed.URL + strings.Repeat("x", 5000)},
		{"hub.callback", ""}, {"hub.callback", "mailto:ann@example.com"}, {"hub.callback", "http://"},
		{"hub.secret", strings.Repeat("s", 200)}, {"hub.lease_seconds", "a week"}, {"hub.verify", "pigeon"},
	} {
		form := url.Values{"hub.mode": {"subscribe"}, "hub.topic": {feed.URL}, "hub.callback": {r.Callback}}
		form.Set(bad[0], bad[1])
		reply := c.Do(http.MethodPost, "/websub", "application/x-www-form-urlencoded", form.Encode())
		reply.WantStatus(http.StatusBadRequest).WantRefusal(bad[0])
		ct.Contains(t, reply.Header.Get("Content-Type"), "text/plain")
	}
	c.Post("/websub", "hub.mode", "publish").WantStatus(http.StatusBadRequest).WantRefusal("hub.url")
	c.Ping(ct.WebSub, "rss.xml").WantStatus(http.StatusBadRequest).WantRefusal("hub.url")
	c.Publish(feed, "news")
	ct.Equal(t, "verifications", len(r.Tests()), 1)
	ct.Equal(t, "signature", r.Want(1).Header.Get("X-Hub-Signature"), ct.Signature("sha256", r.Secret, feed.Body()))
}
