package transports

import (
	"sync/atomic"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/admin"
)

const countPeriod = 10 * time.Minute

// A callCounter counts the calls of the current period and the previous one, so that a new flood stands out from a
// caller that has called steadily for a long time. It takes no lock, and may lose a few calls when a period ends.
type callCounter struct {
	period   atomic.Int64 // of the latest call
	calls    atomic.Int64 // in that period
	previous atomic.Int64 // calls in the period before it
}

func periodOf(t time.Time) int64 { return t.UnixNano() / int64(countPeriod) }

func (c *callCounter) add(now time.Time) {
	period := periodOf(now)
	old := c.period.Load()
	if old < period && c.period.CompareAndSwap(old, period) {
		calls := c.calls.Swap(0)
		if old < period-1 {
			calls = 0
		}
		c.previous.Store(calls)
	}
	c.calls.Add(1)
}

// recent returns the number of calls in the period of now and the one before it.
func (c *callCounter) recent(now time.Time) int64 {
	age := periodOf(now) - c.period.Load()
	switch {
	case age <= 0:
		return c.calls.Load() + c.previous.Load()
	case age == 1:
		return c.calls.Load()
	}
	return 0
}

// busiest returns the networks that have made the most calls recently, whether or not they were refused.
func (u usageTable) busiest() []cloud.Weight {
	var weights []cloud.Weight
	now := time.Now()
	for network, usage := range u.cache.All() {
		if calls := usage.calls.recent(now); calls > 0 && network.IsValid() {
			weights = append(weights, cloud.Weight{Target: cloud.NetworkName(network), Count: calls})
		}
	}
	return admin.Heaviest(weights)
}
