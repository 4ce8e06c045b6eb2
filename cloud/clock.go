package cloud

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"
)

const (
	// clockSlack is how far the wall clock may drift or be stepped and simply be followed.
	clockSlack = 2 * time.Second
	// clockProbation is how long a larger jump must last before it is believed. Believing a wrong date at once would
	// end every lease, and sweep away what is owed.
	clockProbation = time.Hour
	// clockSettling is the time after a start in which it is the old time that is suspect: a machine sets its clock
	// soon after it boots. Jumps are then believed at once, and nothing is deleted for its age.
	clockSettling = 10 * time.Minute
)

// A steadyClock follows the wall clock, but rides out its jumps on the monotonic one.
type steadyClock struct {
	wall     func() time.Time
	elapsed  func() time.Duration
	log      *slog.Logger
	offset   atomic.Int64 // Unix nanoseconds at which elapsed was zero
	jumpedAt atomic.Int64 // the elapsed time at which a jump was first seen, or zero
}

func newSteadyClock(wall func() time.Time, log *slog.Logger) *steadyClock {
	start := time.Now()
	c := &steadyClock{wall: wall, elapsed: func() time.Duration { return time.Since(start) }, log: log}
	c.offset.Store(wall().UnixNano())
	return c
}

func (c *steadyClock) now() time.Time { return time.Unix(0, c.offset.Load()+int64(c.elapsed())) }

// compare looks at the wall clock. It is called about once a second.
func (c *steadyClock) compare() {
	elapsed := c.elapsed()
	offset := c.wall().UnixNano() - int64(elapsed)
	jump := time.Duration(offset - c.offset.Load())
	switch since := time.Duration(c.jumpedAt.Load()); {
	case jump.Abs() <= clockSlack:
		c.jumpedAt.Store(0)
	case elapsed < clockSettling, since != 0 && elapsed-since >= clockProbation:
		c.offset.Store(offset)
		c.jumpedAt.Store(0)
	case since == 0:
		c.jumpedAt.Store(int64(elapsed))
		c.log.Warn("the system clock jumped; keeping the old time unless the new one lasts", "by", jump.Round(time.Second), "for", clockProbation)
	}
}

// sleep waits in real time, and reports whether ctx lasted.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// poll waits for a condition that no single event announces.
func poll(ctx context.Context, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if !sleep(ctx, time.Millisecond) {
			return ctx.Err()
		}
	}
}
