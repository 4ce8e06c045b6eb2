package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

const (
	// SearchPage is the most that one search returns.
	SearchPage = 50
	// searchTime is how long one search looks before it returns what it has, and where to go on.
	searchTime = 50 * time.Millisecond
)

// A FeedFilter passes the feeds that match all its fields that are set.
type FeedFilter struct {
	Text     string // in the URL or the title, in any ASCII letter case
	Network  string // that made it wanted
	Withheld bool
}

// A FeedEntry is a feed as the operator sees it.
type FeedEntry struct {
	ID               int64
	URL, Title       string
	Subscribers      int
	Version          int64
	Changed          time.Time
	Network          string // that made it wanted, if it is
	Listed, Withheld bool
}

// A SubscriptionFilter passes the subscriptions that match all its fields that are set.
type SubscriptionFilter struct {
	Text   string // in the callback, in any ASCII letter case
	FeedID int64
	Owed   bool
}

// A SubscriptionEntry is a subscription as the operator sees it: all but its secret.
type SubscriptionEntry struct {
	ID                SubscriptionID
	FeedURL, Callback string
	Protocol          Protocol
	Expires           time.Time
	Owed              bool
	Attempts          int
	Due               time.Time // of the next attempt, if there will be one
}

// A SubscriptionID names a subscription, or a place among them.
type SubscriptionID struct{ FeedID, Key int64 }

func (id SubscriptionID) String() string { return fmt.Sprint(id.FeedID, "-", id.Key) }

// ParseSubscriptionID reads what String writes. The error is a clause that follows a name.
func ParseSubscriptionID(s string) (id SubscriptionID, err error) {
	feed, key, _ := strings.Cut(s, "-")
	if id.FeedID, err = strconv.ParseInt(feed, 10, 64); err == nil {
		id.Key, err = strconv.ParseInt(key, 10, 64)
	}
	if err != nil {
		return id, errors.New("must be one that a search gave, such as 12-3456")
	}
	return id, nil
}

// SearchFeeds returns the matches from an id on, until it has a page of them or its time is up. Unless next is zero,
// there may be more from there.
func (c *Cloud) SearchFeeds(ctx context.Context, f FeedFilter, from int64) (found []FeedEntry, next int64, err error) {
	if f.Network != "" {
		network, err := parseNetwork(f.Network)
		if err != nil {
			return nil, 0, Errorf(Invalid, "network must be an IPv4 address, or an IPv6 address or /64")
		}
		f.Network = Caller{Addr: network.Addr()}.Network().String()
	}
	found, next, err = search(from, func(from int64, limit int) ([]FeedEntry, int64, error) { return c.store.ScanFeeds(ctx, f, from, limit) })
	for i := range found {
		e := &found[i]
		e.Listed, e.Network = e.Listed || c.cfg.ListAll && !e.Withheld && !hasLogin(e.URL), storedNetworkName(e.Network)
	}
	return found, next, c.orStoreFailed(err)
}

// SearchSubscriptions is SearchFeeds for the subscriptions to the feed at feedURL, or to any if that is empty.
func (c *Cloud) SearchSubscriptions(ctx context.Context, feedURL string, f SubscriptionFilter, from SubscriptionID) ([]SubscriptionEntry, SubscriptionID, error) {
	if feedURL != "" {
		feed, err := c.knownFeed(ctx, feedURL)
		if err != nil {
			return nil, SubscriptionID{}, err
		}
		if f.FeedID = feed.ID; from.FeedID < feed.ID {
			from = SubscriptionID{FeedID: feed.ID}
		}
	}
	found, next, err := search(from, func(from SubscriptionID, limit int) ([]SubscriptionEntry, SubscriptionID, error) {
		return c.store.ScanSubscriptions(ctx, f, from, limit)
	})
	return found, next, c.orStoreFailed(err)
}

func search[T any, Place comparable](from Place, scan func(from Place, limit int) ([]T, Place, error)) (found []T, next Place, err error) {
	var end Place
	for start := time.Now(); ; from = next {
		var more []T
		more, next, err = scan(from, SearchPage-len(found))
		if found = append(found, more...); err != nil || next == end || len(found) == SearchPage || time.Since(start) > searchTime {
			return found, next, err
		}
	}
}

// storedNetworkName spells a stored network as a Block's target. That of a caller without an address is "".
func storedNetworkName(stored string) string {
	network, err := netip.ParsePrefix(stored)
	if err != nil {
		return ""
	}
	return NetworkName(network)
}
