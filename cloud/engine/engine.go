// Package engine puts the core's packages together, starts them and stops them. It has no rules of its own, and no other
// package of the core imports it.
package engine

import (
	"context"
	"time"

	"rsscloud/cloud/admin"
	"rsscloud/cloud/check"
	"rsscloud/cloud/console"
	"rsscloud/cloud/content"
	"rsscloud/cloud/delivery"
	"rsscloud/cloud/eventlog"
	"rsscloud/cloud/hosting"
	"rsscloud/cloud/inbox"
	"rsscloud/cloud/internal/admit"
	"rsscloud/cloud/internal/hostqueue"
	"rsscloud/cloud/internal/work"
	"rsscloud/cloud/listing"
	"rsscloud/cloud/matcher"
	"rsscloud/cloud/poll"
	"rsscloud/cloud/stats"
	"rsscloud/cloud/subscribe"
	"rsscloud/cloud/superfeedr"
	"rsscloud/cloud/uplink"
)

// An Engine is a running core. Its fields are the services that the transports call. Give each transport only those that it
// needs, and never the Engine itself.
type Engine struct {
	Checker       *check.Checker
	Contents      *content.Cache
	Senders       delivery.Senders
	Subscriptions *subscribe.Service
	Hub           *subscribe.Hub
	Accounts      *subscribe.Accounts
	Events        *eventlog.Log
	Poller        *poll.Poller
	Listings      *listing.Service
	Uplinks       *uplink.Service
	Matcher       *matcher.Matcher
	HostedFeeds   *hosting.Feeds
	Uploads       *hosting.Uploads
	BrandedHubs   *hosting.Hubs
	FatPings      *hosting.FatPings
	Superfeedr    *superfeedr.Service
	Inboxes       *inbox.Service
	Reports       *console.Reports
	PublicStats   *console.Counter
	Admin         *admin.Service
	Tokens        *admin.Tokens
	Blocks        *admin.Blocks
	Counters      *stats.Counters
	Series        *stats.Series
	Totals        *stats.Totals

	store      Store
	runner     *work.Runner
	tasks      work.Tasks
	rules      *admit.Rules
	dispatcher *hostqueue.Dispatcher
	deliveries *delivery.Service
	sweeper    *sweeper
}

// Start returns a running Engine, which resumes whatever work the store holds. It must be closed before the store is.
func Start(cfg Config) *Engine {
	cfg.fillDefaults()
	e := build(&cfg)
	e.runner.Start()
	return e
}

// Now returns the cloud's time.
func (e *Engine) Now() time.Time { return e.runner.Now() }

// Close stops claiming work, and gives the work that is under way until ctx ends to finish. Nothing is lost either way,
// because what does not finish is in the store.
func (e *Engine) Close(ctx context.Context) {
	e.runner.Close(ctx, e.dispatcher.Idle)
	e.dispatcher.Close()
	e.deliveries.Close()
	e.runner.LogStoreError(e.Poller.Flush())
	e.runner.LogStoreError(e.Series.Flush(context.WithoutCancel(ctx)))
}

// Sweep deletes what is past its retention. A running Engine does this by itself every few minutes.
func (e *Engine) Sweep(ctx context.Context) error { return e.sweeper.sweep(ctx, true, time.Time{}) }

// Drain returns when every loop has seen the present time, and no work is running or due. It is for tests that move the clock.
func (e *Engine) Drain(ctx context.Context) error {
	if err := e.runner.AwaitPasses(ctx); err != nil {
		return err
	}
	return work.WaitUntil(ctx, func() (bool, error) {
		// A check is the only work that the store may not hold yet. It can start from stored work, and can cause more.
		_, startedBefore := e.Checker.Activity()
		e.deliveries.SaveSoon()
		e.runner.WakeLoops()
		if _, overdue, err := e.Poller.Delay(ctx); overdue || err != nil {
			return false, err
		}
		if running, _ := e.Checker.Activity(); running {
			return false, nil
		}
		idle, err := e.store.Idle(ctx, e.Now(), e.Senders.Offline()...)
		_, started := e.Checker.Activity()
		return idle && started == startedBefore, err
	})
}
