package cloudtest

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"rsscloud/internal/server"
)

// StartFrozen starts a cloud whose clock moves only when the test says.
func StartFrozen(t *testing.T, options ...func(*server.Config)) *Cloud {
	t.Helper()
	return Start(t, options...).Freeze()
}

// StartSubscribed starts a frozen cloud, a feed, and a reader that has subscribed to the feed in this protocol.
func StartSubscribed(t *testing.T, p Protocol) (*Cloud, *Feed, *Reader) {
	t.Helper()
	c := StartFrozen(t)
	feed := NewFeed(t)
	r := NewReader(t, p)
	c.Subscribe(r, feed.URL)
	return c, feed, r
}

// TrySubscribe has a reader ask to subscribe, and waits for the work that follows. A refusal does not fail the test.
func TrySubscribe(c *Cloud, r *Reader, feed string) {
	if r.Protocol.Fat() {
		c.Hub("subscribe", r, feed)
	} else {
		c.Register(r.Protocol, r, feed)
	}
	c.Drain()
}

// SubscribeMany subscribes n readers on one host.
func SubscribeMany(t *testing.T, c *Cloud, p Protocol, n int, feed string) []*Reader {
	site := NewSite(t)
	readers := make([]*Reader, n)
	const callers = 8
	Together(callers, func(first int) {
		for i := first; i < n; i += callers {
			r := site.Reader(p, fmt.Sprint("/", i))
			r.Domain = site.Addr.Addr().String()
			readers[i] = r
			if p.Fat() {
				c.Hub("subscribe", r, feed)
			} else {
				c.PleaseNotify(REST, r.Registration(feed))
			}
		}
	})
	c.Drain()
	return readers
}

// Together calls do(0) to do(n-1), each in its own goroutine, and waits for them all.
func Together(n int, do func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { do(i) })
	}
	all.Wait()
}

// Day is 24 hours.
const Day = 24 * time.Hour

// ForEachProtocol runs a test for each of the protocols, all in parallel.
func ForEachProtocol(t *testing.T, protocols []Protocol, test func(*testing.T, Protocol)) {
	t.Parallel()
	for _, p := range protocols {
		t.Run(string(p), func(t *testing.T) {
			t.Parallel()
			test(t, p)
		})
	}
}
