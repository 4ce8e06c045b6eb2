package cloud

import (
	"context"
	"strings"
	"sync"
	"time"
)

// A Grain is how finely counts are stored, and for how long.
type Grain struct{ Period, Life time.Duration }

var grains = []Grain{{time.Minute, 3 * time.Hour}, {time.Hour, 31 * 24 * time.Hour}}

// A Period is what was counted in one step of a series.
type Period struct {
	Start                     time.Time
	Pings, Changes, Delivered int64
	Failures                  map[Cause]int64
	Latency                   Histogram // without its sum
}

// The names of counts are stored.
const (
	countPings, countChanges, countDelivered = "pings", "changes", "delivered"
	countFailures, countLatency              = "failed ", "within " // before a cause, and a bucket's bound
)

func latencyName(bucket int) string {
	if bucket == len(latencyBounds) {
		return countLatency + "any time"
	}
	return countLatency + latencyBounds[bucket].String()
}

func (n Counters) byName() map[string]int64 {
	counts := map[string]int64{countChanges: n.Changes}
	for _, pings := range n.Pings {
		counts[countPings] += pings
	}
	for _, delivered := range n.Delivered {
		counts[countDelivered] += delivered
	}
	for cause, failures := range n.Failures {
		counts[countFailures+string(cause)] = failures
	}
	for i, within := range n.Latency.Counts {
		counts[latencyName(i)] = within
	}
	return counts
}

func (p *Period) add(name string, n int64) {
	switch {
	case name == countPings:
		p.Pings += n
	case name == countChanges:
		p.Changes += n
	case name == countDelivered:
		p.Delivered += n
	case strings.HasPrefix(name, countFailures):
		p.Failures[Cause(name[len(countFailures):])] += n
	default:
		for i := range p.Latency.Counts {
			if name == latencyName(i) {
				p.Latency.Counts[i] += n
				return
			}
		}
	}
}

// A sampler stores the counters' growth once a minute. An idle cloud writes nothing.
type sampler struct {
	mu     sync.Mutex
	minute time.Time // that the unsaved counts belong to
	saved  map[string]int64
}

// unsaved returns the counters' totals and their growth. The caller holds sampler.mu.
func (c *Cloud) unsaved() (totals, growth map[string]int64) {
	totals, growth = c.Counters().byName(), map[string]int64{}
	for name, total := range totals {
		if n := total - c.sampler.saved[name]; n > 0 {
			growth[name] = n
		}
	}
	return totals, growth
}

// sample saves the growth if its minute is over, or if the cloud is.
func (c *Cloud) sample(ctx context.Context, last bool) error {
	s := &c.sampler
	s.mu.Lock()
	defer s.mu.Unlock()
	ended := s.minute
	if s.minute = c.Now().Truncate(time.Minute); s.minute.Equal(ended) && !last {
		return nil
	}
	totals, growth := c.unsaved()
	if len(growth) == 0 {
		return nil
	}
	err := c.store.AddCounts(ctx, grains, ended, growth)
	if err == nil {
		s.saved = totals
	}
	return err
}

// Series returns the counts of the last so many steps, oldest first. A step is whole minutes or whole hours, and the
// last one is still running.
func (c *Cloud) Series(ctx context.Context, step time.Duration, steps int) ([]Period, error) {
	from := c.Now().Truncate(step).Add(-time.Duration(steps-1) * step)
	periods := make([]Period, steps)
	for i := range periods {
		periods[i] = Period{Start: from.Add(time.Duration(i) * step), Failures: map[Cause]int64{}}
	}
	add := func(i int, name string, n int64) {
		if 0 <= i && i < steps {
			periods[i].add(name, n)
		}
	}
	grain := grains[0]
	if step >= time.Hour {
		grain = grains[1]
	}
	c.sampler.mu.Lock()
	defer c.sampler.mu.Unlock()
	if err := c.store.SumCounts(ctx, grain, from, step, add); err != nil {
		return nil, c.storeFailed(err)
	}
	_, growth := c.unsaved()
	for name, n := range growth {
		add(int(c.sampler.minute.Truncate(step).Sub(from)/step), name, n)
	}
	return periods, nil
}

// Quantile returns the bound of the bucket that holds a quantile, or zero if nothing was counted. Past the last bound
// it returns that one.
func (h Histogram) Quantile(q float64) time.Duration {
	var total, below int64
	for _, n := range h.Counts {
		total += n
	}
	for i, n := range h.Counts {
		if below += n; below > 0 && float64(below) >= q*float64(total) {
			return latencyBounds[min(i, len(latencyBounds)-1)]
		}
	}
	return 0
}
