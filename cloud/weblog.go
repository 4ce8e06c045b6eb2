package cloud

import (
	"context"
	"slices"
	"strings"
	"time"
)

const (
	maxName          = 1024 // weblogs.com's limit, in bytes here
	maxPageFeeds     = 8
	maxWeblogChanges = 50_000
)

// A Weblog is a site, as a weblog ping names it.
type Weblog struct {
	Name string `json:"name"`
	Site string `json:"site"`
}

// A WeblogChange is a weblog whose change a check confirmed.
type WeblogChange struct {
	Weblog
	Feed string
	At   time.Time
}

// PingWeblog is Ping for a site: it reaches the feeds given, or else those that the site's page advertises, and the
// site's other wanted feeds.
func (c *Cloud) PingWeblog(ctx context.Context, from Caller, w Weblog, feeds ...string) error {
	if len(feeds) == 0 {
		feeds = []string{w.Site}
	}
	site, err := ParseURL(w.Site)
	if err == nil {
		site, err = c.fitting(site)
	}
	if err != nil {
		return c.ping(ctx, from, []string{w.Site}, nil, Errorf(Invalid, "the weblog's URL %v", err))
	}
	// Publishers put a page or a feed in any of the arguments, so each URL is judged by what it serves.
	req := request{Pinged: c.Now(), From: from.Addr, Search: true, Weblog: &Weblog{Name: clip(w.Name, maxName), Site: site}}
	targets, err := c.targets(ctx, feeds, req)
	if err == nil {
		targets, err = c.addAliases(ctx, targets, siteAlias(site), "", req)
	}
	return c.ping(ctx, from, feeds, targets, err)
}

// forward pings the feeds that a page advertises, and reports whether there were any.
func (c *Cloud) forward(page string, req request, d download) (bool, error) {
	var feeds []string
	for _, link := range readPage(d).Feeds {
		if url, err := ParseURL(link); err == nil && url != page && !slices.Contains(feeds, url) && len(feeds) < maxPageFeeds {
			feeds = append(feeds, url)
		}
	}
	if len(feeds) == 0 {
		return false, nil
	}
	targets, err := c.targets(c.life, feeds, request{Pinged: req.Pinged, From: req.From, Weblog: req.Weblog})
	if err == nil {
		_, err = c.checkAll(c.life, targets)
	}
	if err != nil && AsError(err).Code == Busy {
		return true, err
	}
	return true, nil // each feed has its own history and second looks
}

// WeblogChanges returns the listed weblogs that changed lately, newest first, each once.
func (c *Cloud) WeblogChanges(ctx context.Context, within time.Duration) ([]WeblogChange, error) {
	changes, err := c.store.WeblogChanges(ctx, c.Now().Add(-within), c.cfg.ListAll, maxWeblogChanges)
	if err != nil {
		return nil, c.storeFailed(err)
	}
	changes = slices.DeleteFunc(changes, func(w WeblogChange) bool { return hasLogin(w.Site) || hasLogin(w.Feed) })
	return firstOfEach(changes, func(w WeblogChange) string { return w.Site }), nil
}

// clip returns valid UTF-8 of at most n bytes, which shares no memory with s.
func clip(s string, n int) string {
	return strings.Clone(strings.ToValidUTF8(s[:min(len(s), n)], ""))
}
