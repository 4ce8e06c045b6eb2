package stats

import (
	"slices"
	"time"
)

var latencyBounds = [...]time.Duration{
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond,
	50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 15 * time.Second, time.Minute, 10 * time.Minute, time.Hour,
}

// LatencyBounds returns the upper bounds of a Histogram's buckets.
func LatencyBounds() []time.Duration { return slices.Clone(latencyBounds[:]) }

// A Histogram counts durations.
type Histogram struct {
	// Counts[i] is how many were above LatencyBounds()[i-1] and at most LatencyBounds()[i]. The last has no upper bound.
	Counts [len(latencyBounds) + 1]int64
	// Micros is their sum in microseconds. A Duration would overflow after a million notifications that were hours late.
	Micros int64
}

// Quantile returns the upper bound of the bucket that holds a quantile, or zero if nothing was counted. For the last
// bucket it returns the last bound.
func (h Histogram) Quantile(q float64) time.Duration {
	var total, sofar int64
	for _, n := range h.Counts {
		total += n
	}
	for i, n := range h.Counts {
		sofar += n
		if sofar > 0 && float64(sofar) >= q*float64(total) {
			return latencyBounds[min(i, len(latencyBounds)-1)]
		}
	}
	return 0
}
