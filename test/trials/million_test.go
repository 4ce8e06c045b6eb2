//go:build trials && linux

package trials

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"rsscloud/cloud"
)

const (
	millionFeeds = 100_000
	readersEach  = 10
	activeFeeds  = 2000 // those that are pinged
)

// A scaleWorld is a cloud with feeds to ping, and the rates that it has reached.
type scaleWorld struct {
	*world
	hosts                []*host
	feeds                []*feed
	seedFeeds            []seedFeed
	pings, registrations []float64
}

func newScaleWorld(w *world) *scaleWorld {
	s := &scaleWorld{world: w, hosts: w.newHosts(50)}
	var readers []*reader
	s.feeds, readers = w.newFeeds(activeFeeds, w.newHosts(200), readersEach, s.hosts)
	s.seedFeeds = seedFeedsOf(readers)
	return s
}

func (s *scaleWorld) measure() {
	s.pings = append(s.pings, activeFeeds/timed(func() { s.announceAll(s.feeds, 32) }).Seconds())
	s.registrations = append(s.registrations, activeFeeds/timed(func() {
		must(s.tb, each(activeFeeds, 32, func(i int) error {
			return s.subscribe(s.newReader(s.feeds[i], s.hosts[i%len(s.hosts)], cloud.REST))
		}))
	}).Seconds())
}

// nth is a feed of the million. The active ones lie evenly among the rest, and every tenth has expired.
func (s *scaleWorld) nth(i int) seedFeed {
	const stride = millionFeeds / activeFeeds
	if i%stride == 0 {
		return s.seedFeeds[i/stride]
	}
	f := seedFeed{url: s.hosts[i%len(s.hosts)].url(fmt.Sprintf("/weblogs/%x/rss.xml", uint32(i)*2654435761))}
	for j := range readersEach {
		r := reader{id: fmt.Sprint("idle-", i, "-", j), feed: &feed{url: f.url}, host: s.hosts[(i+j)%len(s.hosts)], protocol: protocols[j%len(protocols)]}
		f.live = append(f.live, r.subscription())
	}
	if i%10 == 9 {
		f.live, f.expired = nil, f.live
	}
	return f
}

func BenchmarkScaleMillionSubscriptions(b *testing.B) {
	full, empty := newScaleWorld(begin(b)), newScaleWorld(newBenchWorld(b))
	figure("seeding 1,000,000 on 100,000 feeds", "%.1f s", timed(func() { full.seedEach(millionFeeds, full.nth) }).Seconds())
	figure("bytes on disk for each, with its share of feeds", "%d", full.dataSize()/(millionFeeds*readersEach))
	last := seedFeed{url: full.hosts[0].url("/last")}
	full.seedEach(1, func(int) seedFeed { return last })
	empty.seedEach(activeFeeds, func(i int) seedFeed { return empty.seedFeeds[i] })

	p := full.start(setup{})
	other := empty.start(setup{})
	atMost("ready after", p.ready.Seconds(), 2, " s")
	for range 5 {
		empty.measure()
		full.measure()
	}
	figure("pings a second, each told to 10 to 14", "%.0f; %.0f with those feeds alone", median(full.pings), median(empty.pings))
	atMost("  slower by", median(empty.pings)/median(full.pings), 1.5, "x")
	figure("registrations a second", "%.0f; %.0f with those feeds alone", median(full.registrations), median(empty.registrations))
	atMost("  slower by", median(empty.registrations)/median(full.registrations), 1.5, "x")
	_, usual := full.probe(full.feeds, func() { time.Sleep(5 * time.Second) })
	figure("ping to last notification", "%s", usual)
	peak := p.peakMB()
	other.kill()
	p.kill()

	// With this retention, a sweep removes 100,000 subscriptions, all history, and then 10,000 feeds in their order.
	p = full.start(setup{flags: []string{"--retention", "2s"}})
	atMost("ready after kill -9", p.ready.Seconds(), 2, " s")
	var took time.Duration
	_, sweeping := full.probe(full.feeds, func() {
		took = timed(func() {
			eventually(b, "the sweep has reached the last feed", func() bool {
				_, err := full.history(last.url)
				r, ok := errors.AsType[*refusal](err)
				return ok && r.status == http.StatusNotFound
			})
		})
	})
	figure(fmt.Sprintf("the same in %.0f s of sweeping", took.Seconds()), "%s", sweeping)
	atMost("  worst", ms(slices.Max(sweeping)), 50, " ms")
	atMost("peak resident memory", max(peak, p.peakMB()), 200, " MB")
}
