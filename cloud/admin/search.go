package admin

import (
	"context"
	"net/netip"
	"time"

	"rsscloud/cloud"
)

const (
	// SearchPage is the most results that one search returns.
	SearchPage = 50
	// searchTime is how long one search looks before it returns what it has, and where to go on.
	searchTime = 50 * time.Millisecond
)

// A FoundFeed is a result of SearchFeeds.
type FoundFeed struct {
	cloud.FeedEntry
	Public bool
}

// SearchFeeds returns the matches from an id on, until it has a page of them or its time is up. Unless next is zero, there
// may be more from there.
func (s *Service) SearchFeeds(ctx context.Context, filter cloud.FeedFilter, from int64) (found []FoundFeed, next int64, err error) {
	if filter.Network != "" {
		network, err := cloud.ParseNetwork(filter.Network)
		if err != nil {
			return nil, 0, cloud.Errorf(cloud.Invalid, "network must be an IPv4 address, or an IPv6 address or /64")
		}
		filter.Network = cloud.Caller{Addr: network.Addr()}.Network().String()
	}
	entries, next, err := search(from, func(from int64, limit int) ([]cloud.FeedEntry, int64, error) {
		return s.store.ScanFeeds(ctx, filter, from, limit)
	})
	for _, e := range entries {
		e.Network = networkTarget(e.Network)
		found = append(found, FoundFeed{e, e.Listing.IsPublic(e.URL, s.listAll)})
	}
	return found, next, s.runner.StoreError(err)
}

// SearchSubscriptions is SearchFeeds for the subscriptions to the feed at feedURL, or to any feed if that is empty.
func (s *Service) SearchSubscriptions(ctx context.Context, feedURL string, filter cloud.SubscriptionFilter, from cloud.SubscriptionID) ([]cloud.SubscriptionEntry, cloud.SubscriptionID, error) {
	if feedURL != "" {
		f, err := s.rules.KnownFeed(ctx, feedURL)
		if err != nil {
			return nil, cloud.SubscriptionID{}, err
		}
		filter.FeedID = f.ID
		from = from.WithinFeed(f.ID)
	}
	found, next, err := search(from, func(from cloud.SubscriptionID, limit int) ([]cloud.SubscriptionEntry, cloud.SubscriptionID, error) {
		return s.store.ScanSubscriptions(ctx, filter, from, limit)
	})
	return found, next, s.runner.StoreError(err)
}

func search[T any, Position comparable](from Position, scan func(from Position, limit int) ([]T, Position, error)) (found []T, next Position, err error) {
	var end Position
	start := time.Now()
	for {
		more, next, err := scan(from, SearchPage-len(found))
		found = append(found, more...)
		if err != nil || next == end || len(found) == SearchPage || time.Since(start) > searchTime {
			return found, next, err
		}
		from = next
	}
}

// networkTarget spells a stored network as a Block's target. It returns "" for a caller that has no address.
func networkTarget(stored string) string {
	network, err := netip.ParsePrefix(stored)
	if err != nil {
		return ""
	}
	return cloud.NetworkName(network)
}
