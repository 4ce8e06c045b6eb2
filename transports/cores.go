package transports

import (
	"rsscloud/cloud/engine"
	"rsscloud/transports/rsscloud"
	"rsscloud/transports/web"
	"rsscloud/transports/websub"
)

// These functions give each transport the services that it calls, and no others.

func rsscloudCore(e *engine.Engine) rsscloud.Core {
	return rsscloud.Core{
		Checker:       e.Checker,
		Subscriptions: e.Subscriptions,
		Uploads:       e.Uploads,
	}
}

func websubCore(e *engine.Engine) websub.Core {
	return websub.Core{
		Checker:    e.Checker,
		Hub:        e.Hub,
		FatPings:   e.FatPings,
		Superfeedr: e.Superfeedr,
		Tokens:     e.Tokens,
	}
}

func webCore(e *engine.Engine) web.Core {
	return web.Core{
		Checker:     e.Checker,
		Contents:    e.Contents,
		Senders:     e.Senders,
		Hub:         e.Hub,
		Events:      e.Events,
		Matcher:     e.Matcher,
		HostedFeeds: e.HostedFeeds,
		Uploads:     e.Uploads,
		BrandedHubs: e.BrandedHubs,
		Inboxes:     e.Inboxes,
		Reports:     e.Reports,
		PublicStats: e.PublicStats,
		Series:      e.Series,
		Admin:       e.Admin,
		Tokens:      e.Tokens,
		Blocks:      e.Blocks,
		Now:         e.Now,
	}
}
