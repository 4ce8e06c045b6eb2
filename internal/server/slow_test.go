package server_test

import (
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"

	ct "rsscloud/internal/cloudtest"
)

// newPaddedFeed starts a feed of about this many bytes.
func newPaddedFeed(t *testing.T, bytes int) *ct.Feed {
	feed := ct.NewFeed(t)
	feed.SetHead(ct.Element("description", strings.Repeat("tide ", bytes/5)))
	return feed
}

func TestSlowPeersOfLargeFeedsHoldUpNoOtherFeed(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t, maxFeed(9<<20))
	gate := ct.NewGate(t)
	held := newPaddedFeed(t, 8<<20)
	other := newPaddedFeed(t, 2<<20)
	slow := ct.NewReader(t, ct.WebSub)
	whole := ct.NewReader(t, ct.WebSub)
	entries := ct.NewReader(t, ct.PuSH)
	c.Subscribe(slow, held.URL)
	c.Hub("subscribe", whole, other.URL, "hub.secret", "key").WantOK()
	c.Subscribe(entries, other.URL)
	slow.OnNotify(gate.Hold)
	held.Post("news")
	c.Ping(ct.REST, held.URL).WantOK()
	gate.Await(1)
	reader, err := net.Dial("tcp", c.Server.Addr.String())
	ct.Must(t, err)
	defer reader.Close()
	fmt.Fprintf(reader, "GET /copy?url=%s HTTP/1.1\r\nHost: cloud\r\n\r\n", url.QueryEscape(held.URL))
	_, err = reader.Read(make([]byte, 1))
	ct.Must(t, err)

	other.Post("news")
	c.Ping(ct.REST, other.URL).WantOK()
	told := whole.Await(1)
	ct.WantBody(t, told, other.Body())
	ct.Equal(t, "the signature", told.Header.Get("X-Hub-Signature"), ct.Signature("sha256", "key", other.Body()))
	ct.Equal(t, "the entries", ct.Titles(t, entries.Await(1).Text), []string{"news"})
	for _, encoding := range []string{"", "identity"} { // the first is gzip, which the client undoes
		client := c.Client
		if encoding != "" {
			client = c.With("Accept-Encoding", encoding)
		}
		ct.Equal(t, "the copy is the feed", client.Get("/copy", "url", other.URL).WantOK().Body == other.Body(), true)
	}
	gate.Open()
	ct.WantBody(t, slow.Await(1), held.Body())
}

func TestSlowSubscribersOfSmallFeedsHoldUpNoOtherFeed(t *testing.T) {
	t.Parallel()
	const held = 34 // each holds a buffer of 1 MiB, and together they exceed the memory for bodies
	c := ct.StartFrozen(t)
	gate := ct.NewGate(t)
	feed := newPaddedFeed(t, 520<<10)
	slow := ct.NewReader(t, ct.WebSub)
	urls := urlVariants(feed, held+1)
	quick := ct.NewReader(t, ct.WebSub)
	c.Subscribe(slow, urls[:held]...)
	c.Subscribe(quick, urls[held])
	slow.OnNotify(gate.Hold)
	feed.Post("news")
	c.Post("/websub", "hub.mode", "publish", "hub.url", strings.Join(urls[:held], ",")).WantOK()
	gate.Await(held)
	c.Ping(ct.REST, urls[held]).WantOK()
	ct.WantBody(t, quick.Await(1), feed.Body())
	gate.Open()
}
