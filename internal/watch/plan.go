package watch

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"rsscloud/cloud"
	"rsscloud/transports/client"
)

// A feed is a feed that is being watched.
type feed struct {
	feedRecord
	givenURL   string // as the user gave it
	unreadable bool   // whether the last try to read it failed
}

// A plan says how each feed is watched.
type plan struct {
	madeAt   time.Time          // by the wall clock
	byLog    map[string][]*feed // the feeds to follow in a log, by their cloud's base URL
	byDigest []*feed            // the feeds to fetch and compare
}

// makePlan finds each feed's cloud. For a feed that can't be read, it uses what is saved on disk.
func (w *watcher) makePlan(ctx context.Context) (*plan, error) {
	feeds := make([]*feed, len(w.Feeds))
	for i, givenURL := range w.Feeds {
		feeds[i] = &feed{givenURL: givenURL}
	}
	if err := forEach(ctx, feeds, w.discover); err != nil {
		return nil, err
	}
	feeds = withoutDuplicates(feeds)
	hasLog := w.findLogs(ctx, feeds)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	p := &plan{madeAt: wallClock(), byLog: map[string][]*feed{}}
	for _, f := range feeds {
		if base := f.firstCloudWithLog(hasLog); base != "" {
			p.byLog[base] = append(p.byLog[base], f)
		} else {
			p.byDigest = append(p.byDigest, f)
		}
	}
	return p, nil
}

// discover fills in a feed's record, from disk and then from the feed itself.
func (w *watcher) discover(ctx context.Context, f *feed) error {
	record, err := w.state.loadFeed(f.givenURL)
	if err != nil {
		return err
	}
	f.feedRecord = record
	if w.Cloud.URL != "" {
		f.URL = f.givenURL
		f.Topic = f.givenURL
		f.Services = []client.Service{w.Cloud}
		return nil
	}
	found, err := w.client.Discover(ctx, f.givenURL)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		w.Say("%s can't be read just now: %v", f.givenURL, err)
		f.unreadable = true
		f.URL = cmp.Or(f.URL, f.givenURL)
		return nil
	}
	f.URL = found.Asked
	f.Topic = found.Topic
	f.Services = found.Services()
	return nil
}

// withoutDuplicates keeps only the first of the feeds that have the same URL, in any spelling.
func withoutDuplicates(feeds []*feed) []*feed {
	var kept []*feed
	seen := map[string]bool{}
	for _, f := range feeds {
		key := canonicalURL(f.URL)
		if !seen[key] {
			seen[key] = true
			kept = append(kept, f)
		}
	}
	return kept
}

// canonicalURL returns the spelling by which a cloud knows a URL, or "" if the URL is invalid.
func canonicalURL(rawURL string) string {
	canonical, _ := cloud.ParseURL(rawURL)
	return canonical
}

// endpointPath matches the paths at which an rsscloud server takes subscriptions and pings.
var endpointPath = regexp.MustCompile(`(?i)/((rsscloud/)?(pleaseNotify|ping)|RPC2|soap|websub|hub)/?$`)

// baseOf returns the base URL that a service would have if it were an rsscloud server, or "" if it can't be one.
func baseOf(s client.Service) string {
	u, err := url.Parse(s.URL)
	if err != nil || u.RawQuery != "" || !endpointPath.MatchString(u.Path) {
		return ""
	}
	base := endpointPath.ReplaceAllString(canonicalURL(s.URL), "")
	return strings.TrimSuffix(base, "/")
}

// findLogs returns the base URLs of the feeds' clouds that keep a log.
func (w *watcher) findLogs(ctx context.Context, feeds []*feed) map[string]bool {
	var bases []string
	for _, f := range feeds {
		for _, s := range f.Services {
			if base := baseOf(s); base != "" {
				bases = append(bases, base)
			}
		}
	}
	slices.Sort(bases)
	bases = slices.Compact(bases)

	var mu sync.Mutex
	hasLog := map[string]bool{}
	// This fails only when ctx ends, which the caller checks.
	_ = forEach(ctx, bases, func(ctx context.Context, base string) error {
		keepsLog := w.keepsLog(ctx, base)
		mu.Lock()
		defer mu.Unlock()
		hasLog[base] = keepsLog
		return nil
	})
	return hasLog
}

// keepsLog asks a cloud whether it keeps a log, unless a saved cursor already shows that it does.
func (w *watcher) keepsLog(ctx context.Context, base string) bool {
	position, err := w.state.loadPosition(base)
	if err != nil {
		return true // The cloud's follower will meet the same error, and report it.
	}
	if position.Cursor != "" {
		return true
	}
	probe := &logFollower{watcher: w, base: base}
	_, err = probe.poll(ctx, 0)
	return err == nil
}

// firstCloudWithLog returns the base URL of the first of the feed's services that keeps a log, or "".
func (f *feed) firstCloudWithLog(hasLog map[string]bool) string {
	for _, s := range f.Services {
		if base := baseOf(s); hasLog[base] {
			return base
		}
	}
	return ""
}
