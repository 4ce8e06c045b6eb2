package work

import (
	"log/slog"
	"sync/atomic"
	"time"
)

const (
	// clockSlack is how far the system's clock may drift or be stepped without that counting as a jump.
	clockSlack = 2 * time.Second
	// clockProbation is how long a jump must last before it is believed. Believing a wrong date at once would end every
	// lease, and let a sweep delete the notifications that are owed.
	clockProbation = time.Hour
	// ClockSettling is the time after a start in which the old time is the suspect one, because a machine sets its clock
	// soon after it boots. Jumps are then believed at once, and sweeps delete nothing for its age.
	ClockSettling = 10 * time.Minute
)

// A steadyClock follows the system's clock, but keeps its own time by the monotonic clock when that jumps.
type steadyClock struct {
	wall     func() time.Time
	elapsed  func() time.Duration
	log      *slog.Logger
	offset   atomic.Int64 // the Unix time, in nanoseconds, at which elapsed was zero
	jumpedAt atomic.Int64 // the elapsed time at which a jump was first seen, or zero
}

func newSteadyClock(wall func() time.Time, log *slog.Logger) *steadyClock {
	start := time.Now()
	c := &steadyClock{wall: wall, elapsed: func() time.Duration { return time.Since(start) }, log: log}
	c.offset.Store(wall().UnixNano())
	return c
}

func (c *steadyClock) now() time.Time { return time.Unix(0, c.offset.Load()+int64(c.elapsed())) }

// compare looks at the system's clock. It is called about once a second.
func (c *steadyClock) compare() {
	elapsed := c.elapsed()
	offset := c.wall().UnixNano() - int64(elapsed)
	jump := time.Duration(offset - c.offset.Load())
	jumpedAt := time.Duration(c.jumpedAt.Load())
	switch {
	case jump.Abs() <= clockSlack:
		c.jumpedAt.Store(0)
	case elapsed < ClockSettling, jumpedAt != 0 && elapsed-jumpedAt >= clockProbation:
		c.offset.Store(offset)
		c.jumpedAt.Store(0)
	case jumpedAt == 0:
		c.jumpedAt.Store(int64(elapsed))
		c.log.Warn("the system clock jumped; keeping the old time unless the new one lasts", "by", jump.Round(time.Second), "for", clockProbation)
	}
}
