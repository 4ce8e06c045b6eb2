package cloud

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
)

const (
	ranked = 15 // the length of each ranking
	// A census stands for this many times as long as it took, which bounds its share of a core.
	censusLife = 30
	maxRanked  = 20_000
)

// A Census says who takes up most of the store.
type Census struct {
	At       time.Time // zero until the first has been taken
	Counting bool      // a newer one is under way
	Totals
	Networks      []Weight // by the feeds that they made wanted
	FeedHosts     []Weight // by their feeds
	CallbackHosts []Weight // by their live subscriptions
}

// A Weight is how many of something a host or a network has.
type Weight struct {
	Target string // as in a Block
	Count  int64
}

// Census returns a recent census. Taking one reads every feed and subscription, so in a large store it returns the
// last while the next is under way.
func (c *Cloud) Census(ctx context.Context) (Census, error) {
	census, fresh, err := c.census.get(ctx, c, searchTime, func() (Census, time.Duration, error) {
		start := time.Now()
		census, err := c.takeCensus(c.claiming)
		return census, censusLife * time.Since(start), c.orStoreFailed(err)
	})
	census.Counting = !fresh
	return census, err
}

func (c *Cloud) takeCensus(ctx context.Context) (census Census, err error) {
	census.At = c.Now()
	if census.Totals, err = c.store.Totals(ctx); err != nil {
		return census, err
	}
	networks, err := c.store.TopNetworks(ctx, ranked)
	if err != nil {
		return census, err
	}
	for _, n := range networks {
		if n.Target = storedNetworkName(n.Target); n.Target != "" {
			census.Networks = append(census.Networks, n)
		}
	}
	feeds, callbacks := ranking{}, ranking{}
	err = c.store.WalkFeeds(ctx, census.At, false,
		func(f FeedSummary) { feeds.addHostOf(f.URL) }, func(_ Protocol, callback string) { callbacks.addHostOf(callback) })
	census.FeedHosts, census.CallbackHosts = Heaviest(feeds.weights()), Heaviest(callbacks.weights())
	if ctx.Err() != nil {
		err = nil // a stop is no fault of the store
	}
	return census, err
}

// A ranking counts by host in bounded memory. When it is full it forgets the lighter half, so past maxRanked hosts a
// count may be a little low.
type ranking map[string]*int64

func (r ranking) addHostOf(url string) {
	host := strings.Trim(hostName(url), "[].")
	if r[host] == nil {
		if len(r) == maxRanked {
			for _, light := range byWeight(r.weights())[maxRanked/2:] {
				delete(r, light.Target)
			}
		}
		r[strings.Clone(host)] = new(int64)
	}
	*r[host]++
}

func (r ranking) weights() []Weight {
	weights := make([]Weight, 0, len(r))
	for host, count := range r {
		weights = append(weights, Weight{host, *count})
	}
	return weights
}

// Heaviest sorts weights, and returns the first few.
func Heaviest(weights []Weight) []Weight {
	return slices.Clone(byWeight(weights)[:min(ranked, len(weights))])
}

func byWeight(weights []Weight) []Weight {
	slices.SortFunc(weights, func(a, b Weight) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Target, b.Target)) })
	return weights
}
