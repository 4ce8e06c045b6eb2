package outbound

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// A race tries alternatives in order until one succeeds. It starts the next when one has failed, and also when the
// latest has run for a delay without an answer, as RFC 8305 does with a host's addresses.
type race[T any] struct {
	alternatives int
	delay        time.Duration
	// spare has one unit for each socket that may be opened beside a request's own. When it has none left, the race
	// goes on with the attempts that it already has.
	spare *semaphore.Weighted
	// maxRunning, unless it is 0, bounds the attempts that run at once. The oldest is cancelled to make way for the next.
	maxRunning int
	try        func(ctx context.Context, alternative int) (T, error)
	discard    func(T) // is given the successes that came too late; it may be nil

	cancel  context.CancelFunc
	timer   *time.Timer
	workers sync.WaitGroup // beside the caller's goroutine

	mu      sync.Mutex
	started int
	running []runningAttempt // oldest first; kept only if maxRunning can be reached
	won     bool
	winner  T
	errs    []error
}

type runningAttempt struct {
	alternative int
	cancel      context.CancelFunc
}

// run returns the first success, or else every attempt's error. No attempt is still running when it returns.
func (r *race[T]) run(ctx context.Context) (T, error) {
	if r.alternatives == 1 {
		r.started = 1
		return r.try(ctx, 0)
	}
	ctx, r.cancel = context.WithCancel(ctx)
	defer r.cancel()
	r.mu.Lock()
	r.timer = time.AfterFunc(r.delay, func() { r.addWorker(ctx) })
	r.mu.Unlock()
	// The first worker is the caller, so the usual race, which its first attempt wins, starts no goroutine.
	r.work(ctx)
	r.workers.Wait()
	r.timer.Stop()
	if r.won {
		return r.winner, nil
	}
	return r.winner, errors.Join(append(r.errs, ctx.Err())...)
}

func (r *race[T]) addWorker(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.isOver(ctx) {
		return
	}
	if r.isBounded() && len(r.running) >= r.maxRunning {
		r.running[0].cancel() // its worker goes on to the next alternative
		return
	}
	if !r.spare.TryAcquire(1) {
		r.timer.Reset(r.delay)
		return
	}
	r.workers.Go(func() {
		defer r.spare.Release(1)
		r.work(ctx)
	})
}

// isOver reports whether no more attempts may start. The caller holds r.mu.
func (r *race[T]) isOver(ctx context.Context) bool {
	return r.started == r.alternatives || ctx.Err() != nil
}

func (r *race[T]) isBounded() bool { return 0 < r.maxRunning && r.maxRunning < r.alternatives }

// attempt tries one alternative. The caller holds r.mu, which is released meanwhile.
func (r *race[T]) attempt(ctx context.Context, alternative int) (T, error) {
	if r.isBounded() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		r.running = append(r.running, runningAttempt{alternative, cancel})
		defer func() {
			r.running = slices.DeleteFunc(r.running, func(a runningAttempt) bool { return a.alternative == alternative })
		}()
	}
	r.mu.Unlock()
	defer r.mu.Lock()
	return r.try(ctx, alternative)
}

// work makes one attempt after another.
func (r *race[T]) work(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for !r.isOver(ctx) {
		alternative := r.started
		r.started++
		r.timer.Reset(r.delay)
		result, err := r.attempt(ctx, alternative)
		switch {
		case err != nil:
			r.errs = append(r.errs, err)
		case !r.won:
			r.won, r.winner = true, result
			r.cancel()
		case r.discard != nil:
			r.discard(result)
		}
	}
}
