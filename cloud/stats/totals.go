package stats

import (
	"context"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/work"
)

const (
	// A store with more than manyFeeds has its feeds counted only once in totalsLife, because that reads them all.
	manyFeeds  = 1000
	totalsLife = 5 * time.Minute
	// totalsPatience is within the ten seconds that Prometheus gives a scrape by default.
	totalsPatience = 5 * time.Second
)

// TotalsStore is what Totals need of the store.
type TotalsStore interface {
	// Totals reads every feed.
	Totals(ctx context.Context) (cloud.Totals, error)
	Backlog(ctx context.Context) (cloud.Backlog, error)
}

// Totals counts what the store holds, cheaply enough for every scrape of the metrics.
type Totals struct {
	runner *work.Runner
	store  TotalsStore
	cached *work.Cached[cloud.Totals]
}

// NewTotals returns the Totals of a store.
func NewTotals(runner *work.Runner, store TotalsStore) *Totals {
	count := func() (cloud.Totals, time.Duration, error) {
		totals, err := store.Totals(runner.Context())
		if err != nil || totals.Feeds <= manyFeeds {
			return totals, 0, runner.StoreError(err)
		}
		return totals, totalsLife, nil
	}
	return &Totals{runner: runner, store: store, cached: work.NewCached(runner, count)}
}

// Get returns the totals. The Backlog is always current, and in a large store the others may be five minutes old.
func (t *Totals) Get(ctx context.Context) (cloud.Totals, error) {
	totals, fresh, err := t.cached.Get(ctx, totalsPatience)
	if err != nil {
		return totals, err
	}
	if !fresh && totals.Feeds == 0 {
		return totals, cloud.Errorf(cloud.Busy, "the feeds are still being counted")
	}
	totals.Backlog, err = t.store.Backlog(ctx)
	return totals, t.runner.StoreError(err)
}
