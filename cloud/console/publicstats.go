package console

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/work"
	"rsscloud/internal/wait"
)

const (
	// MaxRanked is how many of the most subscribed public feeds are kept.
	MaxRanked = 5000
	// ChangeWindow is how recent a feed's last change must be for the feed to count as changed.
	ChangeWindow = 7 * 24 * time.Hour
	// countPatience is how long a caller waits for a new count before it gets the last one.
	countPatience = 30 * time.Millisecond
	// A count is kept for this many times as long as it took, so that counting never takes much of a core.
	countLife = 50
	// From slowRows on, the first caller would notice its wait for a count.
	slowRows = 200_000
)

// CountStore is what a Counter needs of the store.
type CountStore interface {
	Totals(ctx context.Context) (cloud.Totals, error)
	// WalkFeeds calls the functions for every feed and every live subscription, without holding a long transaction.
	WalkFeeds(ctx context.Context, now time.Time, feed func(cloud.FeedSummary), subscription func(p cloud.Protocol, callback string)) error
	// DescribeFeeds fills in the feeds' present URLs, titles and listings, and leaves out the feeds that have gone.
	DescribeFeeds(ctx context.Context, feeds []cloud.FeedSummary) ([]cloud.FeedSummary, error)
}

// PublicStats are what the store holds, for the public. The totals include unlisted feeds, and the ranking does not.
type PublicStats struct {
	At         time.Time // zero until the first count has ended
	Feeds      int
	Subscribed int // feeds that have a live subscription
	Changed    int // feeds that have changed within ChangeWindow
	Hosts      int // of live callbacks
	Live       map[cloud.Protocol]int
	Ranked     []cloud.FeedSummary // the most subscribed first
}

// A Counter counts the PublicStats when somebody asks for them.
type Counter struct {
	runner  *work.Runner
	store   CountStore
	listAll bool
	cached  *work.Cached[PublicStats]
}

// NewCounter returns the Counter of a store.
func NewCounter(runner *work.Runner, store CountStore, listAll bool) *Counter {
	c := &Counter{runner: runner, store: store, listAll: listAll}
	c.cached = work.NewCached(runner, c.count)
	runner.OnStart(c.countEarly)
	return c
}

// Stats returns the latest count with up to so many ranked feeds, and starts another in the background if one is due. If
// there is no count yet, it waits for the first only if it is told to.
func (c *Counter) Stats(ctx context.Context, ranked int, waitForFirst bool) (PublicStats, error) {
	stats, _, err := c.cached.Get(ctx, countPatience)
	for err == nil && stats.At.IsZero() && waitForFirst && ctx.Err() == nil {
		stats, _, err = c.cached.Get(ctx, time.Second)
	}
	if err != nil {
		return stats, err
	}
	// The feeds are read again now, so that one is gone from every list as soon as it is unlisted.
	feeds, err := c.store.DescribeFeeds(ctx, stats.Ranked[:min(ranked, len(stats.Ranked))])
	stats.Ranked = slices.DeleteFunc(feeds, func(f cloud.FeedSummary) bool { return !f.Listing.IsPublic(f.URL, c.listAll) })
	return stats, c.runner.StoreError(err)
}

// countEarly counts a large store before anyone asks, once the work that a start resumes has had its turn.
func (c *Counter) countEarly(ctx context.Context) {
	if !wait.Sleep(ctx, 3*time.Second) {
		return
	}
	if totals, err := c.store.Totals(ctx); err == nil && totals.Feeds+totals.Subscriptions >= slowRows {
		_, _, _ = c.cached.Get(ctx, 0) // a fault is logged
	}
}

func (c *Counter) count() (PublicStats, time.Duration, error) {
	ctx, start := c.runner.ClaimContext(), time.Now()
	stats := PublicStats{At: c.runner.Now(), Live: map[cloud.Protocol]int{}}
	hosts := map[uint64]struct{}{}
	err := c.store.WalkFeeds(ctx, stats.At,
		func(f cloud.FeedSummary) { stats.addFeed(f, f.Listing.IsPublic(f.URL, c.listAll)) },
		func(p cloud.Protocol, callback string) {
			stats.Live[p]++
			hosts[xxh3.HashString(cloud.HostName(callback))] = struct{}{}
		})
	if ctx.Err() != nil {
		return PublicStats{}, 0, cloud.ErrStopping
	}
	stats.keepTopRanked()
	stats.Hosts = len(hosts)
	return stats, countLife * time.Since(start), c.runner.StoreError(err)
}

func (s *PublicStats) addFeed(f cloud.FeedSummary, public bool) {
	s.Feeds++
	if f.Subscribers > 0 {
		s.Subscribed++
	}
	if s.At.Sub(f.Changed) < ChangeWindow {
		s.Changed++
	}
	if public {
		s.Ranked = append(s.Ranked, f)
	}
	if len(s.Ranked) == 2*MaxRanked {
		s.keepTopRanked()
	}
}

func (s *PublicStats) keepTopRanked() {
	slices.SortFunc(s.Ranked, func(a, b cloud.FeedSummary) int { return cmp.Or(b.Subscribers-a.Subscribers, cmp.Compare(a.ID, b.ID)) })
	s.Ranked = s.Ranked[:min(len(s.Ranked), MaxRanked)]
}
