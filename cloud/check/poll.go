package check

import (
	"time"

	"rsscloud/cloud"
)

// A Poll is what a poll brings to a check, and what the check leaves for it.
type Poll struct {
	Readers int
	// The Validators are sent if the feed still has the version ValidFor.
	Validators cloud.Validators
	ValidFor   int64
	// LastFailure is how the poll before this one failed, or nil.
	LastFailure *cloud.Failure

	// The check sets these.
	From, To int64           // the feed's versions before and after it
	Response *cloud.Response // nil if none came; its Body is closed
	TTL      time.Duration   // the interval that the feed asks for
}

// Poll checks a feed for a poll.
func (c *Checker) Poll(url string, p *Poll) Result { return c.start(url, request{poll: p}).wait() }

func (p *Poll) validatorsFor(version int64) cloud.Validators {
	if version != p.ValidFor {
		return cloud.Validators{}
	}
	return p.Validators
}

// notePoll gives the request's poll, if it has one, the result of the check. It reports whether the check is routine: it
// has nothing to save, and would only add a line to the feed's history that is like the last.
func notePoll(draft *Draft, req *request) (routine bool) {
	p, f, record := req.poll, &draft.Feed, &draft.Record
	if p == nil {
		return false
	}
	p.From, p.To = f.Version, record.Version
	p.Response = draft.Download.Response
	if !req.onlyPolls() || draft.ChangesRemarks() || len(draft.Memory.Pages) > 0 {
		return false
	}
	if record.Outcome == cloud.NotRead {
		return p.LastFailure != nil && record.Cause == p.LastFailure.Cause && record.Status == p.LastFailure.Status
	}
	sameLinks := draft.Snapshot == nil || draft.Snapshot.AliasSum == f.AliasSum && draft.Snapshot.AdvertSum == f.AdvertSum
	return record.Outcome == cloud.Unchanged && p.LastFailure == nil && len(draft.PutTasks) == 0 && !draft.DropBody && sameLinks
}
