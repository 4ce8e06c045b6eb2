package cloud

import "time"

// Event ids keep ahead of a clock that ticks faster than any log grows on average.
const (
	idEpoch         = 1767225600_000 // 2026, in Unix milliseconds
	idsAMillisecond = 32
	lastLeap        = 1 << 46 // some seventy years on, and well short of what EntriesPerEvent leaves
)

// leap has this run's ids start past any that another log can have given out by now. So whatever way the data was
// restored or replaced, a cursor from what was lost is the id of no event, and its follower is told.
func (c *Cloud) leap(now time.Time) {
	if id := (now.UnixMilli() - idEpoch) * idsAMillisecond; id < lastLeap {
		if err := c.store.AdvanceEventID(c.life, id, now); err != nil {
			c.log.Error("store failed", "err", err)
		}
	}
}

// isLeap reports whether the event only marks a leap. Its Version is the id before it.
func (e *Event) isLeap() bool { return e.FeedID == 0 }
