package web_test

import (
	"context"
	"encoding/xml"
	"fmt"
	"html"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

// publicLists are the console's pages that show feeds to a visitor who knows none of their URLs.
var publicLists = []string{
	"/", "/api/cloud",
	"/viewLog", "/api/log",
	"/stats", "/api/stats", "/stats.json",
	"/feeds.opml", "/popular.opml", "/api/popular",
}

// publicPages returns every console page that an anonymous visitor who knows one feed's URL can GET.
func publicPages(c *ct.Cloud, feed string) (pages []ct.Reply) {
	for _, path := range publicLists {
		pages = append(pages, c.Get(path).WantOK())
	}
	return append(pages, c.Get("/feed", "url", feed).WantOK(), c.Get("/api/feed", "url", feed).WantOK())
}

func TestNothingPublicShowsAnUnlistedFeedOrASubscriber(t *testing.T) {
	t.Parallel()
	c := ct.Start(t).Freeze()
	site := ct.NewSite(t)
	readers := ct.NewSite(t)
	public := site.Feed("/rss.xml")
	mirror := ct.NewSite(t).Feed("/mirror.xml")
	private := site.Feed("/members-7f3a.xml")
	linkFromHomePage(public)
	linkFromHomePage(mirror)
	mirror.SetHead(`<atom:link rel="self" href="` + public.URL + `"/>`)
	private.SetHead(`<atom:link rel="self" href="` + public.URL + `"/>`)
	for i, p := range ct.Protocols() {
		r := readers.Reader(p, fmt.Sprint("/path-5c1e/", i))
		r.Secret = "secret-31aa"
		c.Subscribe(r, public.URL, private.URL, mirror.URL)
		r.OnNotify(ct.Answer(http.StatusInternalServerError, "no handler for "+r.Path))
	}
	box := decode[inboxView](t, c.Post("/api/inbox", "url", public.URL))
	c.Advance(time.Minute)

	ctx, cancel := context.WithTimeout(t.Context(), ct.Patience)
	defer cancel()
	log, _, err := websocket.Dial(ctx, c.URL+"/wsLog", nil) //nolint:bodyclose // the WebSocket closes the response's body
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = log.CloseNow() }()
	c.Publish(private, "for members")
	c.Publish(public, "for all")
	readers.Down()
	c.Advance(time.Minute)
	awaitPublicStats(t, c, 16)

	var shown string
	for !strings.Contains(shown, "refused the connection") {
		_, message, err := log.Read(ctx)
		if err != nil {
			t.Fatal(err)
		}
		shown += string(message)
	}
	for _, kind := range []string{"ping", "resourceChanged", "notify", "notifyFailed"} {
		ct.Contains(t, shown, `{"eventtype":"`+kind+`","data":{"resourceUrl":"`+public.URL)
	}
	ct.Contains(t, shown, `"changed":true,"durationMs":`, fmt.Sprintf(`"subscriberCount":%d}`, len(ct.Protocols())+1))
	withoutScheme := strings.TrimPrefix(public.URL, "http://")
	for _, page := range publicPages(c, public.URL) {
		ct.Contains(t, page.Body, withoutScheme)
		shown += page.Body
	}
	ct.Lacks(t, shown, "members-7f3a", "path-5c1e", "secret-31aa", readers.Addr.Addr().String(), box.ID)
	ct.Equal(t, "aliases", decode[struct{ Aliases []string }](t, c.Get("/api/feed", "url", public.URL)).Aliases, []string{mirror.URL})

	// Even a subscriber's view of its own subscription leaves out the secret.
	own := []string{"url", public.URL, "callback", readers.URL + "/path-5c1e/3"}
	ct.Contains(t, c.Post("/api/subscription", own...).Body, `"signed": true`)
	ct.Lacks(t, c.Post("/api/subscription", own...).Body+c.Post("/subscription", own...).Body, "secret-31aa")
	ct.Lacks(t, c.Log.String(), "path-5c1e")

	// Once its site asks not to be indexed, the public feed leaves the lists too.
	site.Serve("/", "text/html", `<meta name="robots" content="noindex">`)
	c.Advance(25 * time.Hour)
	c.Announce(public.URL)
	c.Advance(time.Minute)
	for _, page := range publicPages(c, mirror.URL) {
		ct.Lacks(t, page.Body, withoutScheme)
	}
}

func TestFeedWithALoginShowsInNoPublicList(t *testing.T) {
	t.Parallel()
	cases := map[string]struct{ listAll, linked bool }{
		"with --list-all":                     {listAll: true},
		"linked from a page":                  {linked: true},
		"linked from a page, with --list-all": {listAll: true, linked: true},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := ct.StartFrozen(t, func(cfg *server.Config) { cfg.Cloud.ListAll = tc.listAll })
			// Both feeds are treated alike. The open one proves that each list would show the other, but for its login.
			open := ct.NewFeed(t)
			private := ct.NewSite(t).Feed("/members-7f3a.xml")
			private.URL = strings.Replace(private.URL, "://", "://user-9b2d:password-4e8c@", 1)
			for _, feed := range []*ct.Feed{open, private} {
				if tc.linked {
					linkFromHomePage(feed)
				} else {
					feed.Serve("/", "text/html", ct.Page(""))
				}
				reader := ct.NewReader(t, ct.REST)
				c.Subscribe(reader, feed.URL)
				// Only a weblog ping puts a feed in /changes.xml.
				feed.Post("announced by a weblog ping")
				ct.Weblog{Name: "A blog", Site: feed.Site.URL + "/", Feed: feed.URL}.Ping(c)
				c.Advance(time.Minute)
				c.Publish(feed, "announced by an ordinary ping")
				c.Advance(time.Minute)
				reader.Want(2)
			}
			awaitPublicStats(t, c, 2)

			firehose := "/poll?timeout=0&since=" + c.EventID(0)
			otherLists := []string{firehose, "/changes.rss", "/changes.xml", "/shortChanges.xml"}
			for _, path := range slices.Concat(publicLists, otherLists) {
				body := c.Get(path).WantOK().Body
				if !strings.Contains(body, open.Addr.String()) {
					t.Errorf("%s does not show the open feed", path)
				}
				for _, secret := range []string{"user-9b2d", "password-4e8c", "members-7f3a"} {
					if strings.Contains(body, secret) {
						t.Errorf("%s shows %s", path, secret)
					}
				}
			}
		})
	}
}

func TestWithheldFeedLeavesEveryListAtOnce(t *testing.T) {
	t.Parallel()
	c := ct.Start(t, listAll)
	feed := ct.NewFeed(t)
	other := ct.NewFeed(t)
	feed.SetHead(`<atom:link rel="self" href="` + other.URL + `"/>`)
	c.Subscribe(ct.NewReader(t, ct.REST), feed.URL, other.URL)
	c.Publish(feed, "news")
	awaitPublicStats(t, c, 2)
	for _, page := range publicPages(c, other.URL) {
		ct.Contains(t, page.Body, feed.Addr.String())
	}
	c.Bearer(c.Token("operator", "admin")).Post("/api/admin/unlist", "url", feed.URL).WantOK()
	for _, page := range publicPages(c, other.URL) {
		ct.Lacks(t, page.Body, feed.Addr.String())
	}
}

func TestMarkupStaysText(t *testing.T) {
	t.Parallel()
	const markup = `"'><b id=x>&amp;`
	c := ct.Start(t, listAll)
	site := ct.NewSite(t)
	feed := site.Serve("/feed.json", "application/feed+json", `{"version":"https://jsonfeed.org/version/1.1","title":"\"'><b id=x>&amp;",
		"feed_url":"`+site.URL+`/<b id=x>","items":[]}`) + `?"'><b/id=x>`
	r := ct.NewReader(t, ct.REST)
	c.Announce(feed)
	c.Subscribe(r, feed)
	awaitPublicStats(t, c, 1)
	refusedProtocol := c.Post("/pleaseNotifyForm", "url", feed, "callback", r.URL, "protocol", markup)
	pages := append(publicPages(c, feed),
		c.Get("/feed", "url", markup),
		c.Get("/stats", "span", markup),
		c.Post("/inbox", "url", feed),
		c.Post("/feed/check", "url", feed),
		c.Post("/pingForm", "url", feed),
		c.Post("/pingForm", "url", site.URL+"/"+markup),
		c.Post("/subscription", "url", feed, "callback", r.URL+"/"+markup),
		refusedProtocol,
	)
	for _, page := range pages {
		ct.Lacks(t, page.Body, "<b id", "<b/id")
	}
	ct.Contains(t, visibleText(refusedProtocol), "<b id=x>")
	title := decode[struct{ Title string }](t, c.Get("/api/feed", "url", feed)).Title
	ct.Contains(t, title, "<b id=x>")
	ct.Contains(t, html.UnescapeString(c.Get("/feed", "url", feed).Body), "<h1>"+title)
	var opml struct {
		Outline []struct {
			Text string `xml:"text,attr"`
		} `xml:"body>outline"`
	}
	ct.Must(t, xml.Unmarshal([]byte(c.Get("/feeds.opml").Body), &opml))
	ct.Equal(t, "the title in the OPML", opml.Outline[0].Text, title)
}
