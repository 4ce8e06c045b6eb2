package listing_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

func TestWeblogPingInEveryFormNotifiesAndLists(t *testing.T) {
	t.Parallel()
	for name, ping := range map[string]func(*ct.Cloud, ct.Weblog) ct.Reply{
		"ping": func(c *ct.Cloud, w ct.Weblog) ct.Reply { return c.XMLRPC("weblogUpdates.ping", w.Name, w.Site) },
		"ping with a changesURL": func(c *ct.Cloud, w ct.Weblog) ct.Reply {
			return c.XMLRPC("weblogUpdates.ping", w.Name, w.Site, w.Feed, "rss")
		},
		"WordPress": func(c *ct.Cloud, w ct.Weblog) ct.Reply {
			return c.XMLRPC("weblogUpdates.extendedPing", w.Name, w.Site, w.Feed)
		},
		"extendedPing": func(c *ct.Cloud, w ct.Weblog) ct.Reply {
			return c.XMLRPC("weblogUpdates.extendedPing", w.Name, w.Site, w.Site, w.Feed, "a|b")
		},
		"form by GET": func(c *ct.Cloud, w ct.Weblog) ct.Reply {
			return c.Get("/pingSiteForm", "name", w.Name, "url", w.Site).As(ct.REST)
		},
		"form by POST": func(c *ct.Cloud, w ct.Weblog) ct.Reply {
			return c.Post("/pingSiteForm", "name", w.Name, "url", w.Site, "changesURL", w.Feed).As(ct.REST)
		},
		"SOAP": func(c *ct.Cloud, w ct.Weblog) ct.Reply {
			return c.SOAP("/weblogUpdates", "ping", ct.Element("weblogname", w.Name), ct.Element("weblogurl", w.Site))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := ct.StartFrozen(t)
			r := ct.NewReader(t, ct.REST)
			w, feed := ct.NewWeblog(t, `Ann's "café" <&>`)
			c.Subscribe(r, feed.URL)
			feed.Post("news")
			ping(c, w).WantOK()
			c.Drain()
			r.Want(1)
			ct.Equal(t, "changes", ct.WeblogChanges(t, c, "/changes.xml"), []ct.Weblog{w})
		})
	}
}

func TestSiteOnlyPingFindsFeedsElsewhereFromThePage(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.WebSub)
	site := ct.NewSite(t).Serve("/blog/", "text/html", ct.Page(ct.FeedLink(feed.URL)))
	feed.Post("news")
	c.XMLRPC("weblogUpdates.ping", "A blog", site).WantOK()
	c.Drain()
	ct.Equal(t, "body", r.Want(1).Text, feed.Body())
	ct.Equal(t, "changes", ct.WeblogChanges(t, c, "/changes.xml"), []ct.Weblog{{Name: "A blog", Site: site, Feed: feed.URL}})
}

func TestChangesListsRecentConfirmedChangesNewestFirst(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	ann, annsFeed := ct.NewWeblog(t, "Ann")
	bob, _ := ct.NewWeblog(t, "Bob")
	ann.Ping(c)
	c.Advance(10 * time.Minute)
	bob.Ping(c)
	ann.Ping(c) // nothing has changed
	ct.Equal(t, "the last hour", ct.WeblogChanges(t, c, "/changes.xml"), []ct.Weblog{bob, ann})
	ct.Equal(t, "the last five minutes", ct.WeblogChanges(t, c, "/shortChanges.xml"), []ct.Weblog{bob})

	c.Advance(55 * time.Minute)
	ct.Equal(t, "the last hour", ct.WeblogChanges(t, c, "/changes.xml"), []ct.Weblog{bob})
	annsFeed.Post("news")
	ann.Ping(c)
	ct.Equal(t, "the last hour", ct.WeblogChanges(t, c, "/changes.xml"), []ct.Weblog{ann, bob})
}

func TestWeblogChangeFoundByARecheckIsListed(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	w, feed := ct.NewWeblog(t, "Ann")
	w.Ping(c)
	c.Advance(2 * time.Hour)
	w.Ping(c)
	ct.Equal(t, "changes", ct.WeblogChanges(t, c, "/changes.xml"), nil)
	feed.Post("late")
	c.Advance(6 * time.Second)
	ct.Equal(t, "changes", ct.WeblogChanges(t, c, "/changes.xml"), []ct.Weblog{w})
}

func TestFeedIsListedOnlyIfItsSiteLinksToItInPublic(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		page, robots    string
		listAll, listed bool
	}{
		"advertised":         {page: ct.Page(ct.FeedLink("/rss.xml")), listed: true},
		"linked":             {page: `<html><body><a href="rss.xml">RSS</a></body></html>`, listed: true},
		"unlinked":           {page: ct.Page("")},
		"another URL linked": {page: ct.Page(ct.FeedLink("/rss.xml?public=1"))},
		"noindex":            {page: ct.Page(`<meta name="robots" content="NOINDEX, follow">` + ct.FeedLink("/rss.xml"))},
		"noindex header":     {page: ct.Page(ct.FeedLink("/rss.xml")), robots: "noindex"},
		"list all":           {page: ct.Page(""), listAll: true, listed: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := ct.StartFrozen(t, func(cfg *server.Config) { cfg.Cloud.ListAll = tc.listAll })
			feed := ct.NewFeed(t)
			site := feed.Handle("/", func(w http.ResponseWriter, _ *http.Request) {
				ct.Answer(http.StatusOK, tc.page, "Content-Type", "text/html", "X-Robots-Tag", tc.robots)(w, nil)
			})
			ct.Weblog{Name: "Ann", Site: site, Feed: feed.URL}.Ping(c)
			c.Advance(time.Minute)
			ct.Equal(t, "listed", len(ct.WeblogChanges(t, c, "/changes.xml")) > 0, tc.listed)
		})
	}
}

func TestPageBehindAPasswordListsNothing(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	w, _ := ct.NewWeblog(t, "Ann")
	withPassword := strings.NewReplacer("://", "://ann:secret@").Replace
	ct.Weblog{Name: w.Name, Site: withPassword(w.Site), Feed: withPassword(w.Feed)}.Ping(c)
	c.Advance(time.Minute)
	ct.Equal(t, "changes", ct.WeblogChanges(t, c, "/changes.xml"), nil)
}

func TestSiteThatTurnsNoindexLeavesTheList(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	w, feed := ct.NewWeblog(t, "Ann")
	w.Ping(c)
	feed.Serve("/", "text/html", ct.Page(`<meta name="robots" content="noindex">`+ct.FeedLink("/rss.xml")))
	c.Advance(2 * time.Hour)
	feed.Post("news")
	w.Ping(c)
	ct.Equal(t, "changes", ct.WeblogChanges(t, c, "/changes.xml"), nil)
}

func TestStrangerCannotSpeakForAnothersSite(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	ann, _ := ct.NewWeblog(t, "Ann")
	spam, _ := ct.NewWeblog(t, "Spam")
	ann.Ping(c)
	c.Advance(time.Minute)
	ct.Weblog{Name: spam.Name, Site: ann.Site, Feed: spam.Feed}.Ping(c)
	ct.Weblog{Name: spam.Name, Site: ann.Site, Feed: ann.Feed}.Ping(c)
	c.Advance(time.Minute)
	ct.Equal(t, "changes", ct.WeblogChanges(t, c, "/changes.xml"), []ct.Weblog{ann})
}

func TestFeedNamedAsItsOwnSiteIsNotListed(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	feed.SetHead(`<atom:link rel="self" href="` + feed.URL + `"/>`)
	c.XMLRPC("weblogUpdates.ping", "Private", feed.URL).WantOK()
	c.Drain()
	c.Advance(time.Minute)
	ct.Equal(t, "changes", ct.WeblogChanges(t, c, "/changes.xml"), nil)
}
