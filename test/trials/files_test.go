//go:build trials && linux

package trials

import (
	"errors"
	"net"
	"slices"
	"testing"
	"time"
)

// darken makes every other host go dark, in each of the ways, and returns the readers that are left.
func darken(hosts []*host, readers []*reader) (healthy []*reader) {
	for i := 0; i < len(hosts); i += 2 {
		hosts[i].become(darkStates[i/2%len(darkStates)])
	}
	return slices.DeleteFunc(slices.Clone(readers), func(r *reader) bool { return state(r.host.state.Load()) != up })
}

func TestBlackholeNeitherAcceptsNorRefuses(t *testing.T) {
	h := newWorld(t).newHost()
	h.become(blackhole)
	_, err := net.DialTimeout("tcp", h.addr.String(), 100*time.Millisecond)
	if timeout, ok := errors.AsType[net.Error](err); !ok || !timeout.Timeout() {
		t.Errorf("got %v, want a timeout", err)
	}
}

func TestHalfDarkWithFewFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	hosts := w.newHosts(200)
	feeds, readers := w.newFeeds(2, w.newHosts(1), 1800, hosts) // more would hang than there are files
	w.seed(readers)
	p := w.start(setup{under: fewFiles})

	healthy := darken(hosts, readers)
	for range 2 {
		for _, f := range feeds {
			f.change()
			must(t, w.ping(f))
		}
		w.awaitCurrent(healthy)
	}
	must(t, w.subscribe(w.newReader(w.newFeed(hosts[1]), hosts[1], protocols[0])))
	for _, h := range hosts {
		h.become(up)
	}
	w.awaitCurrent(readers)
	p.mustHaveHadFiles()
}

// Each caller keeps its connection open, as HTTP libraries do, and is never heard from again.
func TestIdleCallersDoNotUseUpFewFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.start(setup{under: fewFiles})
	must(t, each(1500, 8, func(int) error {
		c := w.newCaller(w.addr.Addr())
		c.client.Timeout = patience / 3 // less than that for which the cloud keeps an idle connection
		_, err := answerOf(c.client.Get(c.base + "/"))
		return err
	}))
	p.mustHaveHadFiles()
}

func (p *process) mustHaveHadFiles() {
	if p.logged("too many open files") {
		p.tb.Error("the cloud ran out of files")
	}
}
