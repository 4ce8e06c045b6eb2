//go:build trials && linux

package trials

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/stats"
)

const crowd = 100_000

// seedPast gives the store a month of counts, with every name in every period, and a long history for one feed.
func (w *world) seedPast(feedURL string) {
	ctx := w.tb.Context()
	db := w.open()
	defer func() { must(w.tb, db.Close()) }()
	counts := map[string]int64{"pings": 900, "changes": 500, "delivered": 5000}
	for _, bound := range stats.LatencyBounds() {
		counts["within "+bound.String()] = 300
	}
	for _, cause := range []cloud.Cause{cloud.CauseUnreachable, cloud.CauseTLS, cloud.CauseTimeout, cloud.CauseBroken, cloud.CauseStatus, cloud.CauseExpired} {
		counts["failed "+string(cause)] = 7
	}
	f, err := db.Feed(ctx, feedURL)
	must(w.tb, err)
	must(w.tb, each(31*24, 64, func(i int) error {
		var records cloud.ResultBatch
		records.Records = []cloud.FeedRecord{{FeedID: f.ID, Record: cloud.Record{
			At: time.Now(), Kind: cloud.RecordFanOut, Outcome: cloud.Delivered, Version: int64(i), Told: crowd, Took: time.Second,
		}}}
		if _, err := db.SaveResults(ctx, records); err != nil {
			return err
		}
		for _, period := range []time.Duration{time.Minute, time.Hour} {
			grains := []cloud.Grain{{Period: period, Life: 800 * period}}
			if err := db.AddCounts(ctx, grains, time.Now().Add(-time.Duration(i)*period), counts); err != nil {
				return err
			}
		}
		return nil
	}))
}

func BenchmarkScaleConsole(b *testing.B) {
	s := newScaleWorld(begin(b))
	huge := seedFeed{url: s.hosts[0].url("/huge.xml")}
	for i := range crowd {
		r := reader{id: fmt.Sprint("crowd-", i), feed: &feed{url: huge.url}, host: s.hosts[i%len(s.hosts)], protocol: protocols[i%len(protocols)]}
		huge.live = append(huge.live, r.subscription())
	}
	s.seedEach(millionFeeds, s.nth)
	s.seedEach(1, func(int) seedFeed { return huge })
	s.seedPast(huge.url)
	p := s.start(setup{flags: []string{"--list-all"}})
	s.announceAll(s.feeds, 32)

	get := func(path string) string {
		body, err := answerOf(s.client.Get(s.base + path))
		must(b, err)
		return body
	}
	slowest := func(name string, call func()) {
		var took times
		for range 10 {
			took = append(took, timed(call))
		}
		atMost(fmt.Sprintf("%s (median %.1f ms), worst", name, ms(median(took))), ms(slices.Max(took)), 100, " ms")
	}
	urls := strings.NewReplacer("HUGE", url.QueryEscape(huge.url), "SMALL", url.QueryEscape(s.feeds[0].url))
	pages := func(paths ...string) {
		for _, path := range paths {
			slowest(path, func() { get(urls.Replace(path)) })
		}
	}
	pages("/", "/viewLog", "/feed?url=SMALL", "/feed?url=HUGE", "/feed?url=HUGE&limit=1000", "/api/feed?url=HUGE", "/inbox", "/pingForm")
	slowest("/subscription, of HUGE", func() {
		must(b, s.post("/subscription", url.Values{"url": {huge.url}, "callback": {huge.live[0].Callback}}))
	})
	began := time.Now()
	slowest("/stats, while the public stats are counted", func() { get("/stats") })
	if want := fmt.Sprintf(`"subscriberCount": %d`, crowd); !strings.Contains(get("/stats.json"), want) {
		b.Errorf("/stats.json lacks %s", want)
	}
	figure("the first count of the public stats", "%.1f s", time.Since(began).Seconds())
	pages("/stats", "/stats?span=month", "/stats.json", "/feeds.opml")
	figure("peak resident memory", "%.0f MB", p.peakMB())
}
