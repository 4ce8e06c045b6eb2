package feed

import (
	"strconv"
	"time"
)

// A schedule is what a feed says of how often it is worth fetching.
type schedule struct {
	ttl, period time.Duration
	frequency   uint16
}

// Interval is how long the feed asks to be left between fetches, or zero. RSS 2.0's ttl comes before the updatePeriod
// and updateFrequency of RSS 1.0's syndication module.
func (d Document) Interval() time.Duration {
	if d.schedule.ttl > 0 {
		return d.schedule.ttl
	}
	if d.schedule.period == time.Hour && d.schedule.frequency <= 1 {
		return 0 // WordPress writes this into every feed, so it is no publisher's choice
	}
	return d.schedule.period / time.Duration(max(d.schedule.frequency, 1))
}

// read takes what a feed-level element says of the schedule.
func (s *schedule) read(w *walker) {
	e := &w.element
	switch name := w.localOf(&e.tag); {
	case w.own(&e.tag, "ttl"):
		s.ttl = time.Duration(smallNumber(e.content)) * time.Minute
	case is(name, "updateFrequency"):
		s.frequency = smallNumber(e.content)
	case is(name, "updatePeriod"):
		const day = 24 * time.Hour
		switch period := textOf(e.content); {
		case is(period, "hourly"):
			s.period = time.Hour
		case is(period, "daily"):
			s.period = day
		case is(period, "weekly"):
			s.period = 7 * day
		case is(period, "monthly"):
			s.period = 30 * day
		case is(period, "yearly"):
			s.period = 365 * day
		}
	}
}

// smallNumber is zero for what is no number, and the largest for one that is too large.
func smallNumber(content []byte) uint16 {
	n, _ := strconv.ParseUint(string(textOf(content)), 10, 16)
	return uint16(n)
}
