package stats_test

import (
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/stats"
	ct "rsscloud/internal/cloudtest"
)

func TestCountersAddUpWhatHappened(t *testing.T) {
	t.Parallel()
	c, feed, _ := ct.StartSubscribed(t, ct.REST)
	late := ct.NewReader(t, ct.WebSub)
	c.Subscribe(late, feed.URL)
	late.OnNotify(ct.Answer(http.StatusBadGateway, ""))
	c.Publish(feed, "news")
	c.Announce(feed.URL)
	c.Announce("no URL")
	late.OnNotify(nil)
	c.Advance(2 * time.Second)

	n := c.Server.Cloud.Counters.Counts()
	ct.Equal(t, "pings", n.Pings, map[cloud.Outcome]int64{
		cloud.Changed: 1, cloud.Unchanged: 1, cloud.Refused: 1, cloud.NotRead: 0, cloud.Forwarded: 0, cloud.Deferred: 0,
	})
	ct.Equal(t, "changes, registrations, failures", []int64{n.Changes, n.Registrations, n.Failures[cloud.CauseStatus]}, []int64{1, 2, 1})
	maps.DeleteFunc(n.Delivered, func(_ cloud.Protocol, told int64) bool { return told == 0 })
	ct.Equal(t, "delivered", n.Delivered, map[cloud.Protocol]int64{cloud.REST: 1, cloud.WebSub: 1})
	var want stats.Histogram
	want.Counts[0], want.Counts[slices.Index(stats.LatencyBounds(), 2500*time.Millisecond)] = 1, 1
	ct.Equal(t, "latencies", n.Latency.Counts, want.Counts)
	ct.Equal(t, "their sum in seconds", n.Latency.Micros/1e6, 2)
}
