//go:build trials && linux

package trials

import (
	"testing"
	"time"

	"rsscloud/cloud"
)

// A job is one kind of work, which a host that hangs keeps a node at.
type job struct {
	name    string
	host    *host
	readers []*reader
	taken   time.Duration // from the fault until another node called the host
}

// takeOver gives one node work of every kind, stops it, and waits until the others have done that work.
func takeOver(w *world, fault func(*node)) []*job {
	c := newCluster(w, 3, setup{flags: []string{"--poll", "1s"}})
	poll := &job{name: "a poll"}
	retry := &job{name: "a retry"}
	ping := &job{name: "a stored ping"}
	fanOut := &job{name: "a fan-out"}
	jobs := []*job{poll, retry, ping, fanOut}
	first := c.nodes[0]
	must(w.tb, first.boot())
	for _, j := range jobs {
		origin, callback := w.newHost(), w.newHost()
		j.host = callback
		if j == poll || j == ping {
			j.host = origin
		}
		f := w.newFeed(origin)
		j.readers = []*reader{w.newReader(f, callback, cloud.PuSH)}
		must(w.tb, first.subscribe(j.readers[0]))
		if j != poll {
			w.announceAll([]*feed{f}, 1) // a feed that pings is not polled
		}
	}
	w.awaitAllDelivered()
	hold := func(j *job) {
		j.host.become(hanging)
		f := j.readers[0].feed
		f.change()
		if j != poll {
			must(w.tb, first.publish(f))
		}
		eventually(w.tb, "the node is at "+j.name, func() bool { return j.host.hung.Load() > 0 })
	}
	hold(poll)
	hold(retry)
	hold(ping)
	c.startAll()
	hold(fanOut) // last, since after a second it would become a retry

	calls := map[*job]int64{}
	for _, j := range jobs {
		calls[j] = j.host.hung.Load()
	}
	start := time.Now()
	fault(first)
	eventually(w.tb, "the other nodes have taken all the work", func() bool {
		for j, before := range calls {
			if j.host.hung.Load() > before {
				j.taken = time.Since(start)
				j.host.become(up)
				delete(calls, j)
			}
		}
		return len(calls) == 0
	})
	for _, j := range jobs {
		w.awaitCurrent(j.readers)
	}
	return jobs
}

func TestClusterTakesOverAllKindsOfWork(t *testing.T) {
	t.Parallel()
	takeOver(newWorld(t), (*node).freeze)
}

func BenchmarkClusterTakeover(b *testing.B) {
	run := func(name string, fault func(*node)) {
		b.Run(name, func(b *testing.B) {
			for _, j := range takeOver(begin(b), fault) {
				atMost(j.name+" is taken over in", j.taken.Seconds(), 10, " s")
			}
		})
	}
	run("killed", (*node).crash)
	run("frozen", (*node).freeze)
}
