package transports

import (
	"sync/atomic"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/admin"
)

const tallyPeriod = 10 * time.Minute

// A tally counts the calls of this period and of the last, so that a new flood stands out from an old regular. It
// takes no lock, and may lose a few calls as a period turns.
type tally struct{ period, calls, before atomic.Int64 }

func periodOf(t time.Time) int64 { return t.UnixNano() / int64(tallyPeriod) }

func (t *tally) add(now time.Time) {
	period := periodOf(now)
	if old := t.period.Load(); old < period && t.period.CompareAndSwap(old, period) {
		calls := t.calls.Swap(0)
		if old < period-1 {
			calls = 0
		}
		t.before.Store(calls)
	}
	t.calls.Add(1)
}

func (t *tally) recent(now time.Time) int64 {
	switch age := periodOf(now) - t.period.Load(); {
	case age <= 0:
		return t.calls.Load() + t.before.Load()
	case age == 1:
		return t.calls.Load()
	}
	return 0
}

// busiest returns the networks that have called most lately, whether or not they were refused.
func (a allowances) busiest() []cloud.Weight {
	var weights []cloud.Weight
	now := time.Now()
	for network, own := range a.cache.All() {
		if calls := own.calls.recent(now); calls > 0 && network.IsValid() {
			weights = append(weights, cloud.Weight{Target: cloud.NetworkName(network), Count: calls})
		}
	}
	return admin.Heaviest(weights)
}
