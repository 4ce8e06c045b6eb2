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
	ifAny := func(r cloud.Record) *record {
		if r.At.IsZero() {
			return nil
		}
		return new(newRecord(r))
	}
	return watch{w.By, w.Hub, int64(w.Period / time.Second), w.Next.UTC(), ifAny(w.LastPoll), ifAny(w.LastFetch)}
}

// Every is the period in round words, to follow "every".
func (w watch) Every() string {
	n, unit := w.Seconds, "second"
	for _, larger := range [...]struct {
		seconds int64
		name    string
	}{{60, "minute"}, {3600, "hour"}, {86400, "day"}} {
		if w.Seconds >= 2*larger.seconds || w.Seconds == larger.seconds {
			n, unit = (w.Seconds+larger.seconds/2)/larger.seconds, larger.name
		}
	}
	if n == 1 {
		return unit
	}
	return counted(strconv.FormatInt(n, 10), unit)
}

// Words says what came of a check.
func (r record) Words() string { return outcomes[r.Outcome].words }
