package console

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"rsscloud/cloud"
	"rsscloud/cloud/subscribe"
)

// fanOutSearch is how many of a feed's records are searched for the fan-outs that reached a subscriber.
const fanOutSearch = 1000

// A SubscriptionReport is what someone who knows both a subscription's feed and its callback may learn about it.
type SubscriptionReport struct {
	Feed    cloud.Feed
	State   *cloud.SubscriptionState // nil if there is no such subscription
	Pending *subscribe.PendingTest   // a hub request that waits for consent
	Refusal *subscribe.Refusal       // of the last request, if that failed
	// Attempts are newest first. One of the kind RecordFanOut is a success at the first try, for which nothing was written.
	// Its time and duration are those of the whole fan-out.
	Attempts []cloud.Record
}

// Subscription returns all that is known about a subscription, which may be nothing.
func (rs *Reports) Subscription(ctx context.Context, topic, callback string) (r SubscriptionReport, err error) {
	url, err := rs.rules.FeedURL(topic)
	if err != nil {
		return r, cloud.Errorf(cloud.Invalid, "url %v", err)
	}
	if _, err := cloud.ParseURL(callback); err != nil {
		return r, cloud.Errorf(cloud.Invalid, "callback %v", err)
	}
	r.Feed, err = rs.store.Feed(ctx, url)
	if err != nil {
		return r, rs.runner.StoreError(err)
	}
	if err := rs.findState(ctx, &r, topic, callback); err != nil {
		return r, rs.runner.StoreError(err)
	}
	if r.State != nil && !r.State.Owed {
		if err := rs.inferSuccesses(ctx, &r); err != nil {
			return r, rs.runner.StoreError(err)
		}
	}
	if refusal, ok := rs.refusals.LastRefusal(topic, callback); ok && rs.runner.Now().Sub(refusal.At) < rs.retention {
		r.Refusal = &refusal
	}
	r.Pending, err = rs.pending.PendingTest(ctx, topic, callback)
	return r, rs.runner.StoreError(err)
}

// findState picks, among the spellings, the subscription whose lease ends last, or else one that has ended and left attempts.
func (rs *Reports) findState(ctx context.Context, r *SubscriptionReport, topic, callback string) error {
	for _, key := range possibleKeys(topic, callback) {
		state, err := rs.store.SubscriptionState(ctx, r.Feed.ID, key)
		if err != nil {
			return err
		}
		attempts, err := rs.store.Attempts(ctx, key)
		if err != nil {
			return err
		}
		lastsLonger := state != nil && (r.State == nil || state.Expires.After(r.State.Expires))
		if lastsLonger || r.State == nil && attempts != nil {
			r.State, r.Attempts = state, attempts
		}
	}
	return nil
}

// possibleKeys allows for what the asker can't be expected to know. An rssCloud callback is stored with its port even if
// that is the default, and a hub's callback is stored in its canonical form. Both URLs must be valid.
func possibleKeys(topic, callback string) (keys []int64) {
	canonicalTopic, _ := cloud.ParseURL(topic)
	canonical, _ := cloud.ParseURL(callback)
	scheme, _, _ := strings.Cut(canonical, "://")
	host := cloud.HostOf(canonical)
	switch {
	case host != cloud.HostName(canonical): // it has a port already
	case scheme == "https":
		host += ":443"
	default:
		host += ":80"
	}
	_, rest := cloud.SplitURL(callback)
	withPort := scheme + "://" + host + "/" + strings.TrimPrefix(rest, "/")
	for _, callback := range [...]string{callback, canonical, withPort} {
		for _, topic := range [...]string{topic, canonicalTopic} {
			keys = append(keys, cloud.Subscription{Topic: topic, Callback: callback}.Key())
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// inferSuccesses adds the fan-outs past the version that is stored for a subscriber who is owed nothing. Any other result
// than a success at the first try would have been written to its row.
func (rs *Reports) inferSuccesses(ctx context.Context, r *SubscriptionReport) error {
	records, err := rs.store.History(ctx, r.Feed.ID, fanOutSearch)
	if err != nil {
		return err
	}
	for _, f := range records {
		if f.Kind == cloud.RecordFanOut && f.Version > r.State.Has {
			r.Attempts = append(r.Attempts, cloud.Record{At: f.At, Kind: f.Kind, Outcome: cloud.Delivered, Version: f.Version, Took: f.Took})
		}
	}
	slices.SortStableFunc(r.Attempts, func(a, b cloud.Record) int { return cmp.Or(cmp.Compare(b.Version, a.Version), b.At.Compare(a.At)) })
	r.Attempts = r.Attempts[:min(len(r.Attempts), cloud.KeptAttempts)]
	return nil
}
