//go:build trials && linux

package trials

import (
	"flag"
	"sync"
	"testing"
	"time"

	"rsscloud/cloud"
)

var probeAuthority = flag.String("probe-authority", "", "set by BenchmarkHTTPSColdFanOut in its child: the directory of the certificate authority")

const (
	coldSubscribers     = 2000
	coldSubscriberHosts = 500
)

// probeTimes are the times from ping to notification for both kinds of small feed.
type probeTimes struct{ WarmHTTP, ColdHTTPS times }

// A coldFanOut is what was measured during one or more fan-outs.
type coldFanOut struct {
	probeTimes
	count      int
	took, cpu  time.Duration
	handshakes int64
}

func BenchmarkHTTPSColdFanOut(b *testing.B) {
	if *probeOf != "" {
		probeBothKindsForParent(b)
		return
	}
	needMountNamespace(b)
	w := begin(b)
	ca := newAuthority(b)
	hosts := w.newColdHosts(ca.issue(b, 0, coldSubscriberHosts))
	large, readers := w.newFeeds(1, w.newHosts(1), coldSubscribers, hosts.all())
	w.seed(readers)
	p := w.start(onOwnCoreWithHTTPS(b, ca, newNameserver(b)))

	probe := func(during func()) (probed probeTimes) {
		w.runProbeChild(&probed, during, "-test.bench=HTTPSColdFanOut", "-probe-authority="+ca.dir)
		return probed
	}
	fanOut := func(total *coldFanOut) {
		probed := probe(func() {
			cpu := p.cpu()
			handshakes := hosts.handshakes.Load()
			_, heard, err := w.announce(large[0])
			must(b, err)
			total.count++
			total.took += heard
			total.cpu += p.cpu() - cpu
			total.handshakes += hosts.handshakes.Load() - handshakes
		})
		total.WarmHTTP = append(total.WarmHTTP, probed.WarmHTTP...)
		total.ColdHTTPS = append(total.ColdHTTPS, probed.ColdHTTPS...)
	}

	atRest := probe(aWhile)
	var first, later coldFanOut
	fanOut(&first)
	for range 3 {
		fanOut(&later)
	}
	figure("at rest, a small feed on warm HTTP", "%s", atRest.WarmHTTP)
	figure("at rest, a small feed on cold HTTPS", "%s", atRest.ColdHTTPS)
	first.print("the first fan-out")
	later.print("a later fan-out")
	figure("peak resident memory", "%.0f MB", p.peakMB())
}

func (f coldFanOut) print(name string) {
	figure(name, "%.2f s, %d handshakes, %.0f%% of a core",
		f.took.Seconds()/float64(f.count), f.handshakes/int64(f.count), 100*f.cpu.Seconds()/f.took.Seconds())
	figure("  meanwhile, a small feed on warm HTTP", "%s", f.WarmHTTP)
	atMost("    median", ms(median(f.WarmHTTP)), 50, " ms")
	figure("  meanwhile, a small feed on cold HTTPS", "%s", f.ColdHTTPS)
	atMost("    median", ms(median(f.ColdHTTPS)), 50, " ms")
}

// probeBothKindsForParent is the child's part. The cloud sees the small feeds' names and chains before the probes start.
func probeBothKindsForParent(b *testing.B) {
	const feedsOfEachKind, hostsOfEachRole = 100, 25
	w := newWorld(b)
	w.base = *probeOf
	certs := authority{dir: *probeAuthority}.issue(b, coldSubscriberHosts, 2*hostsOfEachRole)
	hosts := w.newColdHosts(certs).all()
	cold, coldReaders := w.newFeeds(feedsOfEachKind, hosts[:hostsOfEachRole], 1, hosts[hostsOfEachRole:])
	for _, r := range coldReaders {
		r.protocol = cloud.PuSH // caller.subscribe can give an HTTPS callback only to the hub
	}
	w.prepareProbes(cold, coldReaders)
	warm, warmReaders := w.newFeeds(feedsOfEachKind, w.newHosts(hostsOfEachRole), 1, w.newHosts(2))
	w.prepareProbes(warm, warmReaders)

	reportToParent(b, func(untilStopped func()) any {
		var probed probeTimes
		probed.WarmHTTP = w.probeSteadily(warm, func() {
			probed.ColdHTTPS = w.probeSteadily(cold, untilStopped)
		})
		return probed
	})
}

// probeSteadily announces a small feed every 20 ms while during runs, and returns how long the notifications took. It
// does not wait for one probe before it starts the next: in a short run, the many quick probes at either end would
// then outnumber the slow ones between them, and decide the median.
func (w *world) probeSteadily(feeds []*feed, during func()) (notifications times) {
	idle := make(chan *feed, len(feeds))
	for _, f := range feeds {
		idle <- f
	}
	var mu sync.Mutex
	var probes sync.WaitGroup
	repeatDuring(20*time.Millisecond, func() {
		f := <-idle
		probes.Go(func() {
			_, heard, err := w.announce(f)
			if err != nil {
				w.tb.Error(err)
			}
			idle <- f
			mu.Lock()
			defer mu.Unlock()
			notifications = append(notifications, heard)
		})
	}, during)
	probes.Wait()
	return notifications
}
