//go:build trials && linux

package trials

import (
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"rsscloud/cloud"
)

func BenchmarkScaleOneDistantHost(b *testing.B) {
	w := begin(b)
	h := w.newHost()
	h.roundTrip = 50 * time.Millisecond
	feeds, readers := w.newFeeds(1, w.newHosts(1), 10_000, []*host{h})
	w.seed(readers)
	w.start(setup{})
	figure("10,000 at one host, 50 ms away, are told in", "%.2f s", timed(func() { w.announceAll(feeds, 1) }).Seconds())
	figure("requests that the host saw", "%d", h.requests.Load())
	figure("most connections that it saw at once", "%d", h.mostOpen.Load())
}

func BenchmarkScaleLargeFeeds(b *testing.B) {
	w := begin(b)
	small, few := w.smallFeeds()
	large, readers := w.newFeeds(20, w.newHosts(20), 4, w.newHosts(4))
	archive := archiveOf(26e6)
	for i, f := range large {
		f.archive = archive
		// Each has one reader of its whole body. PuSH 0.3's would get that too, as the seeded baseline knows no entry.
		for j, r := range readers[4*i:][:4] {
			r.protocol = protocols[j]
		}
	}
	w.seed(append(few, readers...))
	p := w.start(setup{})
	_, usual := w.probe(small, aWhile)
	before := p.residentMB()

	var took time.Duration
	_, meanwhile := w.probe(small, func() { took = timed(func() { w.announceAll(large, len(large)) }) })
	figure("twenty feeds of 26 MB are delivered in", "%.2f s", took.Seconds())
	figure("resident memory", "%.0f MB before, %.0f MB at the peak", before, p.peakMB())
	const budget = cloud.DefaultMaxFeed + 32<<20 // one largest feed, and the room for small ones and downloads
	atMost("  growth, against the budget for bodies", p.peakMB()-before, budget/1_000_000, " MB")
	figure("a small feed's notification, at rest", "%s", usual)
	figure("and meanwhile", "%s", meanwhile)
}

func BenchmarkScaleHalfDark(b *testing.B) {
	b.Run("default", func(b *testing.B) { halfDark(b, setup{}) })
	b.Run("1024 files", func(b *testing.B) { halfDark(b, setup{under: fewFiles}) })
}

func halfDark(b *testing.B, s setup) {
	w := begin(b)
	hosts := w.newHosts(2000)
	feeds, readers := w.newFeeds(5, w.newHosts(1), len(hosts), hosts)
	for i := 0; i < len(readers); i += 2 {
		readers[i].leaveAudience() // the same half is timed, before and after the other goes dark
	}
	w.seed(readers)
	p := w.start(s)
	round := func() (heard times) {
		for _, f := range feeds {
			_, took, err := w.announce(f)
			must(b, err)
			heard = append(heard, took)
			time.Sleep(300 * time.Millisecond)
		}
		return heard
	}
	round()
	usual := round()
	figure("of 2,000 hosts, the healthy half is told in", "%s", usual)

	darken(hosts, nil)
	files := 0
	repeatDuring(250*time.Millisecond, func() { files = max(files, p.openFiles()) }, func() {
		for _, name := range []string{"half dark, each feed's first change", "and its second"} {
			dark := round()
			figure(name, "%s", dark)
			atMost("  slower by", float64(median(dark))/float64(median(usual)), 1.5, "x")
		}
		for i := range 2 {
			cpu := p.cpu()
			time.Sleep(7 * time.Second)
			figure(fmt.Sprintf("retrying 5,000 notifications, seconds %d to %d", 7*i, 7*i+7), "%.1f%% of a core", (p.cpu()-cpu).Seconds()/7*100)
		}
	})
	figure("most open files", "%d", files)
	figure("peak resident memory", "%.0f MB", p.peakMB())
	p.mustHaveHadFiles()
}

// One reader follows 50,000 feeds. Each origin pings from its own address, and no limit is lifted.
func BenchmarkScaleOneReaderOfManyFeeds(b *testing.B) {
	w := begin(b)
	river := w.newHost()
	origins := w.newHosts(1000)
	feeds, readers := w.newFeeds(50_000, origins, 1, []*host{river})
	byFeed := map[string]*reader{}
	for _, r := range readers {
		byFeed[r.feed.url] = r
	}
	w.mux.HandleFunc("POST /river", func(_ http.ResponseWriter, req *http.Request) {
		r := byFeed[req.PostFormValue("url")]
		r.take(r.feed.version.Load())
	})
	p := w.start(setup{limited: true})

	caller := w.newCaller(river.addr.Addr())
	register := func() {
		for list := range slices.Chunk(feeds, cloud.MaxURLs) {
			form := url.Values{"port": {strconv.Itoa(int(river.addr.Port()))}, "path": {"/river"}, "protocol": {"http-post"}}
			for i, f := range list {
				form.Set("url"+strconv.Itoa(i+1), f.url)
			}
			must(b, caller.post("/pleaseNotify", form))
		}
	}
	figure("registering 50,000 feeds, 1,000 to a call", "%.1f s", timed(register).Seconds())
	figure("renewing them", "%.1f s", timed(register).Seconds())

	publishers := map[*host]func(*feed) error{}
	for _, h := range origins {
		publishers[h] = w.newCaller(h.addr.Addr()).ping
	}
	tests := river.requests.Load()
	figure("all change and ping, and the reader is told in", "%.1f s", timed(func() {
		must(b, each(len(feeds), 64, func(i int) error {
			feeds[i].change()
			return publishers[feeds[i].host](feeds[i])
		}))
		w.awaitCurrent(readers)
	}).Seconds())
	figure("notifications", "%d, on at most %d connections", river.requests.Load()-tests, river.mostOpen.Load())
	figure("peak resident memory", "%.0f MB", p.peakMB())
}

// The work is unpacking and scanning large gzipped feeds, which costs the cloud much and their origins next to nothing.
func BenchmarkScaleSecondCore(b *testing.B) {
	w := begin(b)
	var cpus unix.CPUSet
	must(b, unix.SchedGetaffinity(0, &cpus))
	if _, err := exec.LookPath("taskset"); err != nil || cpus.Count() < 2 {
		b.Skip("this needs two cores and taskset")
	}
	first := 0
	for !cpus.IsSet(first) {
		first++
	}
	archive := gzipped(b, append(archiveOf(900_000), "</channel></rss>"...))
	w.mux.Handle("/packed/{id}", w.feeds.handler(func(f *feed, w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.Write(f.archive)
		w.Write(archive)
	}))
	feeds, readers := w.newFeeds(1000, w.newHosts(200), 1, w.newHosts(4))
	for i, f := range feeds {
		f.url = f.host.url("/packed/" + f.id)
		readers[i].protocol = cloud.REST
	}
	w.seed(readers)

	rate := func(name string, s setup) float64 {
		p := w.start(s)
		defer p.kill()
		var cpu, wall time.Duration
		const rounds = 4
		for range rounds {
			head := gzipped(b, fmt.Appendf(nil, `<rss version="2.0"><channel><title>version %d</title>`, feeds[0].version.Load()))
			for _, f := range feeds {
				f.archive = head
			}
			before := p.cpu()
			wall += timed(func() { w.announceAll(feeds, 8) })
			cpu += p.cpu() - before
		}
		changes := float64(rounds*len(feeds)) / wall.Seconds()
		figure(name, "%.0f changes of 900 kB a second, %.2f CPU seconds for each second", changes, cpu.Seconds()/wall.Seconds())
		return changes
	}
	one := rate("on one core", setup{under: []string{"taskset", "--cpu-list", strconv.Itoa(first)}})
	all := rate(fmt.Sprintf("on %d, shared with the load", runtime.NumCPU()), setup{})
	figure("faster by", "%.2fx", all/one)
}
