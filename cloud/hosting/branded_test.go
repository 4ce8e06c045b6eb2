package hosting_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"rsscloud/cloud"
	"rsscloud/cloud/hosting"
	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/database"
	"rsscloud/internal/server"
)

// A brand is a client of a branded hub.
type brand struct {
	*ct.Client
	url, secret string
}

func addHub(t *testing.T, c *ct.Cloud, name string, topics ...string) brand {
	t.Helper()
	h := cloud.Hub{Name: name, Host: name + ".example.com", Topics: topics}
	c.Beside(func(ctx context.Context, db database.Store) (err error) {
		h, err = hosting.AddHub(ctx, db, h)
		return err
	})
	ct.Eventually(t, "the hub is served", func() bool { return c.Server.Cloud.BrandedHubs.At(h.Host) != nil })
	return brand{c.With("Host", h.Host), "http://" + h.Host + c.URL[strings.LastIndexByte(c.URL, ':'):], h.Secret}
}

func sign(method func() hash.Hash, secret, content string) string {
	mac := hmac.New(method, []byte(secret))
	mac.Write([]byte(content))
	return hex.EncodeToString(mac.Sum(nil))
}

func (b brand) fatPing(feed, content string) ct.Reply {
	return b.Post("/", "hub.mode", "publish", "hub.url", feed, "hub.content", content, "hub.signature", sign(sha256.New, b.secret, content))
}

func TestBrandedHubServesOnlyItsTopicsAndNamesItself(t *testing.T) {
	c := ct.StartFrozen(t)
	site := ct.NewSite(t)
	reader := ct.NewReader(t, ct.WebSub)
	own, other := site.Feed("/ann/rss.xml"), site.Feed("/anna/rss.xml")
	hub := addHub(t, c, "ann", site.URL+"/ann", "https://example.com")
	own.SetHead(`<atom:link rel="hub" href="` + hub.url + `/"/>`)
	hub.Post("/", "hub.mode", "subscribe", "hub.topic", own.URL, "hub.callback", reader.Callback).WantStatus(http.StatusAccepted)
	c.Drain()
	own.Post("news")
	c.With("Host", "ANN.example.com.:80").Post("/hub", "hub.mode", "publish", "hub.url", own.URL).WantStatus(http.StatusNoContent)
	ct.Equal(t, "Link", reader.Await(1).Header.Get("Link"), "<"+hub.url+`/>; rel="hub", <`+own.URL+`>; rel="self"`)
	c.Drain()
	ct.Equal(t, "uplinks to its own hub", len(c.History(own.URL, cloud.RecordUpstream)), 0)
	ct.Contains(t, hub.Get("/", "hub.mode", "retrieve", "hub.topic", own.URL).WantOK().Body, "news")

	for _, outside := range []string{
		other.URL, site.URL + "/ann/../anna/rss.xml", site.URL + "/ann/%2e%2e/anna/rss.xml",
		"https://example.com.evil.org/", "https://example.com@evil.org/", "https://example.com:8443/", "https://evil.org/?https://example.com/",
	} {
		hub.Hub("subscribe", reader, outside).WantStatus(http.StatusForbidden).WantRefusal("serves only")
		hub.Post("/", "hub.mode", "publish", "hub.url", own.URL+","+outside).WantStatus(http.StatusForbidden)
		hub.fatPing(outside, ct.Posts("forged")).WantStatus(http.StatusForbidden)
		hub.Get("/", "hub.mode", "retrieve", "hub.topic", outside).WantStatus(http.StatusForbidden)
		hub.Get("/poll", "url", outside, "timeout", "0").WantStatus(http.StatusForbidden)
		c.Get("/api/feed", "url", outside).WantStatus(http.StatusNotFound)
	}
	ct.Equal(t, "fetches of the other feed", other.Fetches(), 0)
}

func TestBrandedHubHasItsOwnPageAndNoneOfTheClouds(t *testing.T) {
	c := ct.StartFrozen(t)
	hub := addHub(t, c, "ann", "https://ann.example/")
	token := c.Token("ops", cloud.ScopeAdmin)
	page := hub.Get("/").WantOK().Body
	ct.Contains(t, page, "<bdi>ann</bdi>", "https://ann.example/", "curl "+hub.url+"/")
	ct.Lacks(t, page, hub.secret, "/admin")
	hub.Get("/static/console.css").WantOK()
	for _, path := range []string{"/admin", "/admin/signin", "/api/admin/feeds", "/stats", "/feed", "/ping", "/RPC2", "/wsLog", "/hosted/a"} {
		hub.Bearer(token).Get(path).WantStatus(http.StatusNotFound)
	}
	hub.Bearer(token).Post("/", "hub.mode", "list").WantStatus(http.StatusBadRequest)
	shown := c.Bearer(token).Get("/admin/hosting").Body + c.Bearer(token).Get("/api/admin/hosting").Body
	ct.Contains(t, shown, hub.url, "https://ann.example/")
	ct.Lacks(t, shown, hub.secret)
}

func TestHubAtTheCloudsOwnHostLocksNobodyOut(t *testing.T) {
	c := ct.StartFrozen(t, func(cfg *server.Config) { cfg.PublicURL = "https://cloud.example.com" })
	c.Beside(func(ctx context.Context, db database.Store) error {
		_, err := hosting.AddHub(ctx, db, cloud.Hub{Name: "oops", Host: "Cloud.example.com", Topics: []string{"https://ann.example/"}})
		return err
	})
	c.Restart()
	admin := c.With("Host", "cloud.example.com").Bearer(c.Token("ops", cloud.ScopeAdmin))
	ct.Contains(t, admin.Get("/admin/hosting").WantOK().Body, "not served")
}

func TestBrandedFirehoseHasOnlyItsListedTopics(t *testing.T) {
	c := ct.StartFrozen(t)
	site := ct.NewSite(t)
	public := site.Feed("/ann/rss.xml")
	private := site.Feed("/ann/secret.xml")
	other := site.Feed("/bob/rss.xml")
	site.Serve("/", "text/html", `<html><a href="/ann/rss.xml">Ann</a><a href="/bob/rss.xml">Bob</a></html>`)
	hub := addHub(t, c, "ann", site.URL+"/ann/")
	for _, feed := range []*ct.Feed{public, private, other} {
		c.Publish(feed, "news")
	}
	c.Advance(time.Minute)
	ct.Contains(t, c.Get("/poll", "since", "0").Body, other.URL)
	for _, body := range []string{hub.Get("/poll", "since", "0").Body, hub.Get("/changes.rss").Body, hub.Get("/").Body} {
		ct.Contains(t, body, "/ann/rss.xml")
		ct.Lacks(t, body, "secret.xml", "bob")
	}

	ctx, cancel := context.WithTimeout(t.Context(), ct.Patience)
	defer cancel()
	socket, _, err := websocket.Dial(ctx, c.URL+"/ws", &websocket.DialOptions{Host: "ann.example.com"}) //nolint:bodyclose // the socket owns it
	ct.Must(t, err)
	defer socket.CloseNow() //nolint:errcheck // the test is over
	c.Publish(other, "more")
	c.Publish(private, "more")
	c.Publish(public, "more")
	for message := []byte(nil); !strings.Contains(string(message), public.URL); {
		_, message, err = socket.Read(ctx)
		ct.Must(t, err)
		ct.Lacks(t, string(message), "secret.xml", "bob")
	}
}

// fatPinged returns a feed under a hub, with a subscriber to its entries and one to its whole content.
func fatPinged(t *testing.T) (c *ct.Cloud, hub brand, feed *ct.Feed, entries, whole *ct.Reader) {
	c, feed, entries = ct.StartSubscribed(t, ct.PuSH)
	whole = ct.NewReader(t, ct.WebSub)
	c.Subscribe(whole, feed.URL)
	return c, addHub(t, c, "ann", feed.Site.URL), feed, entries, whole
}

func TestFetchAfterFatPingsNeitherRepeatsNorLoses(t *testing.T) {
	for name, content := range map[string]func(titles ...string) string{
		"only the new entries": func(titles ...string) string { return ct.Posts(titles[0]) },
		"indented otherwise":   func(titles ...string) string { return strings.ReplaceAll(ct.Posts(titles[0]), "><", ">\n  <") },
		"the whole feed":       ct.Posts,
	} {
		t.Run(name, func(t *testing.T) {
			c, hub, feed, entries, whole := fatPinged(t)
			want := func(n int, titles ...string) {
				t.Helper()
				c.Drain()
				ct.Equal(t, "the new entries", ct.Titles(t, entries.Want(n).Text), titles)
				whole.Want(n)
			}
			fetches := feed.Fetches()
			hub.fatPing(feed.URL, content("second", "first")).WantStatus(http.StatusNoContent)
			want(1, "second")
			hub.fatPing(feed.URL, content("third", "second", "first")).WantOK()
			want(2, "third")
			ct.Equal(t, "the whole", ct.Titles(t, whole.Want(2).Text)[:2], []string{"third", "second"})
			ct.Equal(t, "fetches", feed.Fetches(), fetches)

			c.Announce(feed.URL) // the origin lags behind
			hub.fatPing(feed.URL, content("third", "second", "first")).WantOK()
			c.Restart()
			feed.SetPosts("third", "second", "first")
			c.Announce(feed.URL)
			want(2, "third")
			ct.Equal(t, "the copy", c.Get("/copy", "url", feed.URL).Body, feed.Body())

			hub.fatPing(feed.URL, content("fourth", "third", "second", "first")).WantOK()
			want(3, "fourth")
			feed.SetPosts("never pinged", "fourth", "third")
			c.Announce(feed.URL)
			want(4, "never pinged")

			hub.fatPing(feed.URL, content("fifth", "never pinged", "fourth", "third")).WantOK()
			want(5, "fifth")
			feed.SetPosts("fifth") // more have gone than it pushed off the end
			c.Announce(feed.URL)
			ct.Equal(t, "after a removal", ct.Titles(t, whole.Want(6).Text), []string{"fifth"})
		})
	}
}

func TestFetchAfterAFatPingTellsOfAnEditOutsideTheEntries(t *testing.T) {
	c, hub, feed, _, whole := fatPinged(t)
	const edit = "<description>edited</description>"
	for i, tc := range []struct {
		pinged, fetched string
		told            int
	}{{"", edit, 2}, {"", edit, 3}, {"<description>again</description>", "<description>again</description>", 4}, {"", edit, 6}} {
		title := fmt.Sprint("post ", i)
		hub.fatPing(feed.URL, ct.RSS(tc.pinged, ct.Item(title, title))).WantOK()
		c.Drain()
		feed.Post(title)
		feed.SetHead(tc.fetched)
		c.Announce(feed.URL)
		whole.Want(tc.told)
	}
}

func TestFatPingTellsOfAnEditAndOfItsUndoing(t *testing.T) {
	c, hub, feed, entries, _ := fatPinged(t)
	for i, title := range []string{"edited", "first", "edited"} {
		content := ct.RSS(ct.Item("first", title))
		hub.Post("/", "hub.mode", "publish", "hub.url", feed.URL, "hub.content", content, "hub.signature", "sha1="+sign(sha1.New, hub.secret, content)).WantOK()
		c.Drain()
		ct.Equal(t, "the entries", ct.Titles(t, entries.Want(i+1).Text), []string{title})
	}
}

func TestFatPingsOfAJSONFeedAddUp(t *testing.T) {
	c := ct.StartFrozen(t)
	site := ct.NewSite(t)
	reader := ct.NewReader(t, ct.WebSub)
	with := func(id string) string {
		return `{"version": "https://jsonfeed.org/version/1.1", "items": [{"id": "` + id + `"}]}`
	}
	url := site.Serve("/feed.json", "application/feed+json", with("a"))
	hub := addHub(t, c, "ann", site.URL)
	c.Subscribe(reader, url)
	hub.fatPing(url, with("b")).WantOK()
	c.Drain()
	hub.fatPing(url, with("c")).WantOK()
	ct.Contains(t, reader.Await(2).Text, `"items": [{"id": "c"},{"id": "b"}`)
}

func TestFatPingKeepsTheNamespacesOfEarlierEntries(t *testing.T) {
	c, hub, feed, _, whole := fatPinged(t)
	hub.fatPing(feed.URL, `<rss xmlns:a="urn:a" xmlns:c="urn:c"><channel xmlns:b='urn:b'><item><guid>1</guid><a:x/><b:x/></item></channel></rss>`).WantOK()
	c.Drain()
	hub.fatPing(feed.URL, `<rss xmlns:c="urn:c"><channel><item><guid>2</guid></item></channel></rss>`).WantOK()
	ct.Contains(t, whole.Await(2).Text, `<rss xmlns:b="urn:b" `, ` xmlns:a="urn:a" xmlns:c="urn:c"><channel><item><guid>2</guid>`, "<a:x/><b:x/>")
}

func TestBadFatPingChangesNothing(t *testing.T) {
	c, hub, feed, entries, _ := fatPinged(t)
	neighbour := addHub(t, c, "bob", "https://bob.example/", c.URL)
	forged := ct.Posts("forged")
	ct.PutHosted(c.Bearer(ct.HostToken(c, "ann", "*")), ct.Posts("first")).WantOK()
	fetches := feed.Fetches()
	records := len(c.History(feed.URL, ""))
	for _, signature := range []string{"", "zz", sign(sha256.New, hub.secret, "other"), sign(sha256.New, neighbour.secret, forged), sign(sha256.New, hub.secret, forged)[:40]} {
		hub.Post("/", "hub.mode", "publish", "hub.url", feed.URL, "hub.content", forged, "hub.signature", signature).
			WantStatus(http.StatusForbidden).WantRefusal("hub.signature")
	}
	neighbour.fatPing(feed.URL, forged).WantStatus(http.StatusForbidden).WantRefusal("serves only")
	neighbour.fatPing(c.URL+ct.HostedPath, forged).WantStatus(http.StatusForbidden).WantRefusal("makes that feed itself")
	hub.fatPing(feed.URL, "<html></html>").WantStatus(http.StatusBadRequest).WantRefusal("not RSS")
	hub.fatPing(feed.URL, `<feed><entry><id>1</id></entry></feed>`).WantStatus(http.StatusBadRequest).WantRefusal("format")

	c.Beside(func(ctx context.Context, db database.Store) error { _, err := db.RemoveHub(ctx, "ann"); return err })
	hub.fatPing(feed.URL, forged).WantRefusal()
	ct.Eventually(t, "the hub is gone", func() bool { return c.Server.Cloud.BrandedHubs.At("ann.example.com") == nil })
	addHub(t, c, "ann", feed.Site.URL)
	hub.fatPing(feed.URL, forged).WantStatus(http.StatusForbidden)

	c.Drain()
	wantHosted(t, c, "first")
	ct.Equal(t, "notifications, fetches and records", []int{len(entries.Told()), feed.Fetches(), len(c.History(feed.URL, ""))}, []int{0, fetches, records})
	ct.Lacks(t, c.Log.String(), hub.secret)
}
