package cloud

import (
	"cmp"
	"context"
	"strings"
)

// A HubFilter passes the hub's live subscriptions that match all its fields that are set.
type HubFilter struct {
	Protocol       Protocol
	Feed, Callback URLFilter
}

// A URLFilter passes the URLs that match all its fields that are set.
type URLFilter struct {
	URL        string // canonical
	Part, Host string // in any letter case
}

func (f URLFilter) passes(url string) bool {
	if f.Part != "" && !strings.Contains(strings.ToLower(url), strings.ToLower(f.Part)) {
		return false
	}
	if f.URL == "" && f.Host == "" {
		return true
	}
	url, _ = ParseURL(url) // valid since it was stored
	return cmp.Or(f.URL, url) == url && (f.Host == "" || strings.EqualFold(hostName(url), f.Host))
}

// A HubSubscription is a subscription at the hub, without its secret.
type HubSubscription struct {
	SubscriptionEntry
	FeedTitle string
}

// ListHub returns up to limit of the subscriptions from a place on, having skipped some, in the order in which the cloud
// learned of their feeds. Unless next is zero, there are more from there. It is for the operator's tokens alone.
func (c *Cloud) ListHub(ctx context.Context, f HubFilter, from SubscriptionID, skip, limit int) (found []HubSubscription, next SubscriptionID, err error) {
	var feeds []FeedSummary
	err = c.eachAtHub(ctx, f, from, func(s SubscriptionEntry) bool {
		switch {
		case skip > 0:
			skip--
		case len(found) == limit:
			next = s.ID
			return false
		default:
			found, feeds = append(found, HubSubscription{SubscriptionEntry: s}), append(feeds, FeedSummary{ID: s.ID.FeedID})
		}
		return true
	})
	if err != nil {
		return nil, next, err
	}
	feeds, err = c.store.DescribeFeeds(ctx, feeds, true)
	titles := make(map[int64]string, len(feeds))
	for _, named := range feeds {
		titles[named.ID] = named.Title
	}
	for i := range found {
		found[i].FeedTitle = titles[found[i].ID.FeedID]
	}
	return found, next, c.orStoreFailed(err)
}

// eachAtHub visits the subscriptions that pass a filter, feed by feed, for as long as visit returns true.
func (c *Cloud) eachAtHub(ctx context.Context, f HubFilter, from SubscriptionID, visit func(SubscriptionEntry) bool) error {
	// The store can narrow the scan by a part of the callback that every spelling of it has.
	rough := SubscriptionFilter{Text: cmp.Or(f.Callback.Host, f.Callback.Part)}
	if f.Callback.URL != "" {
		rough.Text = hostName(f.Callback.URL)
	}
	if strings.Contains(rough.Text, "xn--") || strings.ContainsFunc(rough.Text, func(r rune) bool { return r > '~' || r == ':' }) {
		rough.Text = ""
	}
	if f.Feed.URL != "" {
		if url, err := c.feedURL(f.Feed.URL); err == nil {
			f.Feed.URL = url
		}
		feed, err := c.store.Feed(ctx, f.Feed.URL)
		if err != nil || feed.ID == 0 {
			return c.orStoreFailed(err)
		}
		if rough.FeedID = feed.ID; from.FeedID < feed.ID {
			from = SubscriptionID{FeedID: feed.ID}
		}
	}
	for now := c.Now(); ctx.Err() == nil; {
		some, next, err := c.store.ScanSubscriptions(ctx, rough, from, 1000)
		if err != nil {
			return c.storeFailed(err)
		}
		for _, s := range some {
			if atHub(s.Protocol, s.Callback) && s.Expires.After(now) && cmp.Or(f.Protocol, s.Protocol) == s.Protocol &&
				f.Feed.passes(s.FeedURL) && f.Callback.passes(s.Callback) && !visit(s) {
				return nil
			}
		}
		if from = next; from == (SubscriptionID{}) {
			return nil
		}
	}
	return Errorf(Busy, "the caller did not wait for the search")
}
