package feed

import (
	"strconv"
	"time"
)

// A schedule is what a feed says about how often it is worth fetching.
type schedule struct {
	ttl       time.Duration // RSS 2.0's ttl
	period    time.Duration // the updatePeriod of RSS 1.0's syndication module
	frequency uint16        // that module's updateFrequency: how many updates there are in each period
}

// Interval returns how long the feed asks readers to wait between fetches, or zero. RSS 2.0's ttl takes precedence over
// the updatePeriod and updateFrequency of RSS 1.0's syndication module.
func (d Document) Interval() time.Duration {
	s := d.schedule
	if s.ttl > 0 {
		return s.ttl
	}
	if s.period == time.Hour && s.frequency <= 1 {
		return 0 // WordPress writes these values into every feed, so they are not the publisher's choice.
	}
	return s.period / time.Duration(max(s.frequency, 1))
}

// read takes in the walker's current child, if it is part of the schedule.
func (s *schedule) read(w *walker) {
	content := w.child.content
	switch {
	case w.isCore(&w.child.tag, "ttl"):
		s.ttl = time.Duration(parseUint16(content)) * time.Minute
	case w.childIs("updateFrequency"):
		s.frequency = parseUint16(content)
	case w.childIs("updatePeriod"):
		if period := parsePeriod(content); period > 0 {
			s.period = period
		}
	}
}

// parsePeriod reads the content of updatePeriod. It returns 0 for an unknown word.
func parsePeriod(content []byte) time.Duration {
	const day = 24 * time.Hour
	word := textOf(content)
	switch {
	case equalFold(word, "hourly"):
		return time.Hour
	case equalFold(word, "daily"):
		return day
	case equalFold(word, "weekly"):
		return 7 * day
	case equalFold(word, "monthly"):
		return 30 * day
	case equalFold(word, "yearly"):
		return 365 * day
	default:
		return 0
	}
}

// parseUint16 reads an element's content as a number. It returns 0 if the content is not a number, and 65535 if the
// number is larger than that.
func parseUint16(content []byte) uint16 {
	n, _ := strconv.ParseUint(string(textOf(content)), 10, 16)
	return uint16(n)
}
