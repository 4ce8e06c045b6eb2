//go:build linux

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

var probeOf = flag.String("probe-of", "", "set by BenchmarkScaleHugeFanOut in its child: the URL of the cloud to probe")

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
		others = append(others, w.probeApart(func() {
			answered, heard, err := w.announce(huge[0])
			must(b, err)
			answers, fanOuts = append(answers, answered), append(fanOuts, heard)
		})...)
	}
	figure("a small feed's ping is answered in", "%s", usualAnswers)
	figure("that of a feed with 100,000 subscribers", "%s", answers)
	figure("all 100,000 are told in", "%.2f s", median(fanOuts).Seconds())
	figure("a small feed's notification, at rest", "%s", usual)
	figure("and during the fan-out", "%s", others)
	against("  worst", ms(slices.Max(others)), 50, " ms")
	figure("peak resident memory", "%.0f MB", p.peakMB())
}

// probeApart probes from a child process. In this one, a probe would wait its turn behind 100,000 subscribers.
func (w *world) probeApart(during func()) (notifications times) {
	child := exec.Command(os.Args[0], "-test.run=^$", "-test.bench=HugeFanOut", "-test.benchtime=1x", "-probe-of="+w.base)
	results, out, err := os.Pipe()
	must(w.tb, err)
	defer results.Close()
	child.ExtraFiles, child.SysProcAttr = []*os.File{out}, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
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
	must(w.tb, decoder.Decode(&notifications))
	return notifications
}

// probeForParent says when it is ready, and probes until its input ends.
func probeForParent(b *testing.B) {
	w := newWorld(b)
	w.base = *probeOf
	small, readers := w.smallFeeds()
	for _, r := range readers {
		if r.protocol == cloud.WebSub {
			r.protocol = cloud.PuSH // whose answer says that the subscription has started
		}
		must(b, w.subscribe(r))
	}
	time.Sleep(200 * time.Millisecond) // for the parent's last fan-out to be saved, which its next would wait for
	w.announceAll(small, 1)
	parent := gob.NewEncoder(os.NewFile(3, "results"))
	must(b, parent.Encode(true))
	_, notifications := w.probe(small, func() { _, _ = io.Copy(io.Discard, os.Stdin) })
	must(b, parent.Encode(notifications))
}
