package cloud

import (
	"slices"
	"sync/atomic"
	"time"
)

// Refused is the outcome of a ping that was not checked and is not stored.
const Refused Outcome = "refused"

// The sets that are counted by. They are fixed, so that no caller can make the counters grow.
var (
	pingOutcomes = [...]Outcome{Changed, Unchanged, NotRead, Forwarded, Deferred, Refused}
	pollOutcomes = [...]Outcome{Changed, Unchanged, NotModified, Baseline, NotRead}
	protocols    = [...]Protocol{REST, XMLRPC, SOAP, WebSub, PuSH, SuperfeedrAtom, SuperfeedrJSON, XMPP}
	causes       = [...]Cause{
		CauseBlocked, CauseUnreachable, CauseTLS, CauseTimeout, CauseBroken, CauseStatus, CauseRejected, CauseTooLarge,
		CauseBacklog, CauseExpired, CauseInternal, CauseOffline,
	}
	latencyBounds = [...]time.Duration{
		time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond,
		50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
		time.Second, 2500 * time.Millisecond, 5 * time.Second, 15 * time.Second, time.Minute, 10 * time.Minute, time.Hour,
	}
)

// Counters are totals since the cloud started. The maps hold every key that can be counted, zero or not.
type Counters struct {
	Pings         map[Outcome]int64  // one for each URL that a caller named; aliases are left out
	Polls         map[Outcome]int64  // safety checks too
	Changes       int64              // whoever or whatever caused the check
	Registrations int64              // subscriptions granted or renewed, in any protocol
	Delivered     map[Protocol]int64 // notifications
	Failures      map[Cause]int64    // attempts at notifications
	Relays        map[Outcome]int64  // tries at passing a weblog ping on
	Latency       Histogram          // from a change to the subscriber's answer, for those delivered
}

// A Histogram counts durations.
type Histogram struct {
	// Counts[i] is how many were above LatencyBounds()[i-1] and at most LatencyBounds()[i]. The last has no upper bound.
	Counts [len(latencyBounds) + 1]int64
	// Micros is their sum in microseconds: a Duration would overflow after a million notifications that were hours late.
	Micros int64
}

// LatencyBounds returns the upper bounds of a Histogram's buckets.
func LatencyBounds() []time.Duration { return slices.Clone(latencyBounds[:]) }

// Counters returns the totals so far. Each is exact, but they are not read at one instant.
func (c *Cloud) Counters() Counters {
	n := &c.counters
	totals := Counters{
		Pings: byKey(pingOutcomes[:], n.pings[:]), Changes: n.changes.Load(), Registrations: n.registrations.Load(),
		Delivered: byKey(protocols[:], n.delivered[:]), Failures: byKey(causes[:], n.failures[:]),
		Latency: Histogram{Micros: n.micros.Load()},
		Relays:  byKey(relayOutcomes[:], n.relays[:]),
		Polls:   byKey(pollOutcomes[:], n.polls[:]),
	}
	for i := range n.latency {
		totals.Latency.Counts[i] = n.latency[i].Load()
	}
	return totals
}

type counters struct {
	pings                  [len(pingOutcomes)]atomic.Int64
	polls                  [len(pollOutcomes)]atomic.Int64
	changes, registrations atomic.Int64
	delivered              [len(protocols)]atomic.Int64
	failures               [len(causes)]atomic.Int64
	relays                 [len(relayOutcomes)]atomic.Int64
	latency                [len(latencyBounds) + 1]atomic.Int64
	micros                 atomic.Int64
}

func (n *counters) countDelivery(p Protocol, latency time.Duration) {
	latency = max(latency, 0) // the clock may have been set back
	bucket, _ := slices.BinarySearch(latencyBounds[:], latency)
	n.latency[bucket].Add(1)
	n.micros.Add(latency.Microseconds())
	count(protocols[:], n.delivered[:], p)
}

func count[K comparable](keys []K, counts []atomic.Int64, key K) {
	if i := slices.Index(keys, key); i >= 0 {
		counts[i].Add(1)
	}
}

func byKey[K comparable](keys []K, counts []atomic.Int64) map[K]int64 {
	totals := make(map[K]int64, len(keys))
	for i, key := range keys {
		totals[key] = counts[i].Load()
	}
	return totals
}
