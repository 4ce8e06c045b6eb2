// Package web serves the console as HTML and as JSON, the cloud's copies of feeds, and hosted feeds.
//
// Each console page is a page value whose actions return Go structs. Templates use the names of their fields and methods,
// and the names of the types become the schema names in /api/openapi.json, so renaming such a type changes the API.
package web

import (
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/admin"
	"rsscloud/cloud/check"
	"rsscloud/cloud/console"
	"rsscloud/cloud/content"
	"rsscloud/cloud/delivery"
	"rsscloud/cloud/eventlog"
	"rsscloud/cloud/hosting"
	inboxes "rsscloud/cloud/inbox"
	"rsscloud/cloud/matcher"
	"rsscloud/cloud/stats"
	"rsscloud/cloud/subscribe"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/rsscloud"
)

// Core holds the services of the cloud that this package calls.
type Core struct {
	Checker     *check.Checker
	Contents    *content.Cache
	Senders     delivery.Senders
	Hub         *subscribe.Hub
	Events      *eventlog.Log
	Matcher     *matcher.Matcher
	HostedFeeds *hosting.Feeds
	Uploads     *hosting.Uploads
	BrandedHubs *hosting.Hubs
	Inboxes     *inboxes.Service
	Reports     *console.Reports
	PublicStats *console.Counter
	Series      *stats.Series
	Admin       *admin.Service
	Tokens      *admin.Tokens
	Blocks      *admin.Blocks
	Now         func() time.Time
}

// Config is what the console needs.
type Config struct {
	Core      Core
	Service   *rsscloud.Service // registers the callbacks that are typed into the form
	PublicURL string            // without a final slash; it may have a path
	CloudPort uint16            // the port for the <cloud> tag, if it is not the usual one
	Transport http.RoundTripper // makes the requests of a feed check, behind the address guard
	Log       *slog.Logger
	Callers   func() []cloud.Weight // returns the addresses that have made the most calls lately
}

// A Handler serves the console.
type Handler struct {
	config Config
	core   Core
	prefix string // the public URL's path, with which every link starts
	copies copyServer

	// These two are built on first use.
	diagnoses func() diagnosisLimiter
	assets    func() assets
}

// NewHandler returns the console of a cloud.
func NewHandler(config Config) *Handler {
	h := &Handler{
		config:    config,
		core:      config.Core,
		copies:    newCopyServer(),
		diagnoses: sync.OnceValue(newDiagnosisLimiter),
		assets:    sync.OnceValue(readAssets),
	}
	if public, err := url.Parse(config.PublicURL); err == nil {
		h.prefix = public.EscapedPath()
	}
	return h
}

// A Route is one address of the console, for the router to guard.
type Route struct {
	Path      string
	Get, Post inbound.Serve
	Refuse    inbound.Refuse
	Public    bool // the route uses no cookie or token, so other origins may read it
	// Unblockable routes serve blocked addresses too, so that no block can lock an operator out.
	Unblockable bool
}

// pages lists the console's pages. One that is added here is served as HTML and as JSON, and is described in
// /api/openapi.json.
func (h *Handler) pages() []page {
	return slices.Concat(
		h.publicPages(),
		h.adminPages(),
	)
}

func (h *Handler) publicPages() []page {
	return []page{
		h.homePage(),
		h.feedPage(),
		h.checkPage(),
		h.subscriptionPage(),
		h.pingPage(),
		h.registerPage(),
		h.inboxPage(),
		h.inboxPingPage(),
		h.activityPage(),
		h.trackPage(),
		h.statsPage(),
		h.popularPage(),
		h.referenceStatsPage(),
	}
}

// Routes returns all the console's addresses.
func (h *Handler) Routes() []Route {
	routes := []Route{
		{Path: "/static/*", Get: h.Asset, Refuse: inbound.RefuseText, Public: true, Unblockable: true},
		{Path: "/healthz", Get: h.serveHealth, Refuse: inbound.RefuseText, Public: true},
		{Path: "/api/openapi.json", Get: h.serveOpenAPI, Refuse: RefuseJSON, Public: true},
		{Path: "/feeds.opml", Get: h.serveOPML, Refuse: inbound.RefuseText, Public: true},
		{Path: "/popular.opml", Get: h.servePopularOPML, Refuse: inbound.RefuseText, Public: true},
		{Path: pluginPath, Get: h.servePlugin, Refuse: inbound.RefuseText, Public: true},
	}
	for _, p := range h.pages() {
		routes = append(routes, h.routesOf(p)...)
	}
	return routes
}
