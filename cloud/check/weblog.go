package check

import (
	"cmp"
	"context"
	"slices"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/download"
	"rsscloud/discovery"
)

// maxPageFeeds is the most feeds that a ping of a page is passed on to.
const maxPageFeeds = 8

// PingWeblog is Ping for a site. It reaches the feeds that are given, or else those that the site's page links to, and
// also the site's other wanted feeds.
func (c *Checker) PingWeblog(ctx context.Context, from cloud.Caller, w cloud.Weblog, feeds ...string) error {
	if len(feeds) == 0 {
		feeds = []string{w.Site}
	}
	site, err := cloud.ParseURL(w.Site)
	if err == nil {
		err = c.rules.CheckLength(site)
	}
	if err != nil {
		return c.RefusePing(ctx, from, w.Site, cloud.Errorf(cloud.Invalid, "the weblog's URL %v", err))
	}
	// Publishers put a page or a feed in any of the arguments, so each URL is judged by what it serves.
	weblog := &cloud.Weblog{Name: cloud.Clip(w.Name, cloud.MaxName), Site: site}
	req := request{Pinged: c.runner.Now(), From: from.Addr, Search: true, Weblog: weblog}
	targets, err := c.findTargets(ctx, feeds, req)
	if err == nil {
		targets, err = c.appendAliases(ctx, targets, cloud.SiteAlias(site), "", req)
	}
	if err != nil {
		return c.RefusePing(ctx, from, cmp.Or(feeds...), err)
	}
	return c.checkAndReport(ctx, from, targets)
}

// forward pings the feeds that a page links to, and reports whether there were any. Each of them has its own history and
// rechecks, so only a fault of the cloud is an error here.
func (c *Checker) forward(page string, req *request, d download.Download) (bool, error) {
	var feeds []string
	for _, link := range discovery.ReadPage(d.Source()).Feeds {
		url, err := cloud.ParseURL(link)
		if err == nil && url != page && !slices.Contains(feeds, url) && len(feeds) < maxPageFeeds {
			feeds = append(feeds, url)
		}
	}
	if len(feeds) == 0 {
		return false, nil
	}
	ctx := c.runner.Context()
	targets, err := c.findTargets(ctx, feeds, request{Pinged: req.Pinged, From: req.From, Weblog: req.Weblog})
	if err == nil {
		err = errorOf(c.checkAll(ctx, targets))
	}
	return true, cloud.OnlyBusy(err)
}
