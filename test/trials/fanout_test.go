//go:build trials && linux

package trials

import (
	"encoding/gob"
	"flag"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"rsscloud/cloud"
)

var probeOf = flag.String("probe-of", "", "set by a fan-out benchmark in its child: the URL of the cloud to probe")

func BenchmarkScaleHugeFanOut(b *testing.B) {
	if *probeOf != "" {
		probeForParent(b)
		return
	}
	w := begin(b)
	small, few := w.smallFeeds()
	huge, many := w.newFeeds(1, w.newHosts(1), 100_000, w.newHosts(500))
	w.seed(append(few, many...))
	p := w.start(setup{})
	usualAnswers, usual := w.probe(small, aWhile)

	var answers, fanOuts, others times
	for range 3 {
		others = append(others, w.probeFromChild(func() {
			answered, heard, err := w.announce(huge[0])
			must(b, err)
			answers = append(answers, answered)
			fanOuts = append(fanOuts, heard)
		})...)
	}
	figure("a small feed's ping is answered in", "%s", usualAnswers)
	figure("that of a feed with 100,000 subscribers", "%s", answers)
	figure("all 100,000 are told in", "%.2f s", median(fanOuts).Seconds())
	figure("a small feed's notification, at rest", "%s", usual)
	figure("and during the fan-out", "%s", others)
	atMost("  worst", ms(slices.Max(others)), 50, " ms")
	figure("peak resident memory", "%.0f MB", p.peakMB())
}

// probeFromChild probes from a child process. In this one, a probe would wait its turn behind 100,000 subscribers.
func (w *world) probeFromChild(during func()) (notifications times) {
	w.runProbeChild(&notifications, during, "-test.bench=HugeFanOut")
	return notifications
}

// runProbeChild starts this program again with flags that select a benchmark, which must call reportToParent. The child
// probes while during runs, and its result is decoded into result.
func (w *world) runProbeChild(result any, during func(), flags ...string) {
	child := exec.Command(os.Args[0], append(flags, "-test.run=^$", "-test.benchtime=1x", "-probe-of="+w.base)...)
	results, out, err := os.Pipe()
	must(w.tb, err)
	defer results.Close()
	child.ExtraFiles = []*os.File{out}
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	stop, err := child.StdinPipe()
	must(w.tb, err)
	must(w.tb, child.Start())
	out.Close()
	defer func() { must(w.tb, child.Wait()) }()
	defer stop.Close()
	decoder := gob.NewDecoder(results)
	must(w.tb, decoder.Decode(new(bool)))
	during()
	stop.Close()
	must(w.tb, decoder.Decode(result))
}

// reportToParent tells the parent that the child is ready, and sends it what probe returns. The function that probe is
// given returns when the parent closes the child's input.
func reportToParent(b *testing.B, probe func(untilStopped func()) any) {
	parent := gob.NewEncoder(os.NewFile(3, "results"))
	must(b, parent.Encode(true))
	result := probe(func() { _, _ = io.Copy(io.Discard, os.Stdin) })
	must(b, parent.Encode(result))
}

// probeForParent is the child's part of probeFromChild.
func probeForParent(b *testing.B) {
	w := newWorld(b)
	w.base = *probeOf
	small, readers := w.smallFeeds()
	w.prepareProbes(small, readers)
	reportToParent(b, func(untilStopped func()) any {
		_, notifications := w.probe(small, untilStopped)
		return notifications
	})
}

// prepareProbes subscribes the readers, and announces each feed once.
func (w *world) prepareProbes(feeds []*feed, readers []*reader) {
	for _, r := range readers {
		if r.protocol == cloud.WebSub {
			r.protocol = cloud.PuSH // whose answer says that the subscription has started
		}
		must(w.tb, w.subscribe(r))
	}
	time.Sleep(200 * time.Millisecond) // for the parent's last fan-out to be saved, which its next would wait for
	w.announceAll(feeds, 1)
}
