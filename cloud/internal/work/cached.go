package work

import (
	"context"
	"sync"
	"time"

	"rsscloud/cloud"
)

// A Cached is a result that costs too much to compute for each caller. One goroutine computes it, and all share it.
type Cached[T any] struct {
	runner  *Runner
	compute func() (value T, life time.Duration, err error)

	mu        sync.Mutex
	value     T
	err       error
	staleAt   time.Time
	computing chan struct{} // is closed when the computation under way ends; nil if there is none
}

// NewCached returns a Cached that has no result yet. compute also says for how long its result is good.
func NewCached[T any](runner *Runner, compute func() (value T, life time.Duration, err error)) *Cached[T] {
	return &Cached[T]{runner: runner, compute: compute}
}

// Get returns the last result. If that is stale, it starts a new computation and waits for it, up to patience. fresh is
// false if the wait was in vain.
func (c *Cached[T]) Get(ctx context.Context, patience time.Duration) (value T, fresh bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().Before(c.staleAt) {
		return c.value, true, c.err
	}
	if c.computing == nil {
		if !c.runner.Go(c.refresh) {
			return value, true, cloud.ErrStopping
		}
		c.computing = make(chan struct{})
	}
	computing := c.computing
	c.mu.Unlock()
	select {
	case <-computing:
		fresh = true
	case <-time.After(patience):
	case <-ctx.Done():
	}
	c.mu.Lock()
	return c.value, fresh, c.err
}

func (c *Cached[T]) refresh() {
	value, life, err := c.compute()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.value, c.err = value, err
	c.staleAt = time.Now().Add(life)
	close(c.computing)
	c.computing = nil
}
