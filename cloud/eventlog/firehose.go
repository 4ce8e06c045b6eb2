package eventlog

import (
	"context"
	"sync/atomic"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/admit"
	"rsscloud/cloud/internal/work"
)

// FirehoseEntriesLife is how long the entries of listed feeds are kept for the firehose. It is also how long they go on
// being stored after the last follower that wanted them has left.
const FirehoseEntriesLife = 24 * time.Hour

// FirehoseStore is what a Firehose needs of the store.
type FirehoseStore interface {
	// FirehoseEntries raises the time until which the entries of listed feeds are stored, and returns that time.
	FirehoseEntries(ctx context.Context, atLeast time.Time) (time.Time, error)
}

// A Firehose knows whether the entries of all listed feeds must be stored, which they are only while somebody reads them.
type Firehose struct {
	runner  *work.Runner
	store   FirehoseStore
	rules   *admit.Rules
	listAll bool
	until   atomic.Int64 // in Unix milliseconds
}

// NewFirehose returns the Firehose of a store.
func NewFirehose(runner *work.Runner, store FirehoseStore, rules *admit.Rules, listAll bool) *Firehose {
	f := &Firehose{runner: runner, store: store, rules: rules, listAll: listAll}
	_ = f.reread(runner.Context()) // a fault is logged, and the next follower raises the time again
	return f
}

// KeepEntries has the entries of listed feeds stored for at least FirehoseEntriesLife from now.
func (f *Firehose) KeepEntries(ctx context.Context) error {
	longEnough := f.runner.Now().Add(FirehoseEntriesLife)
	if f.until.Load() >= longEnough.UnixMilli() {
		return nil
	}
	return f.raise(ctx, longEnough.Add(time.Hour)) // the extra hour saves a write for each follower
}

func (f *Firehose) reread(ctx context.Context) error { return f.raise(ctx, time.Time{}) }

func (f *Firehose) raise(ctx context.Context, atLeast time.Time) error {
	until, err := f.store.FirehoseEntries(ctx, atLeast)
	if err != nil {
		return f.runner.StoreError(err)
	}
	f.until.Store(until.UnixMilli())
	return nil
}

// WantsEntries reports whether the firehose may need the new entries of a feed's change.
func (f *Firehose) WantsEntries(feed *cloud.Feed, weblogPing bool, now time.Time) bool {
	if f.until.Load() <= now.UnixMilli() || f.rules.StoreFull() {
		return false
	}
	sinceSearch := now.Sub(feed.ListingTime).Abs()
	searchIsNear := sinceSearch < cloud.LateListing || sinceSearch > cloud.RootListingLife
	mayBeListedSoon := weblogPing || f.rules.Owns(feed.URL) || searchIsNear
	return feed.Listing == cloud.ListingLinked || f.listAll || mayBeListedSoon
}
