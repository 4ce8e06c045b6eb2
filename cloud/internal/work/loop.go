package work

import (
	"context"
	"sync/atomic"
	"time"
)

// MinPause is the shortest pause before work that is not due yet, so that work that is due close together shares a claim.
const MinPause = 20 * time.Millisecond

// A Signal wakes one goroutine. Waking it twice before it has run is the same as waking it once.
type Signal chan struct{}

// NewSignal returns a Signal that has not been woken.
func NewSignal() Signal { return make(Signal, 1) }

// Wake never blocks.
func (s Signal) Wake() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// A Pass starts the work that is due, and says when more will be. A zero time means that nothing is waiting. An error
// is logged as a fault of the store.
type Pass func(context.Context) (next time.Time, err error)

// A Loop makes a Pass when it is woken, when more work is due, and at least once a second.
type Loop struct {
	Signal
	pass            Pass
	begun, finished atomic.Int64 // passes
}

// NewLoop adds a loop, which runs from Start on.
func (r *Runner) NewLoop(pass Pass) *Loop {
	l := &Loop{Signal: NewSignal(), pass: pass}
	r.loops = append(r.loops, l)
	r.OnStart(func(ctx context.Context) { r.runLoop(ctx, l) })
	return l
}

// EverySecond adds a loop for upkeep that needs no store, such as forgetting idle hosts.
func (r *Runner) EverySecond(upkeep func()) {
	r.NewLoop(func(context.Context) (time.Time, error) {
		upkeep()
		return time.Time{}, nil
	})
}

func (r *Runner) runLoop(ctx context.Context, l *Loop) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.Signal:
		case <-timer.C:
		}
		before := r.Now()
		l.begun.Add(1)
		next, err := l.pass(ctx)
		l.finished.Add(1)

		pause := time.Second
		switch {
		case err != nil && ctx.Err() == nil:
			r.LogStoreError(err)
		case next.After(before):
			pause = min(pause, max(MinPause, next.Sub(r.Now())))
		case !next.IsZero():
			pause = 0
		}
		timer.Reset(pause)
	}
}

// WakeLoops wakes every loop.
func (r *Runner) WakeLoops() {
	for _, l := range r.loops {
		l.Wake()
	}
}

// AwaitPasses returns once every loop has finished a pass that began after this call, and so has seen the present time.
func (r *Runner) AwaitPasses(ctx context.Context) error {
	wanted := make([]int64, len(r.loops))
	for i, l := range r.loops {
		wanted[i] = l.begun.Load() + 1
	}
	r.WakeLoops()
	return WaitUntil(ctx, func() (bool, error) {
		for i, l := range r.loops {
			if l.finished.Load() < wanted[i] {
				return r.claimCtx.Err() != nil, nil
			}
		}
		return true, nil
	})
}
