package check_test

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	ct "rsscloud/internal/cloudtest"
)

func TestPingReachesEverySpellingUnderItsOwnName(t *testing.T) {
	ct.ForEachProtocol(t, ct.Protocols(), func(t *testing.T, p ct.Protocol) {
		c := ct.StartFrozen(t)
		site := ct.NewSite(t)
		ofOther := ct.NewReader(t, p)
		feed, other := site.Feed("/feed"), site.Feed("/Feed")
		site.Redirect("/feed/", "/feed")
		plain, www := c.Name("blog.example.com", site), c.Name("www.blog.example.com", site)
		readers := map[string]*ct.Reader{}
		for _, spelling := range []string{strings.ToUpper(plain) + "/feed", plain + "/%66eed", plain + "/feed", plain + "/feed/", www + "/feed"} {
			readers[spelling] = ct.NewReader(t, p)
			c.Subscribe(readers[spelling], spelling)
		}
		c.Subscribe(ofOther, plain+"/Feed")
		feed.Post("news")
		other.Post("news")
		c.Announce(www + "/feed/")
		for spelling, r := range readers {
			ct.Equal(t, "feed", r.Want(1).Feed, spelling)
		}
		ofOther.Want(0)
	})
}

func TestSchemeAndDefaultPortMakeNoDifference(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	plain := ct.SiteAtPort(t, 80)
	r := ct.NewReader(t, ct.REST)
	secure := ct.NewSite(t, ct.TLS, ct.At(netip.AddrPortFrom(plain.Addr.Addr(), 443)))
	c.Name("blog.example.com", plain)
	feed := secure.Feed("/feed/")
	plain.Redirect("/feed", "https://blog.example.com/feed/")
	c.Subscribe(r, "http://blog.example.com/feed")
	for i, pinged := range []string{"https://blog.example.com/feed/", "HTTP://Blog.Example.com:80/feed", "https://blog.example.com:443/feed/"} {
		feed.Post(pinged)
		c.Announce(pinged)
		ct.Equal(t, "feed", r.Want(i+1).Feed, "http://blog.example.com/feed")
	}
}

func TestPingReachesAFeedThatRedirectsToIt(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	moved := ct.NewSite(t, ct.TLS)
	r := ct.NewReader(t, ct.WebSub)
	feed := moved.Feed("/feed/")
	now := c.Name("new.example.com", moved) + "/feed/"
	old := ct.NewSite(t).Redirect("/rss.xml", now)
	c.Subscribe(r, old)
	feed.Post("news")
	c.Announce(now)
	ct.Equal(t, "feed", r.Want(1).Feed, old)
	ct.Equal(t, "body", r.Want(1).Text, feed.Body())
}

func TestSelfLinkPassesOnPingsButNeverContent(t *testing.T) {
	t.Parallel()
	for name, nameSelf := range map[string]func(f *ct.Feed, self string){
		"in the feed": func(f *ct.Feed, self string) { f.SetHead(`<atom:link rel="self" href="` + self + `"/>`) },
		"in a header": func(f *ct.Feed, self string) { f.OnFetch(ct.Header("Link", "<"+self+`>; rel="self"`)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, origin, ofOrigin := ct.StartSubscribed(t, ct.WebSub)
			mirror := ct.NewFeed(t)
			ofMirror := ct.NewReader(t, ct.WebSub)
			nameSelf(mirror, origin.URL)
			c.Subscribe(ofMirror, mirror.URL)

			c.Publish(origin, "only at the origin")
			ofMirror.Want(0)
			c.Publish(mirror, "only at the mirror")
			ofOrigin.Want(1)
			ofMirror.Want(1)

			mirror.Post("unannounced")
			c.Announce(origin.URL)
			ct.Equal(t, "the mirror's body", ofMirror.Want(2).Text, mirror.Body())
			ct.Equal(t, "the origin's body", ofOrigin.Want(1).Text, origin.Body())
		})
	}
}

func TestWeblogPingReachesTheSitesOtherFeeds(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	site := ct.NewSite(t)
	r := ct.NewReader(t, ct.REST)
	posts := site.Feed("/rss.xml")
	comments := site.Feed("/comments.xml")
	hosted := ct.NewFeed(t)
	stranger := ct.NewFeed(t)
	hosted.SetHead(ct.Element("link", site.URL))
	c.Subscribe(r, comments.URL, hosted.URL, stranger.URL)
	for _, feed := range []*ct.Feed{comments, hosted, stranger} {
		feed.Post("news")
	}
	c.Publish(posts, "news")
	r.Want(0)
	c.XMLRPC("weblogUpdates.extendedPing", "A blog", site.URL, posts.URL).WantOK()
	c.Drain()
	r.Want(2)
	ct.Contains(t, strings.Join(ct.FeedsOf(r.Told()), " "), comments.URL, hosted.URL)
}

func TestUnlistedFeedCannotBeFoundAsAnAlias(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	site := ct.NewSite(t)
	r := ct.NewReader(t, ct.REST)
	public, private := site.Feed("/rss.xml"), site.Feed("/members-8f3a61.xml")
	site.Serve("/", "text/html", ct.Page(ct.FeedLink(public.URL)))
	private.SetHead(`<atom:link rel="self" href="` + public.URL + `"/>`)
	c.Subscribe(r, private.URL)
	private.Post("news")
	public.Post("news")
	shown := c.XMLRPC("weblogUpdates.extendedPing", "A blog", site.URL, public.URL).WantOK().Body
	c.Drain()
	c.Advance(time.Minute)
	r.Want(1)
	shown += c.Get("/changes.xml").Body + c.Get("/api/feed", "url", public.URL).Body + c.Get("/api/feed", "url", site.URL).Body
	ct.Contains(t, shown, "rssUrl")
	ct.Lacks(t, shown, "members")
}
