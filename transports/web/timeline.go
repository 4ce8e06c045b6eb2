package web

import (
	"slices"
	"strconv"

	"rsscloud/cloud"
)

// A timelineEntry is one line of a feed's timeline. It shows the newest of a group of similar records.
type timelineEntry struct {
	record
	// Repeats is how many records the entry stands for or, for notifications, how many failed attempts. It is zero if
	// the entry stands only for its own record.
	Repeats int
}

// Timeline returns the history with similar retries and rechecks merged, so that they don't bury the other records.
func (f feedState) Timeline() []timelineEntry {
	var entries []timelineEntry
	// Records are never merged across a record of another kind, such as a ping or a fan-out. The entries since the last
	// such record begin at this index.
	start := 0
	for _, r := range f.History {
		i := slices.IndexFunc(entries[start:], func(e timelineEntry) bool { return e.isSimilar(r) })
		if i >= 0 {
			entries[start+i].merge(r)
			continue
		}
		entries = append(entries, timelineEntry{record: r})
		if r.Kind != cloud.RecordNotification && r.Kind != cloud.RecordRecheck {
			start = len(entries)
		}
	}
	return entries
}

func (e timelineEntry) isSimilar(r record) bool {
	return e.Kind == r.Kind && e.Outcome == r.Outcome && e.Version == r.Version && e.Detail == r.Detail
}

// merge adds the counts of an older, similar record to the entry.
func (e *timelineEntry) merge(r record) {
	if r.Told > 0 {
		e.Told += r.Told
		return
	}
	if e.Repeats == 0 {
		e.Repeats = max(e.Failed, 1)
	}
	e.Repeats += max(r.Failed, 1)
}

// Headline says what happened. For merged failures it counts attempts and not subscribers, because the history does not
// say which subscriber each attempt was for.
func (e timelineEntry) Headline() string {
	if e.Kind == cloud.RecordNotification && e.Repeats > 0 {
		return countNoun(strconv.Itoa(e.Repeats), "attempt") + " to tell subscribers failed"
	}
	return e.record.Headline()
}
