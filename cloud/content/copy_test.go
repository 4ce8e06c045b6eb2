package content_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	ct "rsscloud/internal/cloudtest"
)

func TestThinNotificationLinksToACopyThatSparesTheOrigin(t *testing.T) {
	ct.ForEachProtocol(t, ct.Thin(), func(t *testing.T, p ct.Protocol) {
		c := ct.StartFrozen(t)
		feed := ct.NewSite(t).Feed("/rss.xml?a=1&b=2")
		r := ct.NewReader(t, p)
		c.Subscribe(r, feed.URL)
		// The first crowd has the copy filled on demand; from then on it is stored with each change.
		for i, fetches := range []int{3, 4, 5} {
			c.Publish(feed, strconv.Itoa(i))
			link, _, _ := strings.Cut(r.Want(i+1).Header.Get("Link"), ">")
			ct.Together(10, func(int) { ct.Equal(t, "copy", c.Get(strings.TrimPrefix(link, "<"+c.URL)).Body, feed.Body()) })
			ct.Equal(t, "fetches", feed.Fetches(), fetches)
		}
	})
}

func TestCopyIsSandboxedConditionalAndCompressed(t *testing.T) {
	t.Parallel()
	c, feed, _ := ct.StartSubscribed(t, ct.WebSub)
	c.Publish(feed, "one")
	c.Advance(2 * time.Second)
	get := func(header ...string) ct.Reply { return c.With(header...).Get("/copy", "url", feed.URL) }
	first := get().WantStatus(http.StatusOK)
	for name, want := range map[string]string{"Content-Type": ct.FeedType, "Content-Security-Policy": "sandbox", "X-Content-Type-Options": "nosniff"} {
		ct.Equal(t, name, first.Header.Get(name), want)
	}
	tag, date := first.Header.Get("ETag"), first.Header.Get("Last-Modified")
	c.Restart()
	get("If-None-Match", tag).WantStatus(http.StatusNotModified)
	get("If-Modified-Since", date).WantStatus(http.StatusNotModified)

	c.Publish(feed, "two")
	get("If-Modified-Since", date).WantStatus(http.StatusOK)
	packed := get("If-None-Match", tag, "Accept-Encoding", "gzip").WantStatus(http.StatusOK)
	ct.Equal(t, "Content-Encoding", packed.Header.Get("Content-Encoding"), "gzip")
	unpacker, err := gzip.NewReader(strings.NewReader(packed.Body))
	ct.Must(t, err)
	body, err := io.ReadAll(unpacker)
	ct.Must(t, err)
	ct.Equal(t, "body", string(body), feed.Body())
}

func TestChangeFoundWhileFillingACopyIsAnnounced(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.REST)
	feed.Post("unannounced")
	ct.Equal(t, "copy", c.Get("/copy", "url", feed.URL).Body, feed.Body())
	c.Announce(feed.URL)
	r.Want(1)
}

func TestCopyIsOnlyOfWantedFeeds(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	site := ct.NewSite(t)
	unknown := site.Feed("/unknown.xml")
	unwanted := site.Feed("/unwanted.xml")
	broken := site.Feed("/broken.xml")
	noFeed := site.Serve("/page", "text/html", ct.Page(""))
	c.Announce(unwanted.URL)
	c.Subscribe(ct.NewReader(t, ct.WebSub), noFeed, broken.URL)
	broken.OnFetch(ct.Answer(http.StatusForbidden, ""))

	c.Get("/copy").WantStatus(http.StatusBadRequest).WantRefusal("url")
	c.Get("/copy", "url", unknown.URL).WantStatus(http.StatusNotFound)
	c.Get("/copy", "url", unwanted.URL).WantStatus(http.StatusNotFound).WantRefusal("nobody subscribes")
	c.Get("/copy", "url", noFeed).WantStatus(http.StatusNotFound).WantRefusal("no feed")
	c.Get("/copy", "url", broken.URL).WantStatus(http.StatusBadGateway).WantRefusal("403")
	ct.Equal(t, "fetches", unknown.Fetches()+unwanted.Fetches(), 1)
}
