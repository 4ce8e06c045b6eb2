package server_test

import (
	"encoding/xml"
	"net/http"
	"strings"
	"testing"
	"time"

	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

func page(head string) string {
	return "<!doctype html><html><head><title>A blog</title>" + head + "</head><body></body></html>"
}

func feedLink(href string) string {
	return `<link rel="alternate" type="application/rss+xml" href="` + href + `">`
}

type weblog struct {
	Name string `xml:"name,attr"`
	Site string `xml:"url,attr"`
	Feed string `xml:"rssUrl,attr"`
}

func changes(t *testing.T, c *ct.Cloud, path string) []weblog {
	t.Helper()
	var list struct {
		XMLName xml.Name `xml:"weblogUpdates"`
		Weblogs []weblog `xml:"weblog"`
	}
	must(t, xml.Unmarshal([]byte(c.Get(path).WantOK().Body), &list))
	return list.Weblogs
}

// newWeblog starts a site whose front page advertises its feed.
func newWeblog(t *testing.T, name string) (weblog, *ct.Feed) {
	feed := ct.NewFeed(t)
	return weblog{name, feed.Serve("/", "text/html", page(feedLink("/rss.xml"))), feed.URL}, feed
}

func (w weblog) ping(c *ct.Cloud) {
	c.XMLRPC("weblogUpdates.extendedPing", w.Name, w.Site, w.Site, w.Feed).WantOK()
	c.Drain()
}

func TestWeblogPingInEveryFormNotifiesAndLists(t *testing.T) {
	t.Parallel()
	for name, ping := range map[string]func(*ct.Cloud, weblog) ct.Reply{
		"ping": func(c *ct.Cloud, w weblog) ct.Reply { return c.XMLRPC("weblogUpdates.ping", w.Name, w.Site) },
		"ping with a changesURL": func(c *ct.Cloud, w weblog) ct.Reply {
			return c.XMLRPC("weblogUpdates.ping", w.Name, w.Site, w.Feed, "rss")
		},
		"WordPress": func(c *ct.Cloud, w weblog) ct.Reply {
			return c.XMLRPC("weblogUpdates.extendedPing", w.Name, w.Site, w.Feed)
		},
		"extendedPing": func(c *ct.Cloud, w weblog) ct.Reply {
			return c.XMLRPC("weblogUpdates.extendedPing", w.Name, w.Site, w.Site, w.Feed, "a|b")
		},
		"form by GET": func(c *ct.Cloud, w weblog) ct.Reply {
			return c.Get("/pingSiteForm", "name", w.Name, "url", w.Site).As(ct.REST)
		},
		"form by POST": func(c *ct.Cloud, w weblog) ct.Reply {
			return c.Post("/pingSiteForm", "name", w.Name, "url", w.Site, "changesURL", w.Feed).As(ct.REST)
		},
		"SOAP": func(c *ct.Cloud, w weblog) ct.Reply {
			return c.SOAP("/weblogUpdates", "ping", ct.Element("weblogname", w.Name), ct.Element("weblogurl", w.Site))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, r := start(t), ct.NewReader(t, ct.REST)
			w, feed := newWeblog(t, `Ann's "café" <&>`)
			c.Subscribe(r, feed.URL)
			feed.Post("news")
			ping(c, w).WantOK()
			c.Drain()
			r.Want(1)
			equal(t, "changes", changes(t, c, "/changes.xml"), []weblog{w})
		})
	}
}

func TestSiteOnlyPingFindsFeedsElsewhereFromThePage(t *testing.T) {
	t.Parallel()
	c, feed, r := subscribed(t, ct.WebSub)
	site := ct.NewSite(t).Serve("/blog/", "text/html", page(feedLink(feed.URL)))
	feed.Post("news")
	c.XMLRPC("weblogUpdates.ping", "A blog", site).WantOK()
	c.Drain()
	equal(t, "body", r.Want(1).Text, feed.Body())
	equal(t, "changes", changes(t, c, "/changes.xml"), []weblog{{"A blog", site, feed.URL}})
}

func TestChangesListsRecentConfirmedChangesNewestFirst(t *testing.T) {
	t.Parallel()
	c := start(t)
	ann, annsFeed := newWeblog(t, "Ann")
	bob, _ := newWeblog(t, "Bob")
	ann.ping(c)
	c.Advance(10 * time.Minute)
	bob.ping(c)
	ann.ping(c) // nothing has changed
	equal(t, "the last hour", changes(t, c, "/changes.xml"), []weblog{bob, ann})
	equal(t, "the last five minutes", changes(t, c, "/shortChanges.xml"), []weblog{bob})

	c.Advance(55 * time.Minute)
	equal(t, "the last hour", changes(t, c, "/changes.xml"), []weblog{bob})
	annsFeed.Post("news")
	ann.ping(c)
	equal(t, "the last hour", changes(t, c, "/changes.xml"), []weblog{ann, bob})
}

func TestWeblogChangeFoundByASecondLookIsListed(t *testing.T) {
	t.Parallel()
	c := start(t)
	w, feed := newWeblog(t, "Ann")
	w.ping(c)
	c.Advance(2 * time.Hour)
	w.ping(c)
	equal(t, "changes", changes(t, c, "/changes.xml"), nil)
	feed.Post("late")
	c.Advance(6 * time.Second)
	equal(t, "changes", changes(t, c, "/changes.xml"), []weblog{w})
}

func TestFeedIsListedOnlyIfItsSiteLinksToItInPublic(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		page, robots    string
		listAll, listed bool
	}{
		"advertised":         {page: page(feedLink("/rss.xml")), listed: true},
		"linked":             {page: `<html><body><a href="rss.xml">RSS</a></body></html>`, listed: true},
		"unlinked":           {page: page("")},
		"another URL linked": {page: page(feedLink("/rss.xml?public=1"))},
		"noindex":            {page: page(`<meta name="robots" content="NOINDEX, follow">` + feedLink("/rss.xml"))},
		"noindex header":     {page: page(feedLink("/rss.xml")), robots: "noindex"},
		"list all":           {page: page(""), listAll: true, listed: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, feed := start(t, func(cfg *server.Config) { cfg.Cloud.ListAll = tc.listAll }), ct.NewFeed(t)
			site := feed.Handle("/", func(w http.ResponseWriter, _ *http.Request) {
				ct.Answer(http.StatusOK, tc.page, "Content-Type", "text/html", "X-Robots-Tag", tc.robots)(w, nil)
			})
			weblog{"Ann", site, feed.URL}.ping(c)
			c.Advance(time.Minute)
			equal(t, "listed", len(changes(t, c, "/changes.xml")) > 0, tc.listed)
		})
	}
}

func TestPageBehindAPasswordListsNothing(t *testing.T) {
	t.Parallel()
	c := start(t)
	w, _ := newWeblog(t, "Ann")
	withPassword := strings.NewReplacer("://", "://ann:secret@").Replace
	weblog{w.Name, withPassword(w.Site), withPassword(w.Feed)}.ping(c)
	c.Advance(time.Minute)
	equal(t, "changes", changes(t, c, "/changes.xml"), nil)
}

func TestSiteThatTurnsNoindexLeavesTheList(t *testing.T) {
	t.Parallel()
	c := start(t)
	w, feed := newWeblog(t, "Ann")
	w.ping(c)
	feed.Serve("/", "text/html", page(`<meta name="robots" content="noindex">`+feedLink("/rss.xml")))
	c.Advance(2 * time.Hour)
	feed.Post("news")
	w.ping(c)
	equal(t, "changes", changes(t, c, "/changes.xml"), nil)
}

func TestStrangerCannotSpeakForAnothersSite(t *testing.T) {
	t.Parallel()
	c := start(t)
	ann, _ := newWeblog(t, "Ann")
	spam, _ := newWeblog(t, "Spam")
	ann.ping(c)
	c.Advance(time.Minute)
	weblog{spam.Name, ann.Site, spam.Feed}.ping(c)
	weblog{spam.Name, ann.Site, ann.Feed}.ping(c)
	c.Advance(time.Minute)
	equal(t, "changes", changes(t, c, "/changes.xml"), []weblog{ann})
}

func TestFeedNamedAsItsOwnSiteIsNotListed(t *testing.T) {
	t.Parallel()
	c, feed := start(t), ct.NewFeed(t)
	feed.SetHead(`<atom:link rel="self" href="` + feed.URL + `"/>`)
	c.XMLRPC("weblogUpdates.ping", "Private", feed.URL).WantOK()
	c.Drain()
	c.Advance(time.Minute)
	equal(t, "changes", changes(t, c, "/changes.xml"), nil)
}
