package web

import (
	"strconv"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/poll"
)

// A watch is how the cloud learns of a feed's changes.
type watch struct {
	By        poll.Watcher `json:"by" doc:"pings, hub (another cloud or hub), polling, hosted or track."`
	Hub       string       `json:"hub,omitzero" doc:"The origin of that cloud or hub."`
	Seconds   int64        `json:"period,omitzero" doc:"Seconds between polls; with pings or a hub, between safety checks. Missing if there are none."`
	Next      time.Time    `json:"nextPoll,omitzero"`
	LastPoll  *record      `json:"lastPoll,omitzero" doc:"History leaves out a poll that found what the one before did."`
	LastFetch *record      `json:"lastFetch,omitzero" doc:"The last check for any reason."`
}

func newWatch(w poll.Watch) watch {
	return watch{
		By:        w.By,
		Hub:       w.Hub,
		Seconds:   int64(w.Period / time.Second),
		Next:      w.Next.UTC(),
		LastPoll:  optionalRecord(w.LastPoll),
		LastFetch: optionalRecord(w.LastFetch),
	}
}

// optionalRecord returns nil for the zero Record.
func optionalRecord(r cloud.Record) *record {
	if r.At.IsZero() {
		return nil
	}
	return new(newRecord(r))
}

type timeUnit struct {
	name    string
	seconds int64
}

// timeUnits are in order of length.
var timeUnits = []timeUnit{
	{name: "second", seconds: 1},
	{name: "minute", seconds: 60},
	{name: "hour", seconds: 3600},
	{name: "day", seconds: 86400},
}

// Every returns the rounded period in words that follow "every", such as "hour" or "15 minutes".
func (w watch) Every() string {
	// A unit is used if the period is exactly one of it, or at least two. So 90 minutes is not rounded to 2 hours.
	unit := timeUnits[0]
	for _, larger := range timeUnits[1:] {
		if w.Seconds == larger.seconds || w.Seconds >= 2*larger.seconds {
			unit = larger
		}
	}
	n := (w.Seconds + unit.seconds/2) / unit.seconds
	if n == 1 {
		return unit.name
	}
	return countNoun(strconv.FormatInt(n, 10), unit.name)
}
