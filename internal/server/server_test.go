package server_test

import (
	"testing"

	"go.uber.org/goleak"

	ct "rsscloud/internal/cloudtest"
)

// Every test closes its cloud, many with work under way, so whatever still runs at the end was leaked by Close.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestPingInAnyProtocolReachesReadersOfEvery(t *testing.T) {
	t.Parallel()
	c := ct.Start(t)
	feed := ct.NewFeed(t)
	var readers []*ct.Reader
	for _, p := range ct.Protocols() {
		readers = append(readers, ct.NewReader(t, p))
		c.Subscribe(readers[len(readers)-1], feed.URL)
	}
	for i, via := range ct.Protocols() {
		feed.Post(string(via))
		c.Ping(via, feed.URL).WantOK()
		c.Drain()
		for _, r := range readers {
			if got := r.Want(i + 1).Feed; got != feed.URL {
				t.Errorf("a %s ping told the %s reader of %s", via, r.Protocol, got)
			}
		}
	}
}
