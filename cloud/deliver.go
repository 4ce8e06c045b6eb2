package cloud

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"
)

// hastenAfter is how soon after a failure a new change may bring the retry forward. WebSub section 7 wants a failing
// subscriber tried on each update, and one that is back should not wait out an hour's backoff.
const hastenAfter = time.Minute

var errExpired = Failf(CauseExpired, "its lease has run out; a renewal within a day gets what it missed")

// A delivery is one attempt at one notification.
type delivery struct {
	cloud *Cloud
	chunk *chunk // nil for a retry
	Owed
	sent  int64 // the version that the subscriber has if this succeeds
	began time.Time
	ended bool // under chunk.mu, as is Owed.Owed
}

func (d *delivery) host() string { return Origin(d.Callback) }

func (d *delivery) make(ctx context.Context) error {
	c := d.cloud
	n := Notification{Subscription: d.Subscription, Background: d.chunk == nil || d.chunk.class != classSmall}
	n.Topic = cmp.Or(n.Topic, d.FeedURL)
	if d.began = c.Now(); !d.Expires.After(d.began) {
		return errExpired
	}
	if !c.CanSend(n.Protocol) {
		return c.whyOffline(n.Protocol)
	}
	if d.sent = d.Needs; n.Protocol.Fat() {
		ct := c.pin(d.FeedID, d.FeedURL, d.Needs)
		defer c.unpin(ct)
		body, err := c.bodyFor(ctx, ct, d.FeedURL, n.Subscription, d.Has)
		if err != nil {
			return noContent(err)
		}
		n.Body, n.Spilled, n.ContentType, n.Feed, d.sent = body.Bytes, body.shelved, body.ContentType, body.feed, body.Version
	}
	// Or a node that wakes from a stall could send an old version after another node has sent a newer.
	if !c.store.Holds(d.Claim) {
		return errClaimLost
	}
	if strings.HasPrefix(n.Callback, inboxCallback) {
		return c.receive(ctx, n, d.sent, d.Changed)
	}
	err := c.cfg.Senders[n.Protocol].Send(ctx, n)
	if n.Protocol.Fat() && !c.store.Holds(d.Claim) {
		// It stalled while sending, so that may have happened after all.
		late := d.result(d.Has, c.Now())
		late.Late = d.sent
		c.settler.add(settling{result: late})
	}
	return err
}

func noContent(err error) *Failure {
	return Failf(CauseInternal, "the cloud could not get the feed's content: %s", AsError(err).Message)
}

func (d *delivery) done(err error) {
	if n := &d.cloud.counters; err == nil {
		n.countDelivery(d.Protocol, d.cloud.cfg.Now().Sub(d.Changed))
	} else if !errors.Is(err, errHandedOver) {
		count(causes[:], n.failures[:], AsFailure(err).Cause)
	}
	if d.chunk == nil || !d.chunk.report(d, err) {
		d.settle(err, false)
	}
}

func (d *delivery) result(has int64, due time.Time) *Result {
	return &Result{FeedID: d.FeedID, Key: d.Key, FeedURL: d.FeedURL, Claim: d.Claim, Has: has, Due: due}
}

// settle saves the result of the attempt. A success that is in its fan-out's summary needs no record of its own.
func (d *delivery) settle(err error, summarised bool) {
	if errors.Is(err, errClaimLost) {
		return
	}
	now := d.cloud.Now()
	if errors.Is(err, errHandedOver) {
		result := d.result(d.Has, now)
		result.Attempts = d.Attempts
		d.cloud.settler.add(settling{result: result})
		return
	}
	result := d.result(d.sent, now)
	record := Record{At: now, Kind: RecordNotification, Outcome: Delivered, Version: d.Needs, Told: 1}
	if err != nil {
		f := AsFailure(err)
		if result.Has, result.Attempts = d.Has, d.Attempts+1; f.Status == statusGone {
			result.Gone = d.Expires
		}
		// A notification cut short by a stop is due at the next start.
		if f.Cause != CauseExpired && d.cloud.life.Err() == nil {
			asked, pause := min(f.RetryAfter, maxCacheWait), backoff(result.Attempts)
			result.Due, result.Earliest = now.Add(max(asked, pause)), now.Add(max(asked, min(pause, hastenAfter)))
		}
		if d.limitAccountTries(result, f); f.Cause == CauseOffline {
			result.Attempts, result.Due, result.Earliest = d.Attempts, now, now
		}
		record.Told, record.Failed = 0, 1
		record.fail(NotDelivered, f)
		if result.Gone.IsZero() && f.Cause != CauseExpired {
			record.Next = result.Due
		}
	}
	attempt := record
	if !d.began.IsZero() { // one to a host that is known to be down is not even made
		attempt.Took = now.Sub(d.began)
	}
	if result.Record = &attempt; err == nil && summarised {
		record = Record{}
	}
	d.cloud.settler.add(settling{result: result, record: FeedRecord{d.FeedID, record}})
}

// claimOwed starts the retries that are due, as fast as the dispatcher takes them.
func (c *Cloud) claimOwed(ctx context.Context) (time.Time, error) {
	c.dispatcher.awaitDrained(ctx, classRetry)
	if ctx.Err() != nil {
		return time.Time{}, nil
	}
	owed, next, err := c.store.ClaimOwed(ctx, c.Now(), chunkSize, c.offline()...)
	calls := make([]call, len(owed))
	for i, o := range owed {
		calls[i] = &delivery{cloud: c, Owed: o}
	}
	c.dispatcher.submit(classRetry, calls...)
	return next, err
}
