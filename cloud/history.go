package cloud

import (
	"context"
	"time"
)

// RecordKind is what a Record tells of.
type RecordKind string

// The kinds of record.
const (
	RecordPing         RecordKind = "ping"
	RecordRecheck      RecordKind = "look"  // a second look after a ping
	RecordFetch        RecordKind = "fetch" // for a baseline, or for content that is not stored
	RecordPoll         RecordKind = "poll"  // unless it found what the one before did
	RecordFanOut       RecordKind = "fan-out"
	RecordNotification RecordKind = "notification" // failures, and deliveries after the fan-out
	RecordUpstream     RecordKind = "upstream"     // the gateway's subscription at another cloud or hub
)

// Outcome is what came of a check or of notifications.
type Outcome string

// The outcomes.
const (
	Changed      Outcome = "changed"
	Unchanged    Outcome = "unchanged"
	Baseline     Outcome = "baseline"
	NotRead      Outcome = "unreadable"
	Forwarded    Outcome = "forwarded" // a site's page, whose feeds were pinged
	Deferred     Outcome = "deferred"  // stored, to be checked later
	Delivered    Outcome = "delivered"
	NotDelivered Outcome = "failed"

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
	Next               time.Time // the next look or try, or zero
}

// A FeedRecord is a Record with its feed.
type FeedRecord struct {
	FeedID int64
	Record
}

func (r *Record) fail(outcome Outcome, f *Failure) {
	r.Outcome, r.Cause, r.Status, r.Detail = outcome, f.Cause, f.Status, f.Detail
}

// History returns what happened to a feed, newest first.
func (c *Cloud) History(ctx context.Context, url string, limit int) ([]Record, error) {
	f, err := c.knownFeed(ctx, url)
	if err != nil {
		return nil, err
	}
	records, err := c.store.History(ctx, f.ID, limit)
	if err != nil {
		return nil, c.storeFailed(err)
	}
	return records, nil
}

func (c *Cloud) knownFeed(ctx context.Context, raw string) (Feed, error) {
	url, err := c.feedURL(raw)
	if err != nil {
		return Feed{}, Errorf(Invalid, "url %v", err)
	}
	f, err := c.store.Feed(ctx, url)
	switch {
	case err != nil:
		return f, c.storeFailed(err)
	case f.ID == 0:
		return f, Errorf(NotFound, "nobody has pinged that feed or subscribed to it")
	}
	return f, nil
}
