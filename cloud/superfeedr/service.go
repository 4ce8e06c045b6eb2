// Package superfeedr does what Superfeedr's API adds to a hub: retrieving a feed's latest entries, listing subscriptions, and
// sending entries again.
package superfeedr

import (
	"context"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/content"
	"rsscloud/cloud/delivery"
	"rsscloud/cloud/internal/admit"
	"rsscloud/cloud/internal/hostqueue"
	"rsscloud/cloud/internal/work"
	"rsscloud/cloud/subscribe"
	"rsscloud/discovery/entry"
	"rsscloud/internal/rates"
)

// Store is what this package needs of the store.
type Store interface {
	Feed(ctx context.Context, url string) (cloud.Feed, error)
	ScanSubscriptions(ctx context.Context, f cloud.SubscriptionFilter, from cloud.SubscriptionID, limit int) (found []cloud.SubscriptionEntry, next cloud.SubscriptionID, err error)
	DescribeFeeds(ctx context.Context, feeds []cloud.FeedSummary) ([]cloud.FeedSummary, error)
	HasTask(ctx context.Context, kind cloud.TaskKind, key string) (bool, error)
	// AddTask adds an unclaimed task, unless there is one with its kind and key.
	AddTask(ctx context.Context, t cloud.Task) (added bool, err error)
}

// Config is what a Service needs.
type Config struct {
	Runner        *work.Runner
	Tasks         work.Tasks
	Store         Store
	Rules         *admit.Rules
	Dispatcher    *hostqueue.Dispatcher
	Senders       delivery.Senders
	Contents      *content.Cache
	Statuses      content.Statuses
	Subscriptions *subscribe.Service
}

// A Service answers Superfeedr's requests.
type Service struct {
	runner        *work.Runner
	store         Store
	rules         *admit.Rules
	dispatcher    *hostqueue.Dispatcher
	senders       delivery.Senders
	contents      *content.Cache
	statuses      content.Statuses
	subscriptions *subscribe.Service

	replays     *work.Queue
	replayHosts *rates.Limiter[string]
}

// New returns a Service.
func New(cfg Config) *Service {
	s := &Service{
		runner: cfg.Runner, store: cfg.Store, rules: cfg.Rules, dispatcher: cfg.Dispatcher, senders: cfg.Senders,
		contents: cfg.Contents, statuses: cfg.Statuses, subscriptions: cfg.Subscriptions,
		replayHosts: rates.New[string](time.Second/replaysASecond, replayBurst, 10_000),
	}
	s.replays = cfg.Tasks.NewQueue(cloud.TaskReplay, 64, s.runReplay)
	return s
}

// Status tells how a feed is fetched. It names the feed as topic spells it.
func (s *Service) Status(ctx context.Context, topic string) (entry.Status, error) {
	return s.statuses.Status(ctx, topic, cloud.Record{})
}

// isLiveAtHub leaves out the test inboxes, whose callbacks are their owners' secrets and are never called.
func isLiveAtHub(p cloud.Protocol, callback string, expires, now time.Time) bool {
	return p.AtHub() && !strings.HasPrefix(callback, cloud.InboxCallback) && expires.After(now)
}
