package superfeedr

import (
	"cmp"
	"context"
	"strings"

	"rsscloud/cloud"
)

// A Filter passes the hub's live subscriptions that match all its fields that are set.
type Filter struct {
	Protocol       cloud.Protocol
	Feed, Callback URLFilter
}

// A URLFilter passes the URLs that match all its fields that are set.
type URLFilter struct {
	URL        string // canonical
	Part, Host string // in any letter case
}

func (f *Filter) passes(sub cloud.SubscriptionEntry) bool {
	return (f.Protocol == 0 || f.Protocol == sub.Protocol) && f.Feed.passes(sub.FeedURL) && f.Callback.passes(sub.Callback)
}

func (f URLFilter) passes(url string) bool {
	if f.Part != "" && !strings.Contains(strings.ToLower(url), strings.ToLower(f.Part)) {
		return false
	}
	if f.URL == "" && f.Host == "" {
		return true
	}
	url, _ = cloud.ParseURL(url) // it was valid when it was stored
	return (f.URL == "" || f.URL == url) && (f.Host == "" || strings.EqualFold(cloud.HostName(url), f.Host))
}

// commonText returns a text that every spelling of every URL which passes the filter contains, by which the store can narrow
// its scan. It may be empty.
func (f URLFilter) commonText() string {
	text := cmp.Or(f.Host, f.Part)
	if f.URL != "" {
		text = cloud.HostName(f.URL)
	}
	// International names and IPv6 addresses have several spellings, and a port may be left out.
	if strings.Contains(text, "xn--") || strings.ContainsFunc(text, func(r rune) bool { return r > '~' || r == ':' }) {
		return ""
	}
	return text
}

// A Subscription is a subscription at the hub, without its secret.
type Subscription struct {
	cloud.SubscriptionEntry
	FeedTitle string
}

// List returns up to limit of the subscriptions from a position on, after skipping some. They are in the order in which the
// cloud learnt of their feeds. Unless next is zero, there are more from there. It is only for the operator's tokens.
func (s *Service) List(ctx context.Context, filter Filter, from cloud.SubscriptionID, skip, limit int) (found []Subscription, next cloud.SubscriptionID, err error) {
	var feeds []cloud.FeedSummary
	err = s.eachSubscription(ctx, filter, from, func(sub cloud.SubscriptionEntry) bool {
		switch {
		case skip > 0:
			skip--
		case len(found) == limit:
			next = sub.ID
			return false
		default:
			found = append(found, Subscription{SubscriptionEntry: sub})
			feeds = append(feeds, cloud.FeedSummary{ID: sub.ID.FeedID})
		}
		return true
	})
	if err != nil {
		return nil, next, err
	}
	feeds, err = s.store.DescribeFeeds(ctx, feeds)
	titles := make(map[int64]string, len(feeds))
	for _, f := range feeds {
		if f.Listing >= cloud.ListingNone {
			titles[f.ID] = f.Title
		}
	}
	for i := range found {
		found[i].FeedTitle = titles[found[i].ID.FeedID]
	}
	return found, next, s.runner.StoreError(err)
}

// eachSubscription visits the subscriptions that pass a filter, feed by feed, for as long as visit returns true.
func (s *Service) eachSubscription(ctx context.Context, filter Filter, from cloud.SubscriptionID, visit func(cloud.SubscriptionEntry) bool) error {
	scan := cloud.SubscriptionFilter{Text: filter.Callback.commonText()}
	if filter.Feed.URL != "" {
		if url, err := s.rules.FeedURL(filter.Feed.URL); err == nil {
			filter.Feed.URL = url
		}
		f, err := s.store.Feed(ctx, filter.Feed.URL)
		if err != nil || f.ID == 0 {
			return s.runner.StoreError(err)
		}
		scan.FeedID = f.ID
		from = from.WithinFeed(f.ID)
	}
	now := s.runner.Now()
	for ctx.Err() == nil {
		subs, next, err := s.store.ScanSubscriptions(ctx, scan, from, 1000)
		if err != nil {
			return s.runner.StoreError(err)
		}
		for _, sub := range subs {
			if isLiveAtHub(sub.Protocol, sub.Callback, sub.Expires, now) && filter.passes(sub) && !visit(sub) {
				return nil
			}
		}
		if next == (cloud.SubscriptionID{}) {
			return nil
		}
		from = next
	}
	return cloud.Errorf(cloud.Busy, "the caller did not wait for the search")
}
