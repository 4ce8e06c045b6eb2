package cloud

import (
	"math/bits"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
)

const (
	// MaxPoll is the longest Config.Poll.
	MaxPoll = 7 * 24 * time.Hour

	// A feed is polled after a twelfth of the time for which it has been quiet, up to slowestPoll.
	quietShare  = 12
	slowestPoll = 6 * time.Hour
	// safetyCheck is how long a feed's pings, or its validators, are taken on trust.
	safetyCheck = 24 * time.Hour
	// gonePoll is the wait after a 410. That is meant to be final, but is also sent by mistake.
	gonePoll = MaxPoll
)

// A pollState is the data of a TaskPoll, which has none before the first poll.
type pollState struct {
	// The last poll.
	At       time.Time `json:"at,omitzero"`
	Outcome  Outcome   `json:"outcome,omitempty"`
	Status   int       `json:"status,omitempty"`
	Cause    Cause     `json:"cause,omitempty"`
	Detail   string    `json:"detail,omitempty"`
	Failures int       `json:"failures,omitempty"` // in a row

	// The last whole copy that a poll got, and the version that this left the feed at.
	Whole   time.Time `json:"whole,omitzero"`
	Version int64     `json:"version,omitempty"`
	Validators
	Stuck bool `json:"stuck,omitempty"` // the feed has changed while its validators did not

	// The pauses that were asked for: in the feed, by the headers of its caching, and with a failure.
	TTL        time.Duration `json:"ttl,omitempty"`
	Fresh      time.Duration `json:"fresh,omitempty"`
	RetryAfter time.Duration `json:"retryAfter,omitempty"`

	Booked bool `json:"booked,omitempty"` // it is due in a turn that its busy host gave it
}

func (s pollState) record() Record {
	if s.At.IsZero() {
		return Record{}
	}
	return Record{At: s.At, Kind: RecordPoll, Outcome: s.Outcome, Cause: s.Cause, Status: s.Status, Detail: s.Detail}
}

// period is the time from one poll of a feed to the next. least is Config.Poll.
func (s pollState) period(w Watched, least time.Duration, now time.Time) time.Duration {
	if s.Status == statusGone && s.At.After(w.firstSeen()) {
		return gonePoll
	}
	if s.Failures == 0 && w.watcher(now) != ByPolling {
		return max(least, safetyCheck)
	}
	period := max(s.TTL, s.Fresh)
	if seen := w.firstSeen(); !seen.IsZero() {
		period = max(period, now.Sub(seen)/quietShare)
	}
	if s.Failures > 0 {
		period = max(period, min(least, slowestPoll)<<min(s.Failures, 15))
	}
	return max(least, min(period, slowestPoll), s.RetryAfter)
}

// restsUntil is the time before which a feed whose changes are announced needs no poll. For others it is zero.
func (s pollState) restsUntil(w Watched, least time.Duration, now time.Time) time.Time {
	verified := later(s.At, w.firstSeen())
	switch {
	case s.Failures > 0 || w.Unread || w.watcher(now) == ByPolling || verified.After(now):
		return time.Time{}
	case w.awaitsPing(now):
		return w.Changed.Add(max(least, AnnounceGrace))
	}
	until := verified.Add(max(least, safetyCheck))
	if w.HubUntil.After(now) && w.HubUntil.Before(until) {
		return w.HubUntil // to see whether the lease was renewed
	}
	return until
}

// conditions returns the validators for the next poll: none unless they are known to be those of the feed's version.
// Once a day there are none in any case, which finds the origins whose validators never change.
func (s pollState) conditions(version int64, now time.Time) Validators {
	if s.Version != version || s.Stuck || s.Racy || now.Sub(s.Whole).Abs() >= safetyCheck {
		return Validators{}
	}
	return s.Validators
}

// nextPoll returns when a feed is polled after a pause, which it lengthens by up to a sixteenth.
func nextPoll(url string, now time.Time, pause time.Duration) time.Time {
	// A power of two, so that feeds whose pauses differ a little have the same slots.
	spacing := time.Duration(1) << bits.Len64(uint64(pause/32))
	return pollSlot(url, now.Add(pause), spacing)
}

// pollSlot returns the first time, from the earliest on, that is one of the feed's slots. These have the given spacing,
// and an offset that spreads the polls of all feeds evenly. The HTTPS feeds of one host have the same offset, so those
// that are due at about the same time come together and share a TLS handshake.
func pollSlot(url string, earliest time.Time, spacing time.Duration) time.Time {
	group := url
	if strings.HasPrefix(url, "https:") {
		group = hostOf(url)
	}
	step := uint64(max(spacing, 1))
	offset := xxh3.HashString(group) % step
	wait := (offset + step - uint64(earliest.UnixNano())%step) % step
	return earliest.Add(time.Duration(wait))
}

// FirstPoll returns when a feed that has just become wanted is first polled, given Config.Poll. Where that is not known
// or is off, it is long past, and the next start that polls finds the feed a time.
func FirstPoll(url string, now time.Time, least time.Duration) time.Time {
	if least == 0 {
		return time.UnixMilli(1)
	}
	return onGrain(pollSlot(url, now.Add(least), least/2), least)
}

// pollGrain is the step of the times at which polls are due, so that neighbours share their commits.
func pollGrain(least time.Duration) time.Duration { return min(max(least/300, gather), time.Second) }

func onGrain(due time.Time, least time.Duration) time.Time {
	grain := pollGrain(least)
	return due.Add(grain - 1).Truncate(grain)
}
