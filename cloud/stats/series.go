package stats

import (
	"context"
	"strings"
	"sync"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/work"
)

// SeriesStore is what a Series needs of the store.
type SeriesStore interface {
	// AddCounts adds to the named counts of each grain's period that holds a time. It deletes the periods that are past
	// their grain's life.
	AddCounts(ctx context.Context, grains []cloud.Grain, at time.Time, counts map[string]int64) error
	// SumCounts calls each with the sums of a grain's counts, for every step from a time on that has any.
	SumCounts(ctx context.Context, g cloud.Grain, from time.Time, step time.Duration, each func(step int, name string, sum int64)) error
}

var (
	minutes = cloud.Grain{Period: time.Minute, Life: 3 * time.Hour}
	hours   = cloud.Grain{Period: time.Hour, Life: 31 * 24 * time.Hour}
)

// The names under which counts are stored.
const (
	countPings     = "pings"
	countChanges   = "changes"
	countDelivered = "delivered"
	countFailures  = "failed " // followed by a cause
	countLatency   = "within " // followed by a bucket's bound
)

func latencyName(bucket int) string {
	if bucket == len(latencyBounds) {
		return countLatency + "any time"
	}
	return countLatency + latencyBounds[bucket].String()
}

func (c Counts) byName() map[string]int64 {
	named := map[string]int64{countChanges: c.Changes}
	for _, n := range c.Pings {
		named[countPings] += n
	}
	for _, n := range c.Delivered {
		named[countDelivered] += n
	}
	for cause, n := range c.Failures {
		named[countFailures+string(cause)] = n
	}
	for i, n := range c.Latency.Counts {
		named[latencyName(i)] = n
	}
	return named
}

// A Period is what was counted in one step of a series.
type Period struct {
	Start                     time.Time
	Pings, Changes, Delivered int64
	Failures                  map[cloud.Cause]int64
	Latency                   Histogram // without its sum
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
		p.Failures[cloud.Cause(name[len(countFailures):])] += n
	default:
		for i := range p.Latency.Counts {
			if name == latencyName(i) {
				p.Latency.Counts[i] += n
				return
			}
		}
	}
}

// A Series stores the growth of the counters once a minute. An idle cloud writes nothing.
type Series struct {
	runner   *work.Runner
	store    SeriesStore
	counters *Counters

	mu     sync.Mutex
	minute time.Time        // to which the unsaved counts belong
	saved  map[string]int64 // the counters' totals when they were last saved
}

// NewSeries returns a Series, which saves by itself while the runner runs.
func NewSeries(runner *work.Runner, store SeriesStore, counters *Counters) *Series {
	s := &Series{runner: runner, store: store, counters: counters, minute: runner.Now().Truncate(time.Minute)}
	runner.NewLoop(s.saveEndedMinute)
	return s
}

func (s *Series) saveEndedMinute(ctx context.Context) (time.Time, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	minute := s.runner.Now().Truncate(time.Minute)
	if minute.Equal(s.minute) {
		return time.Time{}, nil
	}
	err := s.save(ctx)
	s.minute = minute
	return time.Time{}, err
}

// Flush saves the counts of the present minute, when the cloud stops.
func (s *Series) Flush(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.save(ctx)
}

// save stores the unsaved counts. The caller holds s.mu.
func (s *Series) save(ctx context.Context) error {
	totals, growth := s.unsaved()
	if len(growth) == 0 {
		return nil
	}
	if err := s.store.AddCounts(ctx, []cloud.Grain{minutes, hours}, s.minute, growth); err != nil {
		return err
	}
	s.saved = totals
	return nil
}

// unsaved returns the counters' totals, and their growth since they were saved. The caller holds s.mu.
func (s *Series) unsaved() (totals, growth map[string]int64) {
	totals = s.counters.Counts().byName()
	growth = map[string]int64{}
	for name, total := range totals {
		if n := total - s.saved[name]; n > 0 {
			growth[name] = n
		}
	}
	return totals, growth
}

// Periods returns the counts of the last so many steps, oldest first. A step is a whole number of minutes or of hours,
// and the last one is still running.
func (s *Series) Periods(ctx context.Context, step time.Duration, steps int) ([]Period, error) {
	from := s.runner.Now().Truncate(step).Add(-time.Duration(steps-1) * step)
	periods := make([]Period, steps)
	for i := range periods {
		periods[i] = Period{Start: from.Add(time.Duration(i) * step), Failures: map[cloud.Cause]int64{}}
	}
	add := func(i int, name string, n int64) {
		if 0 <= i && i < steps {
			periods[i].add(name, n)
		}
	}
	grain := minutes
	if step >= time.Hour {
		grain = hours
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.store.SumCounts(ctx, grain, from, step, add); err != nil {
		return nil, s.runner.StoreError(err)
	}
	_, growth := s.unsaved()
	for name, n := range growth {
		add(int(s.minute.Truncate(step).Sub(from)/step), name, n)
	}
	return periods, nil
}
