package delivery

import (
	"cmp"
	"context"
	"errors"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/content"
	"rsscloud/cloud/internal/hostqueue"
	"rsscloud/cloud/internal/work"
)

const (
	// hastenAfter is how soon after a failure a new change may bring the retry forward. WebSub section 7 wants a failing
	// subscriber tried on each update, and one that is back should not wait for an hour's backoff to end.
	hastenAfter = time.Minute
	// After accountTries failures in a row, which take about a month, an XMPP account is taken to be gone. Servers answer
	// for one that was deleted as for one that is offline and has no mailbox (RFC 6121 section 8.5).
	accountTries = 830
)

var (
	errExpired = cloud.Failf(cloud.CauseExpired, "its lease has run out; a renewal within a day gets what it missed")
	// errHandedOver ends a notification that the node with the connection must send. It is counted and recorded there.
	errHandedOver = cloud.Failf(cloud.CauseOffline, "another node has the connection")
	// errClaimLost ends an attempt that has become another node's to make.
	errClaimLost = errors.New("the claim on it has lapsed")
)

// An attempt is one try at one notification. It is a hostqueue.Call.
type attempt struct {
	service *Service
	chunk   *chunk // nil for a retry
	cloud.Owed
	sent  int64 // the version that the subscriber has if this succeeds
	began time.Time
	empty bool // there was nothing to send

	// Under chunk.mu:
	ended   bool
	overdue bool // its chunk has stopped waiting for it, and recorded it as owed
}

func (a *attempt) Host() string { return cloud.Origin(a.Callback) }

func (a *attempt) Make(ctx context.Context) error {
	s := a.service
	a.began = s.runner.Now()
	switch {
	case !a.Expires.After(a.began):
		return errExpired
	case s.senders.CanSend(a.Protocol):
	case s.clustered && s.senders.standsBy(a.Protocol):
		return errHandedOver
	default:
		return cloud.ErrOffline
	}

	n := cloud.Notification{
		Subscription: a.Subscription, Version: a.Needs, Changed: a.Changed,
		Background: a.chunk == nil || a.chunk.class != hostqueue.Small,
	}
	n.Topic = cmp.Or(n.Topic, a.FeedURL)
	if n.Protocol.Fat() {
		pinned := s.contents.Pin(a.FeedID, a.FeedURL, a.Needs)
		defer pinned.Unpin()
		payload, err := pinned.PayloadFor(ctx, n.Subscription, a.Has)
		if err != nil {
			return content.Unavailable(err)
		}
		payload.AddTo(&n)
		a.empty = payload.Empty
	}
	a.sent = n.Version
	if a.empty {
		return nil
	}

	// Without this test, a node that wakes from a stall could send an old version after another node has sent a newer one.
	if !s.store.Holds(a.Claim) {
		return errClaimLost
	}
	err := s.senders[n.Protocol].Send(ctx, n)
	if n.Protocol.Fat() && !s.store.Holds(a.Claim) {
		// The node stalled while it was sending, so that may have happened after all.
		late := a.result(a.Has, s.runner.Now())
		late.Late = a.sent
		s.saver.add(unsaved{result: late})
	}
	return err
}

func (a *attempt) Done(err error) {
	s := a.service
	switch {
	case a.empty:
	case err == nil:
		s.counters.AddDelivery(a.Protocol, s.runner.Now().Sub(a.Changed))
	case !errors.Is(err, errHandedOver):
		s.counters.AddFailure(cloud.AsFailure(err).Cause)
	}
	if a.chunk == nil || !a.chunk.report(a, err) {
		a.saveResult(err, false)
	}
}

func (a *attempt) result(has int64, due time.Time) *cloud.Result {
	return &cloud.Result{FeedID: a.FeedID, Key: a.Key, FeedURL: a.FeedURL, Claim: a.Claim, Has: has, Due: due}
}

// saveResult queues the result of the attempt to be saved. inSummary says that its fan-out's record counts it, so that a
// success needs no line of its own in the feed's history.
func (a *attempt) saveResult(err error, inSummary bool) {
	s := a.service
	now := s.runner.Now()
	if errors.Is(err, errClaimLost) {
		return
	}
	if errors.Is(err, errHandedOver) {
		result := a.result(a.Has, now)
		result.Attempts = a.Attempts
		s.saver.add(unsaved{result: result})
		return
	}

	result := a.result(a.sent, now)
	if a.empty {
		s.saver.add(unsaved{result: result})
		return
	}
	record := cloud.Record{At: now, Kind: cloud.RecordNotification, Outcome: cloud.Delivered, Version: a.Needs, Told: 1}
	if err != nil {
		f := cloud.AsFailure(err)
		result = a.planRetry(f, now)
		record.Told, record.Failed = 0, 1
		record.Fail(cloud.NotDelivered, f)
		if result.Gone.IsZero() && f.Cause != cloud.CauseExpired {
			record.Next = result.Due
		}
	}
	result.Record = new(record)
	if !a.began.IsZero() { // an attempt at a host that is known to be down is not even made
		result.Record.Took = now.Sub(a.began)
	}
	item := unsaved{result: result}
	if err != nil || !inSummary {
		item.record = cloud.FeedRecord{FeedID: a.FeedID, Record: record}
	}
	s.saver.add(item)
}

// planRetry returns the subscription's state after a failure.
func (a *attempt) planRetry(f *cloud.Failure, now time.Time) *cloud.Result {
	result := a.result(a.Has, now)
	if f.Cause == cloud.CauseOffline { // no attempt was made, so the notification stays due
		result.Attempts = a.Attempts
		result.Earliest = now
		return result
	}
	result.Attempts = a.Attempts + 1
	if f.Status == cloud.StatusGone {
		result.Gone = a.Expires
	}
	// A notification that a stop has cut short is due at the next start.
	if f.Cause != cloud.CauseExpired && !a.service.runner.Cancelled() {
		asked := min(f.RetryAfter, cloud.MaxRetryAfter)
		pause := work.Backoff(result.Attempts)
		result.Due = now.Add(max(asked, pause))
		result.Earliest = now.Add(max(asked, min(pause, hastenAfter)))
	}
	// An account's lease never ends by itself, so its failures must end it.
	if a.Protocol == cloud.XMPP && (f.Cause == cloud.CauseRejected || f.Cause == cloud.CauseTimeout) {
		result.Earliest = result.Due // otherwise a busy feed would use up the tries in one night
		if result.Attempts >= accountTries {
			result.Gone = a.Expires
		}
	}
	return result
}
