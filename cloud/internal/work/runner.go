// Package work runs the core's goroutines: single jobs, loops and queues of stored tasks. It keeps the cloud's clock,
// and stops everything in order. It knows nothing about feeds.
package work

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"rsscloud/cloud"
	"rsscloud/internal/wait"
)

// StoreRetry is how long a caller is asked to wait after the store has failed.
const StoreRetry = 30 * time.Second

// A Runner owns goroutines. It stops in two steps: first nothing more is claimed from the store, and then, after the
// work under way has had time to finish, that work is cancelled.
type Runner struct {
	Log *slog.Logger

	clock  func() time.Time
	latest atomic.Int64 // the latest Unix time that the clock has shown since TakeClockSetback

	runCtx       context.Context
	cancelRun    context.CancelFunc
	claimCtx     context.Context
	stopClaiming context.CancelFunc

	loops    []*Loop
	services []func()
	pool     Pool
	jobs     atomic.Int64 // that Go has started, and that have not ended

	mu     sync.Mutex
	closed bool
}

// NewRunner returns a Runner whose loops wait for Start. If now is nil, its clock is the system's, protected from jumps.
func NewRunner(now func() time.Time, log *slog.Logger) *Runner {
	r := &Runner{Log: log, clock: now}
	r.runCtx, r.cancelRun = context.WithCancel(context.Background())
	r.claimCtx, r.stopClaiming = context.WithCancel(r.runCtx)
	if now == nil {
		clock := newSteadyClock(time.Now, log)
		r.clock = clock.now
		r.EverySecond(clock.compare)
	}
	return r
}

// Context ends when running work must give up.
func (r *Runner) Context() context.Context { return r.runCtx }

// Cancelled reports whether Context has ended.
func (r *Runner) Cancelled() bool { return r.runCtx.Err() != nil }

// ClaimContext ends when no more work may be claimed from the store, which is before Context ends.
func (r *Runner) ClaimContext() context.Context { return r.claimCtx }

// Now returns the cloud's time, by which leases, retries and retention run. Waits of a few seconds run in real time.
func (r *Runner) Now() time.Time {
	now := r.clock()
	if now.Unix() > r.latest.Load() {
		r.latest.Store(now.Unix())
	}
	return now
}

// ClockWentBack reports whether the clock has shown a later time than it does now. Calling forget starts afresh.
func (r *Runner) ClockWentBack() (wentBack bool, forget func()) {
	latest, now := r.latest.Load(), r.Now()
	return time.Unix(latest, 0).Sub(now) > clockSlack, func() { r.latest.CompareAndSwap(latest, now.Unix()) }
}

// Go runs a job in a goroutine that Close waits for. It reports false, and runs nothing, if it is too late for that.
func (r *Runner) Go(job func()) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return false
	}
	r.jobs.Add(1)
	r.pool.Go(func() {
		defer r.jobs.Add(-1)
		job()
	})
	return true
}

// OnStart has Start run a function in a goroutine of its own. The function must return when its context ends.
func (r *Runner) OnStart(run func(context.Context)) {
	r.services = append(r.services, func() { run(r.claimCtx) })
}

// Start runs the loops and the functions given to OnStart. None may be added afterwards.
func (r *Runner) Start() {
	for _, service := range r.services {
		r.pool.Go(service)
	}
}

// Close stops claiming work. It waits until no job runs and idle holds, or until ctx ends. Then it cancels whatever
// still runs, and waits for that to return.
func (r *Runner) Close(ctx context.Context, idle func() bool) {
	r.stopClaiming()
	_ = WaitUntil(ctx, func() (bool, error) { return r.jobs.Load() == 0 && idle(), nil })
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.cancelRun()
	r.pool.Wait()
}

// LogStoreError logs a fault of the store, if err is not nil.
func (r *Runner) LogStoreError(err error) {
	if err != nil {
		r.Log.Error("store failed", "err", err)
	}
}

// StoreError logs a fault of the store, and returns the refusal that a caller is given for it. It returns nil for nil.
func (r *Runner) StoreError(err error) error {
	switch {
	case err == nil:
		return nil
	case r.Cancelled():
		return cloud.ErrStopping
	}
	r.LogStoreError(err)
	return &cloud.Error{Code: cloud.Busy, Message: "the cloud could not store the call; its log says why", RetryAfter: StoreRetry, Err: err}
}

// Retry repeats a call of the store until it succeeds or the Runner is cancelled. It is for work whose claim would
// otherwise be held until the next start.
func (r *Runner) Retry(call func(context.Context) error) {
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		// The call is not cancelled with the Runner, so that a clean stop saves what it can.
		err := call(context.WithoutCancel(r.runCtx))
		if err == nil {
			return
		}
		r.LogStoreError(err)
		if !wait.Sleep(r.runCtx, pause) {
			return
		}
	}
}

// Backoff returns the pause after a number of failures: about a second after the first, doubling up to an hour.
func Backoff(failures int) time.Duration {
	d := min(time.Hour, time.Second<<min(failures-1, 12))
	return d - rand.N(d/4)
}

// WaitUntil tests a condition every millisecond. It is for conditions that no single event announces.
func WaitUntil(ctx context.Context, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if !wait.Sleep(ctx, time.Millisecond) {
			return ctx.Err()
		}
	}
}
