// Package console answers the questions of the public console: what happened to a feed or a subscription, and what the cloud
// holds in all. None of its reads has an index that a ping or a registration would pay for.
package console

import (
	"context"
	"slices"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/admit"
	"rsscloud/cloud/internal/work"
	"rsscloud/cloud/poll"
	"rsscloud/cloud/subscribe"
)

// Store is what Reports need of the store.
type Store interface {
	Feed(ctx context.Context, url string) (cloud.Feed, error)
	Aliases(ctx context.Context, a cloud.Alias, except string, limit int) ([]string, error)
	FeedReport(ctx context.Context, feedID int64, now time.Time) (cloud.FeedReport, error)
	// History returns a feed's newest records, newest first.
	History(ctx context.Context, feedID int64, limit int) ([]cloud.Record, error)
	// Activity returns the newest records of all feeds after a cursor, newest first, and the cursor that follows them. It
	// looks back over a bounded part of the history, and leaves out the feeds whose Listing can't be public.
	Activity(ctx context.Context, after int64, listAll bool, limit int) (records []cloud.Activity, cursor int64, err error)
	// SubscriptionState returns a subscription, or nil.
	SubscriptionState(ctx context.Context, feedID, key int64) (*cloud.SubscriptionState, error)
	// Attempts returns the records of a subscription's attempts, newest first. They outlive the subscription.
	Attempts(ctx context.Context, key int64) ([]cloud.Record, error)
}

// Watches says how a feed is watched.
type Watches interface {
	Watch(ctx context.Context, url string) (poll.Watch, error)
}

// Refusals remembers why requests to subscribe were refused.
type Refusals interface {
	LastRefusal(topic, callback string) (subscribe.Refusal, bool)
}

// PendingTests knows the hub's requests that wait for consent.
type PendingTests interface {
	PendingTest(ctx context.Context, topic, callback string) (*subscribe.PendingTest, error)
}

// Config is what Reports need.
type Config struct {
	Runner    *work.Runner
	Store     Store
	Rules     *admit.Rules
	Watches   Watches
	Refusals  Refusals
	Pending   PendingTests
	Retention time.Duration
	ListAll   bool
}

// Reports describes feeds and subscriptions.
type Reports struct {
	runner    *work.Runner
	store     Store
	rules     *admit.Rules
	watches   Watches
	refusals  Refusals
	pending   PendingTests
	retention time.Duration
	listAll   bool
}

// NewReports returns Reports.
func NewReports(cfg Config) *Reports {
	return &Reports{
		runner: cfg.Runner, store: cfg.Store, rules: cfg.Rules, watches: cfg.Watches, refusals: cfg.Refusals, pending: cfg.Pending,
		retention: cfg.Retention, listAll: cfg.ListAll,
	}
}

// A FeedReport is what anyone who knows a feed's URL may learn about it.
type FeedReport struct {
	cloud.Feed
	cloud.FeedReport
	Public  bool
	Aliases []string // the public feeds that a ping for this one also reaches
	History []cloud.Record
	Watch   poll.Watch
}

// Feed returns the state of a feed, with up to limit of its newest records.
func (rs *Reports) Feed(ctx context.Context, url string, limit int) (r FeedReport, err error) {
	r.Feed, err = rs.rules.KnownFeed(ctx, url)
	if err != nil {
		return r, err
	}
	r.Public = r.Listing.IsPublic(r.URL, rs.listAll)
	r.FeedReport, err = rs.store.FeedReport(ctx, r.ID, rs.runner.Now())
	if err != nil {
		return r, rs.runner.StoreError(err)
	}
	r.History, err = rs.store.History(ctx, r.ID, limit)
	if err != nil {
		return r, rs.runner.StoreError(err)
	}
	r.Aliases, err = rs.publicAliases(ctx, r.URL)
	if err != nil {
		return r, rs.runner.StoreError(err)
	}
	r.Watch, err = rs.watches.Watch(ctx, r.URL)
	return r, err
}

// publicAliases leaves out the others without a trace, because a private feed often names the public one as its self link.
func (rs *Reports) publicAliases(ctx context.Context, url string) (public []string, err error) {
	aliases, err := rs.store.Aliases(ctx, cloud.FeedAlias(url), url, cloud.MaxAliases)
	if err != nil {
		return nil, err
	}
	for _, alias := range aliases {
		f, err := rs.store.Feed(ctx, alias)
		if err != nil {
			return nil, err
		}
		if f.Listing.IsPublic(f.URL, rs.listAll) && rs.rules.Serves(f.URL) {
			public = append(public, f.URL)
		}
	}
	return public, nil
}

// History returns what has happened to a feed, newest first.
func (rs *Reports) History(ctx context.Context, url string, limit int) ([]cloud.Record, error) {
	f, err := rs.rules.KnownFeed(ctx, url)
	if err != nil {
		return nil, err
	}
	records, err := rs.store.History(ctx, f.ID, limit)
	return records, rs.runner.StoreError(err)
}

// Activity returns up to limit of the newest records of public feeds after a cursor, newest first, and the next cursor.
func (rs *Reports) Activity(ctx context.Context, after int64, limit int) ([]cloud.Activity, int64, error) {
	records, cursor, err := rs.store.Activity(ctx, after, rs.listAll, limit)
	if err != nil {
		return nil, after, rs.runner.StoreError(err)
	}
	return slices.DeleteFunc(records, func(a cloud.Activity) bool { return !a.Listing.IsPublic(a.URL, rs.listAll) }), cursor, nil
}

// Admit returns the canonical URL of a feed, or the refusal that a ping for it would get without a fetch.
func (rs *Reports) Admit(url string) (string, error) { return rs.rules.Admit("url", url) }
