package work

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAwaitPassesWaitsForAPassThatBeganAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRunner(time.Now, slog.New(slog.DiscardHandler))
		var current, seen atomic.Int64
		r.NewLoop(func(context.Context) (time.Time, error) {
			atStart := current.Load()
			time.Sleep(100 * time.Millisecond)
			seen.Store(atStart)
			return time.Time{}, nil
		})
		r.Start()
		defer r.Close(t.Context(), func() bool { return true })
		synctest.Wait() // the first pass is under way
		current.Store(1)
		if err := r.AwaitPasses(t.Context()); err != nil || seen.Load() != 1 {
			t.Errorf("the loop has seen %d, want 1: %v", seen.Load(), err)
		}
	})
}
