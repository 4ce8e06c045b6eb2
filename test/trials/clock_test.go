//go:build trials && linux

package trials

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"rsscloud/cloud/engine"
	"rsscloud/internal/server"
	"rsscloud/transports/outbound"
)

// These jumps are believed, as they are soon after a start or once they have lasted. No child process can be given
// a clock of its own, so the cloud runs in this one.
func TestClockJumpStrandsNothing(t *testing.T) {
	t.Parallel()
	const hour, year = time.Hour, 365 * 24 * time.Hour
	for name, clock := range map[string]struct{ during, after time.Duration }{
		"back a year":               {0, -year},
		"back five hours":           {0, -5 * hour},
		"ahead a year and back":     {year, 0},
		"ahead nine hours and back": {9 * hour, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			hosts, origins := w.newHosts(2), w.newHosts(2)
			feeds, readers := w.newFeeds(2, origins, 2*len(protocols), hosts)
			w.seed(readers)
			var offset atomic.Int64
			srv, err := server.Start(t.Context(), server.Config{
				Listen: w.addr.String(), Data: w.data, Outbound: outbound.Config{Allow: server.Loopback()},
				Cloud: engine.Config{Now: func() time.Time { return time.Now().Round(0).Add(time.Duration(offset.Load())) }},
			})
			must(t, err)
			defer func() { must(t, srv.Close(context.WithoutCancel(t.Context()))) }()
			w.announceAll(feeds, 1)

			// One feed's notifications are owed, and the other's ping is.
			offset.Store(int64(clock.during))
			hosts[0].become(failing)
			hosts[1].become(refusing)
			origins[1].become(failing)
			for _, f := range feeds {
				f.change()
				must(t, w.publish(f))
			}
			eventually(t, "the notifications have failed", func() bool {
				history, err := w.history(feeds[0].url)
				return err == nil && strings.Contains(history, `"failed"`)
			})
			must(t, srv.Cloud.Drain(t.Context()))

			offset.Store(int64(clock.after))
			for _, h := range append(hosts, origins...) {
				h.become(up)
			}
			// Each round is ten minutes, in which a running cloud sweeps twice. Two hours are twice the longest backoff.
			behind := func(r *reader) bool { return !r.current() }
			for range 12 {
				must(t, srv.Cloud.Sweep(t.Context()))
				must(t, srv.Cloud.Drain(t.Context()))
				offset.Add(int64(10 * time.Minute))
			}
			if i := slices.IndexFunc(readers, behind); i >= 0 {
				history, _ := w.history(readers[i].feed.url)
				t.Errorf("two hours on, reader %d has still not been told; its feed's history begins:\n%.400s", i, history)
			}
		})
	}
}
