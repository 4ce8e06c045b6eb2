//go:build trials && linux

package trials

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"rsscloud/cloud"
)

var soakFor = flag.Duration("soak", 20*time.Minute, "how long BenchmarkSoak runs")

const (
	soakLease = 10 * time.Second // and retention
	soakBlogs = 40
	// Between the middle third of a run and its last, what grows steadily from nothing gains half.
	levelGrowth = 1.2
)

// A gauge is something that must level off. Growth below its noise does not count.
type gauge struct {
	name    string
	noise   float64
	read    func() float64
	samples []float64
}

// Feeds and subscribers come and go all the time, so whatever the cloud keeps of those that have gone shows as growth.
func BenchmarkSoak(b *testing.B) {
	if *onPostgres {
		b.Skip("this watches SQLite's files")
	}
	w := begin(b)
	origins := w.newHosts(20)
	hosts := w.newHosts(20)
	flaky := w.newHosts(6)
	p := w.start(setup{flags: []string{"--lease", soakLease.String(), "--retention", soakLease.String()}})
	megabytes := func(path string) func() float64 { return func() float64 { return float64(fileSize(b, path)) / 1e6 } }
	gauges := []*gauge{
		{name: "memory MB", noise: 2, read: p.residentMB},
		{name: "threads", noise: 4, read: func() float64 { return p.status("Threads") }},
		{name: "open files", noise: 30, read: func() float64 { return float64(p.openFiles()) }},
		{name: "WAL MB", noise: 1, read: megabytes(w.data + "-wal")},
		{name: "file MB", noise: 0.2, read: megabytes(w.data)},
	}

	ctx, stop := context.WithCancel(b.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	var changes atomic.Int64
	random := rand.New(rand.NewPCG(*seed, 0))
	for i := range soakBlogs {
		random := split(random)
		load.Go(func() {
			for pause(ctx, upTo(random, time.Second)) {
				if err := w.playShortLivedFeed(ctx, origins[i%len(origins)], hosts, flaky, random, &changes); err != nil {
					b.Error(err)
					stop()
				}
			}
		})
	}
	load.Go(func() {
		for pause(ctx, time.Second) {
			flaky[random.IntN(len(flaky))].become([...]state{up, up, up, up, failing, hanging, refusing, blackhole}[random.IntN(8)])
		}
	})

	const samples = 120
	start := time.Now()
	for i := 1; i <= samples && pause(ctx, *soakFor/samples); i++ {
		line := fmt.Sprintf("  %5.0f s", time.Since(start).Seconds())
		for _, g := range gauges {
			g.samples = append(g.samples, g.read())
			line += fmt.Sprintf("  %s %.4g", g.name, g.samples[i-1])
		}
		if i%(samples/12) == 0 {
			fmt.Println(line)
		}
	}
	stop()
	load.Wait()
	if b.Failed() {
		return
	}
	figure("load", "%d changes, %.0f%% of a core", changes.Load(), p.cpu().Seconds()/time.Since(start).Seconds()*100)
	for _, g := range gauges {
		middle, last := slices.Max(g.samples[samples/3:2*samples/3]), slices.Max(g.samples[2*samples/3:])
		figure(g.name, "at most %.4g in the middle third, and %.4g in the last", middle, last)
		if last > middle*levelGrowth+g.noise {
			b.Errorf("%s did not level off", g.name)
		}
	}
	// Apart from a few of its own, the cloud needs goroutines only for connections and for calls under way.
	files := p.openFiles()
	goroutines := p.goroutines()
	figure("goroutines at the end", "%d, with %d open files", goroutines, files)
	if goroutines == 0 || goroutines > 50+files {
		b.Error("the goroutines are not accounted for")
	}
}

// playShortLivedFeed plays one feed's short life. Its steady readers must hear of every change; its flaky ones may
// leave it owing them. Afterwards, its URL and theirs are gone for good.
func (w *world) playShortLivedFeed(ctx context.Context, origin *host, hosts, flaky []*host, random *rand.Rand, changes *atomic.Int64) error {
	f := w.newFeed(origin)
	f.archive = archiveOf(random.IntN(20_000))
	defer w.feeds.remove(f.id)
	var readers []*reader
	for i := range 2 * len(protocols) {
		among := hosts
		if i >= 8 {
			among = flaky
		}
		r := w.newReader(f, among[random.IntN(len(among))], protocols[random.IntN(len(protocols))])
		r.lease = soakLease
		if i >= 8 || r.protocol == cloud.WebSub {
			r.leaveAudience() // nor does WebSub say when a subscription starts
		}
		defer w.readers.remove(r.id)
		readers = append(readers, r)
	}
	readers = append(readers, w.newReader(f, hosts[0], cloud.REST))
	defer w.readers.remove(readers[len(readers)-1].id)

	var renewed time.Time
	for range 20 + random.IntN(40) {
		if time.Since(renewed) > soakLease/2 {
			renewed = time.Now()
			for _, r := range readers {
				if state(r.host.state.Load()) != up {
					continue
				}
				if err := w.subscribe(r); err != nil && !r.leftAudience {
					return err
				}
			}
			if time.Since(renewed) > soakLease/2 {
				continue // a flaky host took its time, so the others' leases are nearly over
			}
		}
		if _, _, err := w.announce(f); err != nil {
			return err
		}
		changes.Add(1)
		if !pause(ctx, upTo(random, 800*time.Millisecond)) {
			break
		}
	}
	return nil
}
