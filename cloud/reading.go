package cloud

import (
	"context"
	"sync"
	"time"
)

// A reading is a result that costs too much to make for each who asks. One goroutine makes it, and all share it.
type reading[T any] struct {
	mu      sync.Mutex
	value   T
	err     error
	staleAt time.Time
	taking  chan struct{} // closed when the one under way is done
}

// get returns the last result. If that is stale, it first waits a while for a new one; fresh says whether that came.
// take returns the value and how long it stands.
func (r *reading[T]) get(ctx context.Context, c *Cloud, wait time.Duration, take func() (T, time.Duration, error)) (value T, fresh bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().Before(r.staleAt) {
		return r.value, true, r.err
	}
	if r.taking == nil {
		if !c.spawn(func() { r.finish(take()) }) {
			return value, true, errStopping
		}
		r.taking = make(chan struct{})
	}
	taking := r.taking
	r.mu.Unlock()
	select {
	case <-taking:
		fresh = true
	case <-time.After(wait):
	case <-ctx.Done():
	}
	r.mu.Lock()
	return r.value, fresh, r.err
}

func (r *reading[T]) finish(value T, life time.Duration, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.taking)
	r.value, r.err, r.staleAt, r.taking = value, err, time.Now().Add(life), nil
}
