package admin_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/admin"
	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/database"
	"rsscloud/internal/server"
)

func adminClient(c *ct.Cloud) *ct.Client { return c.Bearer(c.Token("ops", cloud.ScopeAdmin)) }

func decoded[T any](t *testing.T, r ct.Reply) (v T) {
	t.Helper()
	ct.Must(t, json.Unmarshal([]byte(r.WantOK().Body), &v))
	return v
}

// A match is a feed or a subscription that a search found.
type match struct {
	ID, URL, Callback, Network string
	Listed, Unlisted           bool
}

// searchAll follows a search to its end.
func searchAll(t *testing.T, op *ct.Client, what string, query ...string) (all []match) {
	t.Helper()
	for from := ""; ; {
		page := decoded[struct {
			Feeds, Subscriptions []match
			Next                 string
		}](t, op.Get("/api/admin/"+what, append(query, "from", from)...))
		if n := len(page.Feeds) + len(page.Subscriptions); n > admin.SearchPage {
			t.Errorf("a page has %d matches", n)
		}
		all = slices.Concat(all, page.Feeds, page.Subscriptions)
		from = page.Next
		if from == "" {
			return all
		}
	}
}

func named(matches []match) (names []string) {
	for _, m := range matches {
		names = append(names, m.URL+m.Callback)
	}
	return slices.Sorted(slices.Values(names))
}

func TestSearchFindsFeedsAndSubscriptions(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	site := ct.NewSite(t)
	plain, odd := site.Feed("/axb.xml"), site.Feed("/A_B.xml")
	failing, fine := ct.NewSite(t).Reader(ct.WebSub, "/Hook?key=1"), ct.NewSite(t).Reader(ct.REST, "/other")
	failing.Secret = "signing-key"
	c.Subscribe(fine, plain.URL)
	c.Subscribe(failing, plain.URL, odd.URL)
	failing.OnNotify(ct.Answer(http.StatusBadGateway, ""))
	c.Publish(odd, "news")
	op := adminClient(c)

	for _, tc := range []struct {
		what        string
		query, want []string
	}{
		{"feeds", nil, []string{odd.URL, plain.URL}},
		{"feeds", []string{"q", " a_b "}, []string{odd.URL}},
		{"feeds", []string{"q", "%"}, nil},
		{"feeds", []string{"q", "a BLOG"}, []string{odd.URL, plain.URL}},
		{"feeds", []string{"only", "unlisted"}, nil},
		{"feeds", []string{"network", "192.0.2.1"}, nil},
		{"feeds", []string{"network", fine.Addr.Addr().String(), "q", "axb"}, []string{plain.URL}},
		{"subscriptions", []string{"q", "/hook?"}, []string{failing.Callback, failing.Callback}},
		{"subscriptions", []string{"only", "owed"}, []string{failing.Callback}},
		{"subscriptions", []string{"url", odd.URL}, []string{failing.Callback}},
		{"subscriptions", []string{"url", plain.URL, "q", "other"}, []string{fine.Callback}},
	} {
		ct.Equal(t, fmt.Sprint(tc.what, tc.query), named(searchAll(t, op, tc.what, tc.query...)), tc.want)
	}
	ct.Lacks(t, op.Get("/api/admin/subscriptions").Body+op.Get("/admin/subscriptions").WantOK().Body, failing.Secret)
	for _, bad := range [][]string{{"from", "x"}, {"only", "x"}, {"q", "a\x00"}} {
		op.Get("/api/admin/feeds", bad...).WantStatus(http.StatusBadRequest).WantRefusal(bad[0])
		op.Get("/api/admin/subscriptions", bad...).WantStatus(http.StatusBadRequest).WantRefusal(bad[0])
	}
}

// Each feed has two subscriptions, and there are enough for several steps of a scan.
func TestSearchAndTopUsageMissNothingAcrossSteps(t *testing.T) {
	t.Parallel()
	const feeds = 5200
	c := ct.StartFrozen(t, func(cfg *server.Config) { cfg.NoGateway = true })
	g := cloud.Grant{Now: c.Now(), Expires: c.Now().Add(time.Hour), Caller: "192.0.2.1/32"}
	var wantFeeds, wantCallbacks []string
	for i := range feeds {
		url, callback := fmt.Sprintf("http://feeds.test/%04d.xml", i), fmt.Sprintf("http://Reader.test:81/%04d", i)
		for _, callback := range []string{callback + "/a", callback + "/b"} {
			g.Leases = append(g.Leases, cloud.Lease{FeedURL: url, Subscription: cloud.Subscription{Topic: url, Callback: callback, Protocol: cloud.REST}})
		}
		if i%10 == 0 {
			wantFeeds = append(wantFeeds, url)
			wantCallbacks = append(wantCallbacks, callback+"/a", callback+"/b")
		}
	}
	c.Beside(func(ctx context.Context, db database.Store) error {
		_, err := db.Subscribe(ctx, g)
		return err
	})
	op := adminClient(c)
	ct.Equal(t, "feeds", named(searchAll(t, op, "feeds", "q", "0.xml")), wantFeeds)
	ct.Equal(t, "callbacks", named(searchAll(t, op, "subscriptions", "q", "0/")), wantCallbacks)
	ct.Equal(t, "the last one", named(searchAll(t, op, "subscriptions", "q", "5199/b")), []string{"http://Reader.test:81/5199/b"})

	o := awaitOverview(t, op, func(o overview) bool { return o.Subscriptions > 0 })
	ct.Equal(t, "the overview", o, overview{
		Feeds: feeds, Subscriptions: 2 * feeds, Callers: []weight{}, Networks: []weight{{"192.0.2.1", feeds, false}},
		FeedHosts: []weight{{"feeds.test", feeds, false}}, CallbackHosts: []weight{{"reader.test", 2 * feeds, false}},
	})
}

type overview struct {
	Feeds, Subscriptions                        int
	Callers, Networks, CallbackHosts, FeedHosts []weight
}

type weight struct {
	Target  string
	Count   int
	Blocked bool
}

func awaitOverview(t *testing.T, op *ct.Client, ready func(overview) bool) (o overview) {
	t.Helper()
	ct.Eventually(t, "the top usage to be counted", func() bool {
		o = decoded[overview](t, op.Get("/api/admin"))
		return ready(o)
	})
	return o
}

func TestBusiestCallerComesFirstAndShowsAsBlocked(t *testing.T) {
	t.Parallel()
	abuser := ct.OwnAddr(t)
	c := ct.StartFrozen(t, func(cfg *server.Config) { cfg.Unlimited = nil })
	for range 20 {
		c.From(abuser).Ping(ct.REST, "no URL")
	}
	op := adminClient(c)
	op.Post("/api/admin/block", "target", abuser.String()+"/31").WantOK()
	ct.Equal(t, "the busiest", decoded[overview](t, op.Get("/api/admin")).Callers[0], weight{abuser.String(), 20, true})
}

func TestRetryNowReachesAHostThatWasDown(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.REST)
	op := adminClient(c)
	id := searchAll(t, op, "subscriptions")[0].ID
	op.Post("/api/admin/retry", "id", id).WantRefusal("owed nothing")
	r.Down()
	c.Publish(feed, "news")
	r.Up()
	op.Post("/api/admin/retry", "id", id).WantOK()
	c.Drain()
	r.Want(1)
}

func TestRemovedSubscriptionStaysRemoved(t *testing.T) {
	t.Parallel()
	c, feed, removed := ct.StartSubscribed(t, ct.PuSH)
	kept := ct.NewSite(t).Reader(ct.WebSub, "/kept")
	op := adminClient(c)
	c.Subscribe(kept, feed.URL)
	id := searchAll(t, op, "subscriptions", "q", removed.Callback)[0].ID
	op.Post("/api/admin/remove", "id", id).WantOK()
	op.Post("/api/admin/remove", "id", id).WantStatus(http.StatusNotFound)
	op.Post("/api/admin/remove", "id", "seven").WantStatus(http.StatusBadRequest)
	c.Advance(10*24*time.Hour - time.Hour) // past PuSH 0.3's automatic renewal
	c.Publish(feed, "news")
	removed.Want(0)
	kept.Want(1)
	ct.Equal(t, "log lines of the removal", c.Log.Count("action=remove", "by=ops"), 1)
	ct.Lacks(t, c.Log.String(), removed.Path)
}

func TestUnlistedFeedStaysOutOfEveryList(t *testing.T) {
	t.Parallel()
	for _, listAll := range []bool{false, true} {
		t.Run(fmt.Sprint("list all: ", listAll), func(t *testing.T) {
			t.Parallel()
			c := ct.StartFrozen(t, func(cfg *server.Config) { cfg.Cloud.ListAll = listAll })
			feed := ct.NewFeed(t)
			site := feed.Serve("/", "text/html", `<a href="/rss.xml">feed</a>`)
			op := adminClient(c)
			publish := func() {
				feed.Post(c.Now().String())
				c.XMLRPC("weblogUpdates.extendedPing", "A blog", site, site, feed.URL).WantOK()
				c.Advance(5 * time.Second)
			}
			lists := []string{"/changes.xml", "/shortChanges.xml", "/changes.rss", "/poll?since=0&timeout=0", "/", "/viewLog", "/feeds.opml", "/stats.json"}
			shows := func(path string) bool { return strings.Contains(c.Get(path).WantOK().Body, feed.Addr.String()) }
			wantShown := func() {
				t.Helper()
				for _, path := range lists {
					ct.Eventually(t, path+" to show the feed", func() bool { return shows(path) }) // some pages wait for the public stats to be counted
				}
			}
			wantHidden := func() {
				t.Helper()
				for _, path := range lists {
					ct.Equal(t, path+" shows the feed", shows(path), false)
				}
			}
			reader := ct.NewReader(t, ct.REST)
			c.Subscribe(reader, feed.URL)
			publish()
			wantShown()

			op.Post("/api/admin/unlist", "url", feed.URL).WantOK()
			wantHidden()
			c.Restart()
			c.Advance(30 * 24 * time.Hour)
			c.Sweep()
			publish()
			wantHidden()
			ct.Equal(t, "the unlisted", searchAll(t, op, "feeds", "only", "unlisted"), []match{{URL: feed.URL, Unlisted: true}})
			ct.Contains(t, c.Get("/poll", "url", feed.URL, "since", "0", "timeout", "0").Body, feed.URL)

			op.Post("/api/admin/relist", "url", feed.URL).WantOK()
			c.Subscribe(reader, feed.URL)
			publish()
			wantShown()
		})
	}
}

func TestStrangersTextShowsAsTextToTheOperator(t *testing.T) {
	t.Parallel()
	const markup = `<img/src=x>`
	c := ct.StartFrozen(t)
	site := ct.NewSite(t)
	feed := site.Serve("/rss.xml", ct.FeedType, `<rss><channel><title>&amp;lt;img/src=x&amp;gt; &lt;img/src=x&gt;</title></channel></rss>`)
	c.Subscribe(site.Reader(ct.WebSub, "/notify?"+markup), feed+"?"+markup)
	op := adminClient(c)
	op.Post("/api/admin/block", "target", "spam.test", "note", markup).WantOK()
	for _, path := range []string{"/admin/feeds?q=" + markup, "/admin/subscriptions", "/admin/blocks", "/admin/block?target=" + markup} {
		page := op.Get(path).WantOK().Body
		ct.Contains(t, page, "&lt;img/src=x&gt;")
		ct.Lacks(t, page, markup)
	}
}
