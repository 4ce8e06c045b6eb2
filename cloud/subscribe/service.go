// Package subscribe grants and ends subscriptions. It has the feed read, tests the callback's consent, and stores the
// lease: for rssCloud in register.go, for the hub in hub.go, and for XMPP accounts in accounts.go.
package subscribe

import (
	"context"
	"log/slog"
	"net/netip"
	"time"

	"github.com/maypok86/otter/v2"

	"rsscloud/cloud"
	"rsscloud/cloud/check"
	"rsscloud/cloud/delivery"
	"rsscloud/cloud/internal/admit"
	"rsscloud/cloud/internal/hostqueue"
	"rsscloud/cloud/internal/work"
	"rsscloud/cloud/stats"
	"rsscloud/internal/rates"
)

// Store is what a Service and a Hub need of the store.
type Store interface {
	Feed(ctx context.Context, url string) (cloud.Feed, error)
	Chunk(ctx context.Context, feedID, after int64, limit int) ([]cloud.Subscriber, error)
	LastTask(ctx context.Context, kind cloud.TaskKind, first, last string) (*cloud.Task, error)
	// Subscribe adds or renews subscriptions. A renewal makes an owed notification due, and a new subscription is owed one
	// if its feed is past the noted version. It reports, for each lease, whether MaxFeeds refused it.
	Subscribe(ctx context.Context, g cloud.Grant) (refused []bool, err error)
	// Unsubscribe removes a subscription, if it exists.
	Unsubscribe(ctx context.Context, feedURL string, key int64, a cloud.Answer) error
}

// A Checker reads a feed that is about to be wanted.
type Checker interface {
	StartBaseline(url string, forEntries bool) *check.Baseline
}

// Deliveries is told of what concerns the notifications that are on their way.
type Deliveries interface {
	Revise(confirmed *cloud.Intent)
	RetriesDue()
}

// Queries starts the matching of a track query.
type Queries interface {
	// Want must be called before a feed is made wanted. It does nothing unless the feed is a query's.
	Want(ctx context.Context, url, network string, maxFeeds int) error
}

// Uplinks knows which feeds this cloud follows at another.
type Uplinks interface {
	// RefuseLoop refuses a subscription that could pass a change round in a ring of clouds.
	RefuseLoop(ctx context.Context, f *cloud.Feed, callback string) error
}

// Config is what a Service needs.
type Config struct {
	Runner     *work.Runner
	Store      Store
	Rules      *admit.Rules
	Dispatcher *hostqueue.Dispatcher
	Counters   *stats.Counters
	Senders    delivery.Senders
	Checker    Checker
	Deliveries Deliveries
	Queries    Queries
	Uplinks    Uplinks
	Lease      time.Duration // of an rssCloud registration
	Poll       time.Duration // the shortest time between polls
}

// A Service grants subscriptions. It is safe for concurrent use.
type Service struct {
	runner     *work.Runner
	store      Store
	rules      *admit.Rules
	dispatcher *hostqueue.Dispatcher
	counters   *stats.Counters
	senders    delivery.Senders
	checker    Checker
	deliveries Deliveries
	queries    Queries
	uplinks    Uplinks
	lease      time.Duration
	poll       time.Duration

	unconfirmed *rates.Limiter[netip.Prefix]
	refusals    *otter.Cache[int64, Refusal]
}

// New returns a Service.
func New(cfg Config) *Service {
	return &Service{
		runner: cfg.Runner, store: cfg.Store, rules: cfg.Rules, dispatcher: cfg.Dispatcher, counters: cfg.Counters,
		senders: cfg.Senders, checker: cfg.Checker, deliveries: cfg.Deliveries, queries: cfg.Queries, uplinks: cfg.Uplinks,
		lease: cfg.Lease, poll: cfg.Poll,
		unconfirmed: newUnconfirmedQuota(), refusals: newRefusals(),
	}
}

// Lease returns the life of an rssCloud registration.
func (s *Service) Lease() time.Duration { return s.lease }

// Find returns the feed and the stored subscription that has a subscription's key. Its error is the store's.
func (s *Service) Find(ctx context.Context, feedURL string, sub cloud.Subscription) (f cloud.Feed, stored cloud.Subscriber, found bool, err error) {
	f, err = s.store.Feed(ctx, feedURL)
	if err != nil {
		return f, stored, false, err
	}
	key := sub.Key()
	next, err := s.store.Chunk(ctx, f.ID, key-1, 1)
	if err != nil || len(next) == 0 || next[0].Key != key {
		return f, stored, false, err
	}
	return f, next[0], true, nil
}

// hasEnded reports whether the store is known not to hold a subscription whose topic is valid.
func (s *Service) hasEnded(sub cloud.Subscription) bool {
	url, _ := s.rules.FeedURL(sub.Topic)
	_, _, found, err := s.Find(s.runner.Context(), url, sub)
	return err == nil && !found
}

// Cancel ends a subscription whose topic is valid, without asking its callback.
func (s *Service) Cancel(ctx context.Context, sub cloud.Subscription) error {
	return s.unsubscribe(ctx, sub, cloud.Answer{})
}

func (s *Service) unsubscribe(ctx context.Context, sub cloud.Subscription, answer cloud.Answer) error {
	url, _ := s.rules.FeedURL(sub.Topic)
	return s.runner.StoreError(s.store.Unsubscribe(context.WithoutCancel(ctx), url, sub.Key(), answer))
}

// LogRequest logs what came of a request about a subscription. It names only the callback's origin, because its path and
// query can be secrets.
func (s *Service) LogRequest(ctx context.Context, what string, from cloud.Caller, sub cloud.Subscription, refusal error, more ...slog.Attr) {
	callback := cloud.Origin(sub.Callback)
	if refusal != nil {
		if _, err := cloud.ParseURL(sub.Callback); err != nil {
			callback = "(invalid)" // there is no telling where its origin ends
		}
	}
	attrs := append(make([]slog.Attr, 0, 8),
		slog.String("from", from.Addr.String()), slog.String("feed", cloud.Redact(sub.Topic)),
		slog.String("callback", callback), slog.String("protocol", sub.Protocol.String()))
	s.log(ctx, what, refusal, append(attrs, more...))
}

func (s *Service) log(ctx context.Context, what string, refusal error, attrs []slog.Attr) {
	if refusal != nil {
		s.runner.Log.LogAttrs(ctx, slog.LevelWarn, what+" refused", append(attrs, slog.String("why", refusal.Error()))...)
		return
	}
	s.runner.Log.LogAttrs(ctx, slog.LevelInfo, what, attrs...)
}
