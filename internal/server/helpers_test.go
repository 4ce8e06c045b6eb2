package server_test

import (
	"fmt"
	"net/netip"
	"strconv"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

// start starts a cloud whose clock moves only when the test says.
func start(t *testing.T, options ...func(*server.Config)) *ct.Cloud {
	t.Helper()
	return ct.Start(t, options...).Freeze()
}

// subscribed starts a cloud and a feed with one reader.
func subscribed(t *testing.T, p ct.Protocol) (*ct.Cloud, *ct.Feed, *ct.Reader) {
	t.Helper()
	c, feed, r := start(t), ct.NewFeed(t), ct.NewReader(t, p)
	c.Subscribe(r, feed.URL)
	return c, feed, r
}

// attempt has a reader try to subscribe.
func attempt(c *ct.Cloud, r *ct.Reader, feed string) {
	if r.Protocol.Fat() {
		c.Hub("subscribe", r, feed)
	} else {
		c.Register(r.Protocol, r, feed)
	}
	c.Drain()
}

// crowd subscribes n readers on one host.
func crowd(t *testing.T, c *ct.Cloud, p ct.Protocol, n int, feed string) []*ct.Reader {
	site, readers := ct.NewSite(t), make([]*ct.Reader, n)
	const callers = 8
	together(callers, func(first int) {
		for i := first; i < n; i += callers {
			r := site.Reader(p, fmt.Sprint("/", i))
			if readers[i], r.Domain = r, site.Addr.Addr().String(); p.Fat() {
				c.Hub("subscribe", r, feed)
			} else {
				c.PleaseNotify(ct.REST, r.Registration(feed))
			}
		}
	})
	c.Drain()
	return readers
}

func together(n int, do func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { do(i) })
	}
	all.Wait()
}

// ownAddr is for tests that must tell hosts apart by their addresses.
func ownAddr(t *testing.T) netip.Addr {
	addr := ct.NewAddr()
	if addr == ct.NewAddr() {
		t.Skip("this machine has only one loopback address")
	}
	return addr
}

func siteAtPort(t *testing.T, port uint16, options ...func(*ct.Site)) *ct.Site {
	at := netip.AddrPortFrom(ownAddr(t), port)
	if !ct.CanListen(at) {
		t.Skipf("this process can't listen on port %d", port)
	}
	return ct.NewSite(t, append(options, ct.At(at))...)
}

func only(addr netip.Addr) []netip.Prefix {
	return []netip.Prefix{netip.PrefixFrom(addr, addr.BitLen())}
}

func port(s *ct.Site) string { return strconv.Itoa(int(s.Addr.Port())) }

func feedsOf(requests []*ct.Request) (feeds []string) {
	for _, r := range requests {
		feeds = append(feeds, r.Feed)
	}
	return feeds
}

func lastTest(t *testing.T, r *ct.Reader) *ct.Request {
	t.Helper()
	tests := r.Tests()
	if len(tests) == 0 {
		t.Fatalf("%s was never verified", r.Path)
	}
	return tests[len(tests)-1]
}

// told sums the deliveries in a feed's history: a slow one has a record apart from its fan-out's.
func told(c *ct.Cloud, feed string) (n int) {
	for _, r := range c.History(feed, "") {
		n += r.Told
	}
	return n
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// wantBody is equal for bodies too long to show.
func wantBody(t *testing.T, got *ct.Request, want string) {
	t.Helper()
	if got.Text != want {
		t.Errorf("the body of %d bytes is not the feed, of %d", len(got.Text), len(want))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
