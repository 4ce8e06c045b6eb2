package admin

import (
	"context"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/admit"
	"rsscloud/cloud/internal/work"
)

// Store is what a Service needs of the store.
type Store interface {
	// ScanFeeds returns up to limit matches among a few milliseconds' worth of the feeds from an id on. It also returns the
	// id that follows those, or zero if none does.
	ScanFeeds(ctx context.Context, f cloud.FeedFilter, from int64, limit int) (found []cloud.FeedEntry, next int64, err error)
	// ScanSubscriptions is ScanFeeds for subscriptions.
	ScanSubscriptions(ctx context.Context, f cloud.SubscriptionFilter, from cloud.SubscriptionID, limit int) (found []cloud.SubscriptionEntry, next cloud.SubscriptionID, err error)
	// WalkFeeds calls the functions for every feed and every live subscription, without holding a long transaction.
	WalkFeeds(ctx context.Context, now time.Time, feed func(cloud.FeedSummary), subscription func(p cloud.Protocol, callback string)) error
	// TopNetworks returns the networks that have made the most feeds wanted.
	TopNetworks(ctx context.Context, limit int) ([]cloud.Weight, error)
	Totals(ctx context.Context) (cloud.Totals, error)

	Unsubscribe(ctx context.Context, feedURL string, key int64, a cloud.Answer) error
	// Withhold keeps a feed out of every public list, whatever pages link to it, or ends that.
	Withhold(ctx context.Context, feedID int64, withheld bool) error
	// Probe commits a write that means nothing.
	Probe(ctx context.Context) error
}

// Deliveries retries a notification.
type Deliveries interface {
	RetryNow(ctx context.Context, id cloud.SubscriptionID, callback string) error
}

// An EventLog is told when a feed is unlisted or listed again.
type EventLog interface {
	Invalidate()
}

// Config is what a Service needs.
type Config struct {
	Runner     *work.Runner
	Store      Store
	Rules      *admit.Rules
	Deliveries Deliveries
	Log        EventLog
	ListAll    bool
}

// A Service shows the operator the feeds and subscriptions, and changes them.
type Service struct {
	runner     *work.Runner
	store      Store
	rules      *admit.Rules
	deliveries Deliveries
	log        EventLog
	listAll    bool

	topUsage *work.Cached[TopUsage]
	probe    *work.Cached[struct{}]
}

// New returns a Service.
func New(cfg Config) *Service {
	s := &Service{runner: cfg.Runner, store: cfg.Store, rules: cfg.Rules, deliveries: cfg.Deliveries, log: cfg.Log, listAll: cfg.ListAll}
	s.topUsage = work.NewCached(cfg.Runner, s.countUsage)
	s.probe = work.NewCached(cfg.Runner, s.probeStore)
	return s
}

// RetryNow makes the next attempt at a subscription's owed notification at once, even if its host is thought to be down.
func (s *Service) RetryNow(ctx context.Context, by cloud.Operator, id cloud.SubscriptionID) error {
	sub, err := s.subscription(ctx, id)
	switch {
	case err != nil:
		return err
	case !sub.Owed:
		return cloud.Errorf(cloud.Invalid, "that subscription is owed nothing")
	case !sub.Expires.After(s.runner.Now()):
		return cloud.Errorf(cloud.Invalid, "that subscription's lease has run out; it gets what it is owed if it is renewed")
	}
	if err := s.deliveries.RetryNow(ctx, id, sub.Callback); err != nil {
		return err
	}
	by.Audit(ctx, s.runner.Log, "retry", describe(sub))
	return nil
}

// Remove ends a subscription. Its callback may subscribe again, unless it is blocked.
func (s *Service) Remove(ctx context.Context, by cloud.Operator, id cloud.SubscriptionID) error {
	sub, err := s.subscription(ctx, id)
	if err != nil {
		return err
	}
	if err := s.store.Unsubscribe(ctx, sub.FeedURL, id.Key, cloud.Answer{}); err != nil {
		return s.runner.StoreError(err)
	}
	by.Audit(ctx, s.runner.Log, "remove", describe(sub))
	return nil
}

func (s *Service) subscription(ctx context.Context, id cloud.SubscriptionID) (cloud.SubscriptionEntry, error) {
	found, _, err := s.store.ScanSubscriptions(ctx, cloud.SubscriptionFilter{FeedID: id.FeedID}, id, 1)
	if err != nil {
		return cloud.SubscriptionEntry{}, s.runner.StoreError(err)
	}
	if len(found) == 0 || found[0].ID != id {
		return cloud.SubscriptionEntry{}, cloud.Errorf(cloud.NotFound, "there is no such subscription; it may have ended")
	}
	return found[0], nil
}

// describe names a subscription for the log, without its secrets.
func describe(sub cloud.SubscriptionEntry) string {
	return cloud.Origin(sub.Callback) + " on " + cloud.Redact(sub.FeedURL)
}

// Unlist takes a feed, with its past changes, out of the firehose and every public list until Relist. That holds under
// --list-all too. Those who follow the feed by its URL are still told of its changes.
func (s *Service) Unlist(ctx context.Context, by cloud.Operator, url string) error {
	return s.withhold(ctx, by, "unlist", url, true)
}

// Relist undoes Unlist, so that the usual rules decide again whether the feed is listed.
func (s *Service) Relist(ctx context.Context, by cloud.Operator, url string) error {
	return s.withhold(ctx, by, "relist", url, false)
}

func (s *Service) withhold(ctx context.Context, by cloud.Operator, action, url string, withheld bool) error {
	f, err := s.rules.KnownFeed(ctx, url)
	if err != nil {
		return err
	}
	if err := s.store.Withhold(ctx, f.ID, withheld); err != nil {
		return s.runner.StoreError(err)
	}
	s.log.Invalidate()
	by.Audit(ctx, s.runner.Log, action, cloud.Redact(f.URL))
	return nil
}
