package check

import (
	"cmp"
	"net/netip"
	"time"

	"rsscloud/cloud"
	"rsscloud/discovery/feed"
)

// A request is all the reasons for one check. Its exported fields are the data of a TaskRecheck.
type request struct {
	Pinged   time.Time  `json:"pinged,omitzero"`    // when the last ping came; zero if none did
	From     netip.Addr `json:"from,omitzero"`      // where it came from
	Upstream bool       `json:"upstream,omitempty"` // a ping came through the feed's uplink
	// Rechecks counts the checks since that ping which did not find its change.
	Rechecks int `json:"look,omitempty"`
	// Expires is when the first copy that those checks saw leaves its cache.
	Expires time.Time `json:"expires,omitzero"`
	// Force makes the check count as a change. It is set if the ping came while the baseline was being taken, because
	// the baseline may or may not hold the ping's change.
	Force  bool          `json:"force,omitempty"`
	Weblog *cloud.Weblog `json:"weblog,omitempty"`
	Search bool          `json:"search,omitempty"` // if the URL is a page, ping the feeds that it links to

	baseline       bool      // a new subscriber needs a version to compare with
	baselineStored bool      // and a TaskBaseline waits for the result
	entries        bool      // a new entry reader needs the feed's entries remembered
	needsBody      bool      // someone needs the body, and it is not stored
	unpinged       bool      // the feed may have changed without a ping
	poll           *Poll     // the feed's poll is due
	provided       *Provided // replaces the fetch; such a request is never merged with another
}

func (r *request) pinged() bool { return !r.Pinged.IsZero() }

// pushed returns the document that a fat ping brought, or nil if the request is not one.
func (r *request) pushed() *feed.Document {
	if r.provided == nil {
		return nil
	}
	return r.provided.Pushed
}

// onlyPolls reports whether nothing but a poll waits for the check. Only then may the fetch be conditional, or the check
// go unrecorded.
func (r *request) onlyPolls() bool {
	return r.poll != nil && !r.pinged() && !r.baseline && !r.needsBody && !r.unpinged
}

func (r *request) merge(other request) {
	if other.Pinged.After(r.Pinged) {
		r.Pinged, r.Rechecks, r.Expires = other.Pinged, other.Rechecks, other.Expires
	}
	r.Weblog = cmp.Or(other.Weblog, r.Weblog)
	r.From = cmp.Or(other.From, r.From)
	r.Upstream = r.Upstream || other.Upstream
	r.Force = r.Force || other.Force
	r.Search = r.Search || other.Search
	r.baseline = r.baseline || other.baseline
	r.entries = r.entries || other.entries
	r.needsBody = r.needsBody || other.needsBody
	r.unpinged = r.unpinged || other.unpinged
	r.poll = cmp.Or(r.poll, other.poll)
}

func (r *request) recordKind() cloud.RecordKind {
	switch {
	case r.provided != nil:
		return r.provided.Kind
	case r.onlyPolls():
		return cloud.RecordPoll
	case !r.pinged():
		return cloud.RecordFetch
	case r.Rechecks > 0:
		return cloud.RecordRecheck
	}
	return cloud.RecordPing
}
