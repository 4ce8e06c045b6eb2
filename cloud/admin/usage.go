package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"rsscloud/cloud"
)

const (
	rankingLength = 15
	// A count of the usage is kept for this many times as long as it took, which bounds its share of a core.
	usageLife = 30
	maxRanked = 20_000
)

// TopUsage says who takes up most of the store.
type TopUsage struct {
	At       time.Time // zero until the first count has ended
	Counting bool      // a newer count is under way
	cloud.Totals
	Networks      []cloud.Weight // by the feeds that they have made wanted
	FeedHosts     []cloud.Weight // by their feeds
	CallbackHosts []cloud.Weight // by their live subscriptions
}

// TopUsage returns a recent count. Counting reads every feed and subscription, so in a large store it returns the last count
// while the next is under way.
func (s *Service) TopUsage(ctx context.Context) (TopUsage, error) {
	usage, fresh, err := s.topUsage.Get(ctx, searchTime)
	usage.Counting = !fresh
	return usage, err
}

func (s *Service) countUsage() (TopUsage, time.Duration, error) {
	ctx, start := s.runner.ClaimContext(), time.Now()
	usage, err := s.readUsage(ctx)
	if ctx.Err() != nil {
		err = nil // a stop is not a fault of the store
	}
	return usage, usageLife * time.Since(start), s.runner.StoreError(err)
}

func (s *Service) readUsage(ctx context.Context) (usage TopUsage, err error) {
	usage.At = s.runner.Now()
	usage.Totals, err = s.store.Totals(ctx)
	if err != nil {
		return usage, err
	}
	networks, err := s.store.TopNetworks(ctx, rankingLength)
	if err != nil {
		return usage, err
	}
	for _, n := range networks {
		if target := networkTarget(n.Target); target != "" {
			usage.Networks = append(usage.Networks, cloud.Weight{Target: target, Count: n.Count})
		}
	}
	feeds, callbacks := ranking{}, ranking{}
	err = s.store.WalkFeeds(ctx, usage.At,
		func(f cloud.FeedSummary) { feeds.addHostOf(f.URL) },
		func(_ cloud.Protocol, callback string) { callbacks.addHostOf(callback) })
	usage.FeedHosts = Heaviest(feeds.weights())
	usage.CallbackHosts = Heaviest(callbacks.weights())
	return usage, err
}

// A ranking counts by host in bounded memory. When it is full it forgets the lighter half, so past maxRanked hosts a count
// may be a little low.
type ranking map[string]*int64

func (r ranking) addHostOf(url string) {
	host := strings.Trim(cloud.HostName(url), "[].")
	if r[host] == nil {
		if len(r) == maxRanked {
			for _, light := range sortByWeight(r.weights())[maxRanked/2:] {
				delete(r, light.Target)
			}
		}
		r[strings.Clone(host)] = new(int64)
	}
	*r[host]++
}

func (r ranking) weights() []cloud.Weight {
	weights := make([]cloud.Weight, 0, len(r))
	for host, count := range r {
		weights = append(weights, cloud.Weight{Target: host, Count: *count})
	}
	return weights
}

// Heaviest sorts weights, and returns the first few.
func Heaviest(weights []cloud.Weight) []cloud.Weight {
	return slices.Clone(sortByWeight(weights)[:min(rankingLength, len(weights))])
}

func sortByWeight(weights []cloud.Weight) []cloud.Weight {
	slices.SortFunc(weights, func(a, b cloud.Weight) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Target, b.Target))
	})
	return weights
}
