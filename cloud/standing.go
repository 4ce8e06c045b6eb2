package cloud

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/maypok86/otter/v2"
)

const (
	// KeptAttempts is how many records are kept for each subscription.
	KeptAttempts = 10
	// fanOutSearch is how many of its feed's records are searched for the fan-outs that reached a subscriber.
	fanOutSearch = 1000
	keptRefusals = 4 << 20 // bytes
)

// A SubscriptionState is a stored subscription, without its secret.
type SubscriptionState struct {
	Protocol      Protocol
	Signed        bool
	Expires       time.Time
	Has           int64 // as in Subscriber
	Owed, Sending bool
	Due           time.Time
}

// A SubscriptionReport is what one who knows both a subscription's feed and its callback may learn of it.
type SubscriptionReport struct {
	Feed              Feed
	SubscriptionState *SubscriptionState // nil if there is no such subscription
	Pending           *PendingTest       // a hub request that awaits consent
	Refusal           *RefusedTest       // of the last request, if that failed
	// Attempts are newest first. One of the kind RecordFanOut is a success at the first try, for which nothing was
	// written: its time and duration are those of the whole fan-out.
	Attempts []Record
}

// A PendingTest is a consent test that the hub has yet to make, or to repeat.
type PendingTest struct {
	Mode     Mode
	Failures int
	Due      time.Time
}

// A RefusedTest is why a request to subscribe came to nothing.
type RefusedTest struct {
	At  time.Time
	Why string
}

// ReportSubscription returns all that is known of a subscription, which may be nothing.
func (c *Cloud) ReportSubscription(ctx context.Context, topic, callback string) (r SubscriptionReport, err error) {
	url, err := c.feedURL(topic)
	if err != nil {
		return r, Errorf(Invalid, "url %v", err)
	}
	if _, err := ParseURL(callback); err != nil {
		return r, Errorf(Invalid, "callback %v", err)
	}
	if r.Feed, err = c.store.Feed(ctx, url); err == nil {
		err = c.fillReport(ctx, &r, topic, callback)
	}
	if err != nil {
		return r, c.storeFailed(err)
	}
	return r, nil
}

func (c *Cloud) fillReport(ctx context.Context, r *SubscriptionReport, topic, callback string) (err error) {
	for _, key := range possibleKeys(topic, callback) {
		standing, err := c.store.SubscriptionState(ctx, r.Feed.ID, key)
		if err != nil {
			return err
		}
		attempts, err := c.store.Attempts(ctx, key)
		if err != nil {
			return err
		}
		if standing != nil && (r.SubscriptionState == nil || standing.Expires.After(r.SubscriptionState.Expires)) || r.SubscriptionState == nil && attempts != nil {
			r.SubscriptionState, r.Attempts = standing, attempts
		}
	}
	if r.SubscriptionState != nil && !r.SubscriptionState.Owed {
		if err := c.inferSuccesses(ctx, r); err != nil {
			return err
		}
	}
	asHub := Subscription{Topic: topic, Callback: callback, Protocol: WebSub}
	if refusal, ok := c.refusals.GetIfPresent(asHub.Key()); ok && c.Now().Sub(refusal.At) < c.cfg.Retention {
		r.Refusal = &refusal
	}
	first := requestPrefix(asHub)
	t, err := c.store.LastTask(ctx, TaskVerify, first, first+"-g") // the rest of a key is hexadecimal
	if t == nil {
		return err
	}
	// PuSH 0.3 always has a re-verification waiting, which is news only once it fails.
	if h, ok := decode[hubRequest](c, *t); ok && (!h.Recheck || h.Failures > 0) {
		r.Pending = &PendingTest{Mode: h.Mode, Failures: h.Failures, Due: t.Due}
	}
	return nil
}

// possibleKeys allows for what the asker can't be expected to know: an rssCloud callback is stored with its port even
// if that is the default, and a hub's in its canonical form.
func possibleKeys(topic, callback string) (keys []int64) {
	url, _ := ParseURL(topic) // both are valid
	canonical, _ := ParseURL(callback)
	scheme, _, _ := strings.Cut(canonical, "://")
	host := hostOf(canonical)
	if host == hostName(canonical) {
		host += map[string]string{"http": ":80", "https": ":443"}[scheme]
	}
	_, rest := splitURL(callback)
	for _, callback := range [...]string{callback, canonical, scheme + "://" + host + "/" + strings.TrimPrefix(rest, "/")} {
		keys = append(keys, Subscription{Topic: topic, Callback: callback}.Key(), Subscription{Topic: url, Callback: callback}.Key())
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// inferSuccesses adds the fan-outs past the version that is stored for a subscriber who is owed nothing. Any other
// result than a prompt success would have been written to its row.
func (c *Cloud) inferSuccesses(ctx context.Context, r *SubscriptionReport) error {
	records, err := c.store.History(ctx, r.Feed.ID, fanOutSearch)
	for _, f := range records {
		if f.Kind == RecordFanOut && f.Version > r.SubscriptionState.Has {
			r.Attempts = append(r.Attempts, Record{At: f.At, Kind: f.Kind, Outcome: Delivered, Version: f.Version, Took: f.Took})
		}
	}
	slices.SortStableFunc(r.Attempts, func(a, b Record) int { return cmp.Or(cmp.Compare(b.Version, a.Version), b.At.Compare(a.At)) })
	r.Attempts = r.Attempts[:min(len(r.Attempts), KeptAttempts)]
	return err
}

// Refusals are kept in memory alone, so that a call without consent still writes nothing.
func newRefusals() *otter.Cache[int64, RefusedTest] {
	return otter.Must(&otter.Options[int64, RefusedTest]{
		MaximumWeight: keptRefusals,
		Weigher:       func(_ int64, r RefusedTest) uint32 { return uint32(128 + len(r.Why)) },
	})
}

// noteRequest remembers how the last request for a subscription ended.
func (c *Cloud) noteRequest(topic, callback string, refusal error) {
	if refusal == nil && c.refusals.EstimatedSize() == 0 {
		return
	}
	key := Subscription{Topic: topic, Callback: callback, Protocol: WebSub}.Key() // the hub's ignores spellings
	if refusal == nil {
		c.refusals.Invalidate(key)
		return
	}
	why := AsError(refusal)
	switch why.Code {
	case Unreadable:
		why = Errorf(Unreadable, "the feed could not be read: %s", why.Message)
	case Limited:
		why = Errorf(Limited, "it was past one of the cloud's limits") // the message may name the caller's address
	}
	c.refusals.Set(key, RefusedTest{At: c.Now(), Why: why.Message})
}
