package poll

import (
	"cmp"
	"math/bits"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/check"
)

const (
	// A feed is polled after a twelfth of the time for which it has been quiet, up to longestInterval.
	quietShare      = 12
	longestInterval = 6 * time.Hour
	// safetyCheck is how long a feed's pings, or its validators, are taken on trust.
	safetyCheck = 24 * time.Hour
	// goneInterval is the wait after a 410. That status is meant to be final, but is also sent by mistake.
	goneInterval = cloud.MaxPoll
)

// A state is the data of a TaskPoll.
type state struct {
	// The last poll.
	At       time.Time     `json:"at,omitzero"`
	Outcome  cloud.Outcome `json:"outcome,omitempty"`
	Status   int           `json:"status,omitempty"`
	Cause    cloud.Cause   `json:"cause,omitempty"`
	Detail   string        `json:"detail,omitempty"`
	Failures int           `json:"failures,omitempty"` // in a row

	// When a poll last got a whole copy, the feed's version after that poll, and the copy's validators.
	Whole   time.Time `json:"whole,omitzero"`
	Version int64     `json:"version,omitempty"`
	cloud.Validators
	Stuck bool `json:"stuck,omitempty"` // the feed has changed while its validators did not

	// The pauses that were asked for: in the feed itself, by its caching headers, and with a failure.
	TTL        time.Duration `json:"ttl,omitempty"`
	Fresh      time.Duration `json:"fresh,omitempty"`
	RetryAfter time.Duration `json:"retryAfter,omitempty"`

	Booked bool `json:"booked,omitempty"` // it is due in a turn that was booked because its host was busy
}

// record returns the last poll as a line of history, which is empty if there was none.
func (s *state) record() cloud.Record {
	if s.At.IsZero() {
		return cloud.Record{}
	}
	return cloud.Record{At: s.At, Kind: cloud.RecordPoll, Outcome: s.Outcome, Cause: s.Cause, Status: s.Status, Detail: s.Detail}
}

// interval returns the time from one poll of a feed to the next.
func (s *state) interval(w cloud.Watched, shortest time.Duration, now time.Time) time.Duration {
	if s.Status == cloud.StatusGone && s.At.After(firstSeen(w)) {
		return goneInterval
	}
	if s.Failures == 0 && watcherOf(w, now) != ByPolling {
		return max(shortest, safetyCheck)
	}
	interval := max(s.TTL, s.Fresh)
	if quietSince := cmp.Or(w.Active, firstSeen(w)); !quietSince.IsZero() {
		interval = max(interval, now.Sub(quietSince)/quietShare)
	}
	if s.Failures > 0 {
		interval = max(interval, min(shortest, longestInterval)<<min(s.Failures, 15))
	}
	return max(shortest, min(interval, longestInterval), s.RetryAfter)
}

// skipUntil returns the time before which a feed whose changes are announced needs no poll. For other feeds it is zero.
func (s *state) skipUntil(w cloud.Watched, shortest time.Duration, now time.Time) time.Time {
	verified := later(s.At, firstSeen(w))
	switch {
	case s.Failures > 0 || w.Unread || watcherOf(w, now) == ByPolling || verified.After(now):
		return time.Time{}
	case awaitsPing(w, now):
		return w.Changed.Add(max(shortest, AnnounceGrace))
	}
	until := verified.Add(max(shortest, safetyCheck))
	if w.HubUntil.After(now) && w.HubUntil.Before(until) {
		return w.HubUntil // to see whether the lease was renewed
	}
	return until
}

// newPoll returns what the next poll brings to its check. Once a day it has no validators, which finds the origins whose
// validators never change.
func (s *state) newPoll(readers int, now time.Time) *check.Poll {
	p := &check.Poll{Readers: readers, ValidFor: s.Version}
	if !s.Stuck && !s.Racy && now.Sub(s.Whole).Abs() < safetyCheck {
		p.Validators = s.Validators
	}
	if s.Failures > 0 {
		p.LastFailure = &cloud.Failure{Cause: s.Cause, Status: s.Status}
	}
	return p
}

// noteResult brings the state up to date after a check.
func (s *state) noteResult(p *check.Poll, result check.Result, now time.Time) {
	s.At = now.Truncate(time.Millisecond).UTC()
	s.Outcome = result.Outcome
	if result.Err != nil {
		f := cloud.AsFailure(result.Err)
		s.Status, s.Cause, s.Detail = f.Status, f.Cause, f.Detail
		s.RetryAfter = min(f.RetryAfter, cloud.MaxRetryAfter)
		s.Failures++
		return
	}
	s.Status, s.Cause, s.Detail = cloud.StatusOK, "", ""
	s.RetryAfter, s.Failures = 0, 0
	res := p.Response
	if res == nil { // it was a baseline
		return
	}
	s.Status = res.Status
	s.Fresh = max(0, res.MaxAge-res.Age)
	if res.Status != cloud.StatusNotModified {
		s.noteWholeCopy(p, result.Outcome == cloud.Changed)
	}
}

func (s *state) noteWholeCopy(p *check.Poll, changed bool) {
	before, now := s.Validators, p.Response.Validators
	same := cmp.Or(now.ETag, now.LastModified) != "" && now.ETag == before.ETag && (now.ETag != "" || now.LastModified == before.LastModified)
	if changed {
		s.Stuck = same && (s.Stuck || !before.Racy && s.Version == p.From)
	}
	// An ETag that has lasted since the poll before was not made from the present second, whatever Last-Modified says.
	if same && now.ETag != "" && !changed {
		now.Racy = false
	}
	s.Validators = now
	s.Whole, s.Version = s.At, p.To
	s.TTL = p.TTL
}

// nextPoll returns when a feed is polled after a pause, which it lengthens by up to a sixteenth.
func nextPoll(url string, now time.Time, pause time.Duration) time.Time {
	// The spacing is a power of two, so that feeds whose pauses differ a little have the same slots.
	spacing := time.Duration(1) << bits.Len64(uint64(pause/32))
	return cloud.PollSlot(url, now.Add(pause), spacing)
}
