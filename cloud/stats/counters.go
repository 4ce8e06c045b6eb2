// Package stats counts what the cloud does: since its start, over time, and in its store.
package stats

import (
	"slices"
	"sync/atomic"
	"time"

	"rsscloud/cloud"
)

// The keys that are counted by. They are fixed, so that no caller can make the counters grow in number.
var (
	pingOutcomes  = [...]cloud.Outcome{cloud.Changed, cloud.Unchanged, cloud.NotRead, cloud.Forwarded, cloud.Deferred, cloud.Refused}
	pollOutcomes  = [...]cloud.Outcome{cloud.Changed, cloud.Unchanged, cloud.NotModified, cloud.Baseline, cloud.NotRead}
	relayOutcomes = [...]cloud.Outcome{cloud.Delivered, cloud.NotDelivered, cloud.Abandoned, cloud.Withheld}
	causes        = [...]cloud.Cause{
		cloud.CauseBlocked, cloud.CauseUnreachable, cloud.CauseTLS, cloud.CauseTimeout, cloud.CauseBroken, cloud.CauseStatus,
		cloud.CauseRejected, cloud.CauseTooLarge, cloud.CauseBacklog, cloud.CauseExpired, cloud.CauseInternal, cloud.CauseOffline,
	}
)

// Counters count events as they happen. The zero value is ready, and safe for concurrent use.
type Counters struct {
	pings                  [len(pingOutcomes)]atomic.Int64
	polls                  [len(pollOutcomes)]atomic.Int64
	changes, registrations atomic.Int64
	delivered              [len(cloud.Protocols)]atomic.Int64
	failures               [len(causes)]atomic.Int64
	relays                 [len(relayOutcomes)]atomic.Int64
	latency                [len(latencyBounds) + 1]atomic.Int64
	latencyMicros          atomic.Int64
}

// AddPing counts one URL that a caller pinged.
func (c *Counters) AddPing(outcome cloud.Outcome) { add(pingOutcomes[:], c.pings[:], outcome) }

// AddPoll counts a poll.
func (c *Counters) AddPoll(outcome cloud.Outcome) { add(pollOutcomes[:], c.polls[:], outcome) }

// AddRelay counts an attempt to pass on a weblog ping.
func (c *Counters) AddRelay(outcome cloud.Outcome) { add(relayOutcomes[:], c.relays[:], outcome) }

// AddFailure counts an attempt at a notification that failed.
func (c *Counters) AddFailure(cause cloud.Cause) { add(causes[:], c.failures[:], cause) }

// AddChange counts a change of a feed.
func (c *Counters) AddChange() { c.changes.Add(1) }

// AddRegistration counts a subscription that was granted or renewed.
func (c *Counters) AddRegistration() { c.registrations.Add(1) }

// AddDelivery counts a notification that was delivered, so long after its change.
func (c *Counters) AddDelivery(p cloud.Protocol, latency time.Duration) {
	latency = max(latency, 0) // the clock may have been set back
	bucket, _ := slices.BinarySearch(latencyBounds[:], latency)
	c.latency[bucket].Add(1)
	c.latencyMicros.Add(latency.Microseconds())
	add(cloud.Protocols[:], c.delivered[:], p)
}

func add[K comparable](keys []K, counts []atomic.Int64, key K) {
	if i := slices.Index(keys, key); i >= 0 {
		counts[i].Add(1)
	}
}

// Counts are the totals since the cloud started. The maps hold every key that can be counted, zero or not.
type Counts struct {
	Pings         map[cloud.Outcome]int64  // one for each URL that a caller named; aliases are left out
	Polls         map[cloud.Outcome]int64  // including safety checks
	Changes       int64                    // whatever caused the check
	Registrations int64                    // subscriptions granted or renewed, in any protocol
	Delivered     map[cloud.Protocol]int64 // notifications
	Failures      map[cloud.Cause]int64    // attempts at notifications
	Relays        map[cloud.Outcome]int64  // attempts to pass on a weblog ping
	Latency       Histogram                // from a change to the subscriber's answer, for notifications that were delivered
}

// Counts returns the totals so far. Each is exact, but they are not all read at the same instant.
func (c *Counters) Counts() Counts {
	counts := Counts{
		Pings:         byKey(pingOutcomes[:], c.pings[:]),
		Polls:         byKey(pollOutcomes[:], c.polls[:]),
		Changes:       c.changes.Load(),
		Registrations: c.registrations.Load(),
		Delivered:     byKey(cloud.Protocols[:], c.delivered[:]),
		Failures:      byKey(causes[:], c.failures[:]),
		Relays:        byKey(relayOutcomes[:], c.relays[:]),
		Latency:       Histogram{Micros: c.latencyMicros.Load()},
	}
	for i := range c.latency {
		counts.Latency.Counts[i] = c.latency[i].Load()
	}
	return counts
}

func byKey[K comparable](keys []K, counts []atomic.Int64) map[K]int64 {
	totals := make(map[K]int64, len(keys))
	for i, key := range keys {
		totals[key] = counts[i].Load()
	}
	return totals
}
