package client

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"rsscloud/cloud"
	"rsscloud/discovery"
	"rsscloud/discovery/feed"
)

// A Feed is a feed, or any other resource, with what it advertises.
type Feed struct {
	Asked string // the URL that was requested; URL is where its redirects led
	Resource
	discovery.Advert
}

// Discover reads the feed at url. If url is a page that names no hub of its own, Discover reads the first feed that
// the page links to.
func (c *Client) Discover(ctx context.Context, url string) (Feed, error) {
	f, err := c.fetchFeed(ctx, url)
	if err != nil {
		return Feed{}, err
	}
	isPlainPage := f.Kind == feed.None && len(f.Hubs) == 0
	if !isPlainPage || len(f.Feeds) == 0 {
		return f, nil
	}
	linked, err := c.fetchFeed(ctx, f.Feeds[0])
	if err != nil {
		return Feed{}, fmt.Errorf("the page's feed, %s: %w", f.Feeds[0], err)
	}
	return linked, nil
}

func (c *Client) fetchFeed(ctx context.Context, url string) (Feed, error) {
	r, err := c.Fetch(ctx, url, nil)
	if err != nil {
		return Feed{}, err
	}
	return Feed{Asked: strings.TrimSpace(url), Resource: r, Advert: discovery.Discover(r.Source)}, nil
}

// Services returns the feed's usable clouds, the preferred first, and then its hubs.
func (f Feed) Services() []Service {
	var all []Service
	for _, c := range f.Clouds {
		s := ServiceOf(c)
		if c.Err == nil && !slices.Contains(all, s) {
			all = append(all, s)
		}
	}
	for _, hub := range f.Hubs {
		all = append(all, Service{URL: hub, Protocol: WebSub})
	}
	return all
}

// NameAt returns the URL by which a service knows the feed. A hub knows it by its self link (WebSub, section 4).
// rssCloud has no such rule, so a cloud knows the feed by the URL that was requested.
func (f Feed) NameAt(s Service) string {
	if s.IsHub() {
		return f.Topic
	}
	return f.Asked
}

// SameURL reports whether two URLs differ at most in spelling.
func SameURL(a, b string) bool {
	canonicalA, errA := cloud.ParseURL(a)
	canonicalB, errB := cloud.ParseURL(b)
	return errA == nil && errB == nil && canonicalA == canonicalB
}
