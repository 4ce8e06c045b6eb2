package engine

import (
	"context"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/eventlog"
	"rsscloud/cloud/internal/admit"
	"rsscloud/cloud/internal/work"
	"rsscloud/cloud/subscribe"
)

const (
	sweepInterval = 5 * time.Minute
	// Entries are kept for the longest lease, so that no live subscriber can be too far behind.
	entriesRetention = cloud.MaxHubLease
)

// A sweeper deletes what is past its retention, at a steady pace in real time.
type sweeper struct {
	runner    *work.Runner
	store     Store
	rules     *admit.Rules
	log       *eventlog.Log
	accounts  *subscribe.Accounts
	retention time.Duration
	maxData   int64

	interval      time.Duration
	started, next time.Time
}

func newSweeper(e *Engine, cfg *Config) *sweeper {
	s := &sweeper{
		runner: e.runner, store: e.store, rules: e.rules, log: e.Events, accounts: e.Accounts, retention: cfg.Retention, maxData: cfg.MaxData,
		interval: min(sweepInterval, cfg.Retention/4), started: time.Now(),
	}
	s.next = s.started.Add(min(s.interval, time.Minute))
	e.runner.NewLoop(s.sweepIfDue)
	return s
}

func (s *sweeper) sweepIfDue(ctx context.Context) (time.Time, error) {
	if time.Now().Before(s.next) {
		return time.Time{}, nil
	}
	clockIsTrusted := time.Since(s.started) >= min(work.ClockSettling, s.retention)
	err := s.sweep(ctx, clockIsTrusted, s.runner.Now().Add(-s.interval))
	s.next = time.Now().Add(s.interval)
	return time.Time{}, err
}

// sweep deletes things for their age only if byAge is set. In a cluster it does nothing if another node has begun a sweep
// since the time unless.
func (s *sweeper) sweep(ctx context.Context, byAge bool, unless time.Time) error {
	clockWentBack, forgetClock := s.runner.ClockWentBack()
	now := s.runner.Now()
	r := cloud.Retention{Now: now, Unless: unless, Accounts: s.accounts.Renewal(now), LongestWait: cloud.MaxRetryAfter + time.Hour, MaxBytes: s.maxData}
	if clockWentBack {
		r.LongestWait = 0 // any retry or recheck may be dated too late
	}
	if byAge {
		r.Subscriptions = now.Add(-min(cloud.RenewalGrace, s.retention))
		r.History = now.Add(-s.retention)
		r.Contents = now
		r.Entries = now.Add(-entriesRetention)
		r.Firehose = now.Add(-min(eventlog.FirehoseEntriesLife, s.retention))
		r.Lists = now.Add(-eventlog.ListLife)
	}
	if err := s.log.Renew(ctx); err != nil {
		// What open streams follow must stay. The rest is still swept, which may make the room that renewing lacked.
		r.Contents, r.Lists = time.Time{}, time.Time{}
		s.runner.LogStoreError(err)
	}
	full, err := s.store.Sweep(ctx, r)
	s.log.Invalidate()
	if err != nil {
		return err
	}
	forgetClock()
	s.rules.SetStoreFull(full)
	return nil
}
