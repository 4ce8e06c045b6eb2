package hostqueue

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"rsscloud/cloud"
	"rsscloud/internal/wait"
)

// A fakeHost takes its time over each call. These tests run on synctest's clock.
type fakeHost struct {
	name string
	time time.Duration
	err  error

	mu                       sync.Mutex
	made, active, peak, told int
	failed                   map[cloud.Cause]int
	last                     time.Time
}

func (h *fakeHost) Host() string { return h.name }

func (h *fakeHost) Make(ctx context.Context) error {
	h.mu.Lock()
	h.made++
	h.active++
	h.peak = max(h.peak, h.active)
	err := h.err
	h.mu.Unlock()
	if !wait.Sleep(ctx, h.time) {
		err = cloud.Failf(cloud.CauseTimeout, "interrupted")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.active--
	return err
}

func (h *fakeHost) Done(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.last = time.Now()
	if err == nil {
		h.told++
		return
	}
	if h.failed == nil {
		h.failed = map[cloud.Cause]int{}
	}
	h.failed[cloud.AsFailure(err).Cause]++
}

func (h *fakeHost) calls(n int) (calls []Call) {
	for range n {
		calls = append(calls, h)
	}
	return calls
}

func withDispatcher(t *testing.T, maxCalls int, test func(t *testing.T, d *Dispatcher, finish func())) {
	synctest.Test(t, func(t *testing.T) {
		d := New(t.Context(), maxCalls, time.Now)
		test(t, d, d.pool.Wait)
	})
}

func TestHostGetsBoundedConnectionsAndHoldsUpNoOther(t *testing.T) {
	withDispatcher(t, 4096, func(t *testing.T, d *Dispatcher, finish func()) {
		start, slow, quick := time.Now(), &fakeHost{name: "slow", time: 50 * time.Millisecond}, &fakeHost{name: "quick"}
		d.Submit(Bulk, append(slow.calls(6400), quick.calls(10)...)...)
		finish()
		if slow.told != 6400 || slow.peak != hostCalls || slow.last.Sub(start) > 5100*time.Millisecond {
			t.Errorf("slow host: told %d, %d at once, in %v", slow.told, slow.peak, slow.last.Sub(start))
		}
		if quick.told != 10 || quick.last.Sub(start) > 5*tick {
			t.Errorf("quick host: told %d in %v", quick.told, quick.last.Sub(start))
		}
	})
}

func TestSmallFanOutPassesAHugeOneAtTheSameHost(t *testing.T) {
	withDispatcher(t, 4096, func(t *testing.T, d *Dispatcher, finish func()) {
		start, huge, small := time.Now(), &fakeHost{name: "a", time: 50 * time.Millisecond}, &fakeHost{name: "a"}
		d.Submit(Bulk, huge.calls(6400)...)
		time.Sleep(time.Second)
		d.Submit(Small, small)
		finish()
		if took := small.last.Sub(start) - time.Second; took > 50*time.Millisecond {
			t.Errorf("it took %v", took)
		}
	})
}

func TestDeadHostIsProbedByOneCall(t *testing.T) {
	withDispatcher(t, 4096, func(t *testing.T, d *Dispatcher, finish func()) {
		h := &fakeHost{name: "dead", time: 5 * time.Second, err: cloud.Failf(cloud.CauseUnreachable, "no connection")}
		for round, wantMade := range []int{hostCalls, hostCalls + 1, hostCalls + 2} {
			d.Submit(Retry, h.calls(5000)...)
			finish()
			if h.made != wantMade || h.failed[cloud.CauseUnreachable] != 5000*(round+1) {
				t.Fatalf("round %d: %d calls made and %v failed; want %d made", round, h.made, h.failed, wantMade)
			}
			time.Sleep(maxProbePause)
		}
		h.err, h.time = nil, time.Millisecond
		d.Submit(Retry, h.calls(5000)...)
		finish()
		if h.told != 5000 {
			t.Errorf("once it was back, %d were told", h.told)
		}
	})
}

func TestHangingCallsGiveWayWhenSocketsRunOut(t *testing.T) {
	withDispatcher(t, 100, func(t *testing.T, d *Dispatcher, finish func()) {
		for i := range 100 {
			d.Submit(Bulk, &fakeHost{name: fmt.Sprint(i), time: time.Minute})
		}
		time.Sleep(100 * time.Millisecond)
		start, healthy := time.Now(), &fakeHost{name: "healthy", time: time.Millisecond}
		d.Submit(Bulk, healthy.calls(50)...)
		finish()
		if healthy.told != 50 || healthy.last.Sub(start) > patience {
			t.Errorf("told %d in %v", healthy.told, healthy.last.Sub(start))
		}
	})
}

func TestRetriesKeepTheirTimeAndLeaveMostSockets(t *testing.T) {
	withDispatcher(t, 100, func(t *testing.T, d *Dispatcher, finish func()) {
		var retried [200]fakeHost
		for i := range retried {
			retried[i].name, retried[i].time = fmt.Sprint(i), 9*time.Second
			d.Submit(Retry, &retried[i])
		}
		time.Sleep(2 * time.Second)
		start, healthy := time.Now(), &fakeHost{name: "healthy", time: time.Millisecond}
		d.Submit(Bulk, healthy.calls(500)...)
		finish()
		told := 0
		for i := range retried {
			told += retried[i].told
		}
		if told != 200 || healthy.last.Sub(start) > 50*time.Millisecond {
			t.Errorf("%d retries got through, and the healthy took %v", told, healthy.last.Sub(start))
		}
	})
}

func TestRetriesPassHostsThatAreSilent(t *testing.T) {
	withDispatcher(t, 100, func(t *testing.T, d *Dispatcher, finish func()) {
		var dark []Call
		for i := range 100 {
			dark = append(dark, &fakeHost{name: fmt.Sprint(i), time: 10 * time.Second, err: cloud.Failf(cloud.CauseTimeout, "no answer")})
		}
		d.Submit(Bulk, dark...)
		finish()
		d.Prune()
		d.Submit(Retry, dark...)
		d.Submit(Bulk, dark...)
		time.Sleep(time.Second)
		start, back := time.Now(), &fakeHost{name: "back", time: time.Millisecond}
		d.Submit(Retry, back)
		finish()
		if back.told != 1 || back.last.Sub(start) > 20*time.Millisecond {
			t.Errorf("told %d in %v", back.told, back.last.Sub(start))
		}
	})
}

// A linkCall waits its turn on a link that all hosts share, and that carries ten calls a millisecond.
type linkCall struct {
	name string
	link *link
}

type link struct {
	mu   sync.Mutex
	free time.Time
	wait time.Duration // the longest
}

func (c linkCall) Host() string { return c.name }
func (c linkCall) Done(error)   {}

func (c linkCall) Make(context.Context) error {
	c.link.mu.Lock()
	delay := max(0, time.Until(c.link.free)) + 100*time.Microsecond
	c.link.free, c.link.wait = time.Now().Add(delay), max(c.link.wait, delay)
	c.link.mu.Unlock()
	time.Sleep(delay)
	return nil
}

func TestSharedBottleneckIsFilledAndNotFlooded(t *testing.T) {
	withDispatcher(t, 4096, func(t *testing.T, d *Dispatcher, finish func()) {
		start, shared := time.Now(), new(link)
		var calls []Call
		for i := range 10_000 {
			calls = append(calls, linkCall{fmt.Sprint(i % 100), shared})
		}
		d.Submit(Bulk, calls...)
		finish()
		if took := time.Since(start); took > 1100*time.Millisecond || shared.wait > 200*time.Millisecond {
			t.Errorf("it took %v, and a call waited %v", took, shared.wait)
		}
	})
}

func TestBacklogWaitsInTheStore(t *testing.T) {
	withDispatcher(t, 4096, func(t *testing.T, d *Dispatcher, finish func()) {
		h := &fakeHost{name: "a", time: time.Millisecond}
		d.Submit(Bulk, h.calls(maxBacklog+500)...)
		finish()
		if h.told != maxBacklog || h.failed[cloud.CauseBacklog] != 500 {
			t.Errorf("told %d, failed %v", h.told, h.failed)
		}
	})
}
