package cloud

import "time"

// RecordKind is what a Record is about. The texts are stored, and shown in the console's JSON.
type RecordKind string

// The kinds of record.
const (
	RecordPing         RecordKind = "ping"
	RecordRecheck      RecordKind = "look"  // a recheck after a ping
	RecordFetch        RecordKind = "fetch" // for a baseline, or for content that is not stored
	RecordPoll         RecordKind = "poll"  // left out if it found the same as the poll before
	RecordUpload       RecordKind = "upload"
	RecordFatPing      RecordKind = "fat-ping"
	RecordMatch        RecordKind = "match" // a change to a track query's feed
	RecordFanOut       RecordKind = "fan-out"
	RecordNotification RecordKind = "notification" // a failure, or a delivery after the fan-out
	RecordUpstream     RecordKind = "upstream"     // the gateway's subscription at another cloud or hub
	RecordRelay        RecordKind = "relay"        // a weblog ping that was passed on to another ping server, or was not
)

// Outcome is what came of a check, of notifications, or of a call to another server.
type Outcome string

// The outcomes of a ping or a poll.
const (
	Changed     Outcome = "changed"
	Unchanged   Outcome = "unchanged"
	Baseline    Outcome = "baseline"
	NotRead     Outcome = "unreadable"
	Forwarded   Outcome = "forwarded"    // the URL was a site's page, and its feeds were pinged
	Deferred    Outcome = "deferred"     // the ping was stored, to be checked later
	Refused     Outcome = "refused"      // the ping was neither checked nor stored; it is only counted
	NotModified Outcome = "not-modified" // how a poll that got a 304 is counted; its record says Unchanged
)

// The outcomes of notifications and relays.
const (
	Delivered    Outcome = "delivered"
	NotDelivered Outcome = "failed"
	Withheld     Outcome = "withheld"  // the cloud chose not to relay it
	Abandoned    Outcome = "abandoned" // the relay failed for the last time
)

// The outcomes of a call to an upstream.
const (
	Subscribed    Outcome = "subscribed" // or renewed
	NotSubscribed Outcome = "not-subscribed"
	Unsubscribed  Outcome = "unsubscribed"
)

// A Record is one line of a feed's history. It holds no secret, and does not say who the subscribers are.
type Record struct {
	At      time.Time
	Kind    RecordKind
	Outcome Outcome
	Version int64
	// Counts of notifications. Open ones were unanswered when their fan-out ended, and get records of their own.
	Told, Failed, Open int
	Took               time.Duration
	Cause              Cause
	Status             int
	Detail             string
	Next               time.Time // of the next recheck or retry, or zero
}

// Fail gives the record an outcome, and the details of a failure.
func (r *Record) Fail(outcome Outcome, f *Failure) {
	r.Outcome = outcome
	r.Cause, r.Status, r.Detail = f.Cause, f.Status, f.Detail
}

// A FeedRecord is a Record with its feed.
type FeedRecord struct {
	FeedID int64
	Record
}
