package web_test

import (
	"encoding/json"
	"html"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"rsscloud/cloud"
	"rsscloud/cloud/inbox"
	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

func decode[T any](t *testing.T, r ct.Reply) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.WantOK().Body), &value); err != nil {
		t.Fatalf("%v in %s", err, r.Body)
	}
	return value
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

var tagPattern = regexp.MustCompile(`<[^>]*>`)

// text is what a person reads on a page.
func text(r ct.Reply) string {
	return strings.Join(strings.Fields(html.UnescapeString(tagPattern.ReplaceAllString(r.Body, " "))), " ")
}

// link has a site's front page link to a feed, which gets it listed.
func link(f *ct.Feed) {
	f.Serve("/", "text/html", `<link rel="alternate" type="application/rss+xml" href="`+html.EscapeString(f.URL)+`">`)
}

// awaitSurvey waits for a survey that has counted so many subscriptions.
func awaitSurvey(t *testing.T, c *ct.Cloud, subscriptions int) {
	t.Helper()
	ct.Eventually(t, "the survey", func() bool {
		return decode[struct{ TotalActiveSubscriptions int }](t, c.Get("/stats.json")).TotalActiveSubscriptions == subscriptions
	})
}

func TestHomeIsFilledInForTheInstallation(t *testing.T) {
	t.Parallel()
	c := ct.Start(t, func(cfg *server.Config) { cfg.PublicURL, cfg.CloudPort = "https://cloud.example/rss", 5337 })
	ct.Contains(t, text(c.Get("/rss/").WantOK()), `<cloud domain="cloud.example" port="5337" path="/rss/pleaseNotify"`,
		`href="https://cloud.example/rss/websub"`, "url=YOUR_FEED https://cloud.example/rss/ping", "https://cloud.example/rss/RPC2")
	ct.Contains(t, c.Get("/rss/wordpress/rsscloud.php").WantOK().Body, `'RSSCLOUD_URL', 'https://cloud.example/rss'`, `'RSSCLOUD_PORT', 5337`)
	ct.Contains(t, text(c.Post("/rss/feed/check", "url", ct.NewFeed(t).URL).WantOK()), "Found 2 faults", `<cloud domain="cloud.example" port="5337"`)
}

func TestEveryLinkHonoursThePrefixAndLeadsSomewhere(t *testing.T) {
	t.Parallel()
	c := ct.Start(t, func(cfg *server.Config) { cfg.PublicURL, cfg.Cloud.ListAll = "http://cloud.example/rss", true })
	feed, reader := ct.NewFeed(t), ct.NewReader(t, ct.REST)
	c.Subscribe(reader, feed.URL)
	c.Publish(feed, "news")
	awaitSurvey(t, c, 1)
	pages := []ct.Reply{
		c.Get("/rss/"), c.Post("/rss/inbox", "url", feed.URL), c.Post("/rss/feed/check", "url", feed.URL), c.Post("/rss/pingForm", "url", feed.URL),
		c.Post("/rss/subscription", "url", feed.URL, "callback", reader.URL+reader.Path),
	}
	links, seen := regexp.MustCompile(` (href|src|action|formaction|data-events)="([^"#][^"]*)"`), map[string]bool{}
	for i := 0; i < len(pages); i++ {
		ct.Contains(t, pages[i].Header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'sha256-")
		for _, match := range links.FindAllStringSubmatch(pages[i].Body, -1) {
			to := html.UnescapeString(match[2])
			if !strings.HasPrefix(to, "/rss/") {
				t.Errorf("%s lacks the prefix", to)
			} else if (match[1] == "href" || match[1] == "src") && !seen[to] && !strings.Contains(to, "/admin") {
				seen[to] = true
				if page := c.Get(to).WantOK(); strings.HasPrefix(page.Header.Get("Content-Type"), "text/html") {
					pages = append(pages, page)
				}
			}
		}
	}
	if !seen["/rss/feeds.opml"] || !seen["/rss/stats?span=month"] {
		t.Errorf("the crawl reached only %v", seen)
	}
}

func TestFeedPageSaysWhatHappened(t *testing.T) {
	t.Parallel()
	c, feed, bad := ct.Start(t).Freeze(), ct.NewFeed(t), ct.NewReader(t, ct.WebSub)
	page := func() string { return text(c.Get("/feed", "url", feed.URL).WantOK()) }
	ct.Contains(t, text(c.Get("/feed", "url", feed.URL).WantStatus(http.StatusNotFound)), "Nobody has pinged", "Open a test inbox")
	c.Subscribe(ct.NewReader(t, ct.SOAP), feed.URL)
	c.Subscribe(bad, feed.URL)
	c.Announce(feed.URL)
	ct.Contains(t, page(), "Pinged: nothing new", "The cloud looks again", "rssCloud, SOAP 1 WebSub 1")

	bad.OnNotify(ct.Answer(http.StatusServiceUnavailable, "", "Retry-After", "600"))
	c.Publish(feed, "news")
	ct.Contains(t, page(), "Pinged: the feed had changed", "1 subscriber has yet to be told", "next in 10 minutes", "It answered 503", "Error status 1")
	c.Advance(11 * time.Minute)
	ct.Contains(t, page(), "Error status 2")
	bad.OnNotify(nil)
	c.Advance(11 * time.Minute)
	ct.Contains(t, page(), "All is well", "Caught up with 1 subscriber")

	feed.OnFetch(ct.Answer(http.StatusForbidden, ""))
	c.Announce(feed.URL)
	c.Advance(2 * 24 * time.Hour)
	ct.Contains(t, page(), "The cloud could not read this feed. It answered 403", "1 lease ran out")
}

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
			c, feed, r := ct.Start(t).Freeze(), ct.NewFeed(t), ct.NewSite(t).Reader(p, "/notify?key=1")
			view := func(callback string) subscriptionView {
				return decode[subscriptionView](t, c.Post("/api/subscription", "url", feed.URL, "callback", callback))
			}
			own := r.URL + r.Path
			c.Subscribe(ct.NewReader(t, p), feed.URL)
			c.Publish(feed, "before")
			c.Subscribe(r, feed.URL)
			equal(t, "at first", view(own), subscriptionView{State: "current", Attempts: []attemptView{}})
			c.Publish(feed, "second")
			equal(t, "after a success", view(own).Attempts, []attemptView{{"delivered", 2, 0}})

			r.OnNotify(ct.Answer(http.StatusInternalServerError, ""))
			c.Publish(feed, "third")
			failing := view(own)
			equal(t, "while failing", failing, subscriptionView{State: "owed", Advice: failing.Advice, Attempts: []attemptView{{"failed", 3, 500}}})
			ct.Contains(t, failing.Advice, "2xx")
			equal(t, "a guess", view(r.URL+"/notify"), subscriptionView{State: "unknown", Attempts: []attemptView{}})
			r.OnNotify(nil)
			c.Advance(time.Minute)
			c.Publish(feed, "fourth")
			equal(t, "once mended", view(own).Attempts, []attemptView{{"delivered", 4, 0}, {"delivered", 3, 0}, {"failed", 3, 500}})

			r.OnNotify(ct.Answer(http.StatusInternalServerError, ""))
			c.Publish(feed, "fifth")
			for range cloud.KeptAttempts {
				c.Advance(time.Hour)
			}
			r.OnNotify(ct.Answer(http.StatusGone, ""))
			c.Advance(time.Hour)
			c.Restart()
			equal(t, "after a 410", view(own).State, "gone")
			equal(t, "attempts kept", len(view(own).Attempts), cloud.KeptAttempts)
			c.Publish(feed, "last")
			c.Advance(8 * 24 * time.Hour)
			c.Sweep()
			equal(t, "attempts past retention, but for the log's last", len(view(own).Attempts), 1)
			c.Get("/api/subscription", "url", feed.URL, "callback", own).WantStatus(http.StatusMethodNotAllowed)
		})
	}
}

func TestSubscriberSeesAPendingAndAFailedVerification(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.Start(t).Freeze(), ct.NewFeed(t), ct.NewReader(t, ct.WebSub)
	fields := []string{"url", feed.URL, "callback", r.URL + r.Path}
	view := func() subscriptionView { return decode[subscriptionView](t, c.Post("/api/subscription", fields...)) }
	r.Down()
	c.Hub("subscribe", r, feed.URL).WantOK()
	c.Drain()
	if v := view(); v.State != "pending" || v.Pending.Failures != 1 || !strings.Contains(v.Refusal.Why, "refused the connection") {
		t.Errorf("while it is down: %+v", v)
	}
	ct.Contains(t, text(c.Post("/subscription", fields...)), "Not subscribed yet", "after 1 failure")
	r.Up()
	r.OnTest(ct.Answer(http.StatusNotFound, ""))
	c.Advance(time.Minute)
	equal(t, "state", view().State, "refused")
	ct.Contains(t, text(c.Post("/subscription", fields...)), "Not subscribed.", "404")
	r.OnTest(nil)
	c.Subscribe(r, feed.URL)
	equal(t, "once verified", view(), subscriptionView{State: "current", Attempts: []attemptView{}})
	c.Advance(10*24*time.Hour + time.Minute)
	equal(t, "state", view().State, "expired")
}

func TestFormsRegisterAndPing(t *testing.T) {
	t.Parallel()
	c, feed := ct.Start(t), ct.NewFeed(t)
	readers := map[string]*ct.Reader{
		"http-post": ct.NewReader(t, ct.REST), "xml-rpc": ct.NewReader(t, ct.XMLRPC), "soap": ct.NewReader(t, ct.SOAP), "websub": ct.NewReader(t, ct.WebSub),
	}
	for protocol, r := range readers {
		fields := []string{"url", feed.URL, "callback", r.URL + r.Path, "protocol", protocol, "procedure", r.Registration().Procedure}
		r.OnTest(ct.Answer(http.StatusTeapot, ""))
		ct.Contains(t, c.Post("/pleaseNotifyForm", fields...).WantStatus(http.StatusConflict).Body, "418", `value="`+feed.URL)
		r.OnTest(nil)
		ct.Contains(t, text(c.Post("/pleaseNotifyForm", fields...).WantOK()), "Subscribed, and owed nothing")
	}
	feed.Post("news")
	c.Post("/pingForm", "url", feed.URL).WantOK()
	c.Drain()
	for _, r := range readers {
		r.Want(1)
	}
	ct.Contains(t, text(c.Post("/pingForm", "url", "blog.example").WantStatus(http.StatusBadRequest)), "must start with http")
}

type inboxView struct {
	ID       string
	Messages []struct{ Body string }
}

func TestInboxNeedsNoAddressThatTheCloudMayCall(t *testing.T) {
	t.Parallel()
	feed := ct.NewFeed(t)
	c := ct.Start(t, func(cfg *server.Config) {
		cfg.Outbound.Allow = []netip.Prefix{netip.PrefixFrom(feed.Addr.Addr(), 32)}
		cfg.Cloud.Topics, cfg.Unlimited = []string{feed.URL}, nil
	}).Freeze()
	open := func(protocol string) ct.Reply { return c.Post("/api/inbox", "url", feed.URL, "protocol", protocol) }
	read := func(box inboxView) inboxView { return decode[inboxView](t, c.Get("/api/inbox", "id", box.ID)) }
	subscribers := func() int {
		return decode[struct{ Subscribers int }](t, c.Get("/api/feed", "url", feed.URL)).Subscribers
	}
	thin, fat := decode[inboxView](t, open("")), decode[inboxView](t, open("websub"))
	c.Publish(feed, "news")
	equal(t, "the thin body", read(thin).Messages[0].Body, "url="+url.QueryEscape(feed.URL))
	equal(t, "the fat body", read(fat).Messages[0].Body, feed.Body())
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
	equal(t, "subscribers", subscribers(), 10)

	c.Advance(inbox.Life)
	c.Get("/api/inbox", "id", thin.ID).WantStatus(http.StatusNotFound)
	ct.Eventually(t, "the inboxes' subscriptions to end", func() bool { return !strings.Contains(c.Get("/feed", "url", feed.URL).Body, "ran out") })
	kept := decode[inboxView](t, open(""))
	c.Restart()
	c.Publish(feed, "later")
	equal(t, "messages after a restart", len(read(kept).Messages), 1)
}

func TestCheckIsGuardedAndRationed(t *testing.T) {
	t.Parallel()
	feed, inner := ct.NewFeed(t), ct.NewSite(t)
	c := ct.Start(t, func(cfg *server.Config) {
		cfg.Outbound.Allow, cfg.Unlimited = []netip.Prefix{netip.PrefixFrom(feed.Addr.Addr(), 32)}, nil
	}).Freeze()
	// The hub comes after more than a small call would read.
	feed.SetHead("<!--" + strings.Repeat(" ", 100_000) + `--><atom:link rel="hub" href="` + inner.URL + `/hub"/>`)
	for range 6 {
		ct.Contains(t, c.Post("/api/check", "url", feed.URL).WantOK().Body, inner.URL+"/hub does not work", "--allow-net")
	}
	c.Post("/api/check", "url", inner.URL).WantStatus(http.StatusForbidden)
	equal(t, "connections past the guard", inner.Connections(), 0)
	equal(t, "Retry-After", c.Post("/api/check", "url", feed.URL).WantStatus(http.StatusTooManyRequests).Header.Get("Retry-After"), "10")
	c.Skip(10 * time.Second)
	c.Post("/api/check", "url", feed.URL).WantOK()
}

func TestStatisticsOutliveARestartAndNotTheirRetention(t *testing.T) {
	t.Parallel()
	type counts struct{ Pings, Changes, Delivered, Failed int }
	c, feed, r := ct.Start(t).Freeze(), ct.NewFeed(t), ct.NewReader(t, ct.REST)
	stats := func(span string) (total counts, periods []counts) {
		s := decode[struct {
			Total   counts
			Periods []counts
		}](t, c.Get("/api/stats", "span", span))
		return s.Total, s.Periods
	}
	c.Subscribe(r, feed.URL)
	c.Publish(feed, "one")
	c.Stop()
	c.Skip(10 * time.Minute)
	c.Resume()
	r.OnNotify(ct.Answer(http.StatusGone, ""))
	c.Publish(feed, "two")
	c.Announce(feed.URL)
	_, minutes := stats("hour")
	equal(t, "ten minutes ago", minutes[49], counts{1, 1, 1, 0})
	equal(t, "this minute", minutes[59], counts{2, 1, 0, 1})
	ct.Contains(t, c.Get("/stats").Body, "pings: 2</title>", "failed: 1</title>", "half within: ")

	c.Advance(4 * time.Hour)
	for span, want := range map[string]counts{"hour": {}, "day": {3, 2, 1, 1}, "week": {3, 2, 1, 1}, "month": {3, 2, 1, 1}} {
		total, _ := stats(span)
		equal(t, span, total, want)
	}
	c.Advance(32 * 24 * time.Hour)
	c.Announce(feed.URL)
	c.Stop()
	c.Skip(-32 * 24 * time.Hour)
	c.Resume()
	total, _ := stats("month")
	equal(t, "what was stored a month before the last sample", total, counts{})
	c.Get("/api/stats", "span", "year").WantStatus(http.StatusBadRequest)
}
