package cloud

import (
	"cmp"
	"time"
)

// NotModified is how a poll is counted that the origin answered with 304. Its Outcome is Unchanged.
const NotModified Outcome = "not-modified"

// A pollCheck is a poll's part in a check: what it brings, and what the check leaves for it.
type pollCheck struct {
	last    pollState
	readers int

	from, to int64     // the feed's versions
	response *Response // nil if none came
	ttl      time.Duration
}

// onlyPolls reports whether nothing but a poll waits for the check. Only then may it be conditional, or go unrecorded.
func (r *request) onlyPolls() bool {
	return r.poll != nil && !r.pinged() && !r.baseline && !r.fill && !r.recheck
}

// fetchPolled is fetch for a poll, which has waited for its turn among the polls before it came here.
func (c *Cloud) fetchPolled(f Feed, p *pollCheck) (d download, err error) {
	err = c.origins.turn(c.life, hostOf(f.URL), errand{followed: true, poll: true}, func(bool) error {
		asked := c.Now()
		res, err := c.cfg.Fetcher.Poll(c.life, f.URL, p.last.conditions(f.Version, asked), p.readers)
		if d.Response = res; err == nil && res.Status != StatusNotModified {
			d, err = c.takeBody(res, asked, c.cfg.MaxFeed, false)
		}
		return err
	})
	return d, err
}

// notePoll gives a poll the result of its check, and reports whether that is routine: it leaves nothing to save, and
// would add to the feed's history only a line like the last.
func notePoll(check *Check, req request, d download) (routine bool) {
	p, f, r := req.poll, check.Feed, check.Record
	if p == nil {
		return false
	}
	p.from, p.to, p.response = f.Version, r.Version, d.Response
	if !req.onlyPolls() {
		return false
	}
	if r.Outcome == NotRead {
		return p.last.Failures > 0 && r.Cause == p.last.Cause && r.Status == p.last.Status
	}
	return r.Outcome == Unchanged && p.last.Failures == 0 && len(check.Put) == 0 && !check.DropBody &&
		(check.Snapshot == nil || check.Snapshot.AliasSum == f.AliasSum && check.Snapshot.AdvertSum == f.AdvertSum)
}

func (p *pollCheck) counted(outcome Outcome) Outcome {
	if p.response != nil && p.response.Status == StatusNotModified {
		return NotModified
	}
	return outcome
}

// next returns the state that follows the check.
func (p *pollCheck) next(outcome Outcome, err error, now time.Time) pollState {
	s, res := p.last, p.response
	s.At, s.Outcome, s.Status = now.Truncate(time.Millisecond).UTC(), outcome, statusOK
	if err != nil {
		f := AsFailure(err)
		s.Status, s.Cause, s.Detail, s.RetryAfter = f.Status, f.Cause, f.Detail, min(f.RetryAfter, maxCacheWait)
		s.Failures++
		return s
	}
	s.Cause, s.Detail, s.RetryAfter, s.Failures = "", "", 0, 0
	if res == nil { // a baseline
		return s
	}
	if s.Status, s.Fresh = res.Status, max(0, res.MaxAge-res.Age); res.Status == StatusNotModified {
		return s
	}
	was, is := s.Validators, res.Validators
	same := cmp.Or(is.ETag, is.LastModified) != "" && is.ETag == was.ETag && (is.ETag != "" || is.LastModified == was.LastModified)
	if outcome == Changed {
		s.Stuck = same && (s.Stuck || !was.Racy && s.Version == p.from)
	}
	// An ETag that has lasted since the poll before is not made from the present second, whatever Last-Modified says.
	is.Racy = is.Racy && (!same || is.ETag == "" || outcome == Changed)
	s.Whole, s.Version, s.Validators, s.TTL = s.At, p.to, is, p.ttl
	return s
}
