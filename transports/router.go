// Package transports routes HTTP requests to the protocols' handlers, through the limits that they all share.
package transports

import (
	"cmp"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/gorilla/mux"

	"rsscloud/cloud"
	"rsscloud/cloud/engine"
	"rsscloud/transports/gateway"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/rest"
	"rsscloud/transports/rsscloud"
	"rsscloud/transports/soap"
	"rsscloud/transports/stream"
	"rsscloud/transports/web"
	"rsscloud/transports/weblogs"
	"rsscloud/transports/websub"
	"rsscloud/transports/xmlrpc"
)

// Config is what the router needs.
type Config struct {
	Engine         *engine.Engine
	Streams        *stream.Handler
	Blocks         *cloud.Blocklist  // callers to refuse
	PublicURL      string            // without a final slash; it may have a path
	CloudPort      uint16            // in the <cloud> tag, if it is not the usual one
	Transport      http.RoundTripper // makes the console's checks, through the address guard
	TrustedProxies []netip.Prefix    // only these peers' X-Forwarded-For is believed
	Unlimited      []netip.Prefix    // callers exempt from the limits for each address
	Log            *slog.Logger      // nil logs nothing
}

// NewRouter returns the handler of all the cloud's routes.
func NewRouter(config Config) http.Handler {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	gate := newGate(config)
	own := newMux(gate, routes(config, gate), config.PublicURL+"/")
	branded := newMux(gate, brandedRoutes(config), "this hub's front page")
	return withoutPrefix(config.PublicURL, byHost(config.Engine.BrandedHubs, own, branded))
}

// newMux serves routes through the gate. A request for any other path is referred to index.
func newMux(gate *gate, routes []route, index string) http.Handler {
	// Cleaning a path redirects, and few of our callers would repeat a POST.
	router := mux.NewRouter().SkipClean(true)
	for _, route := range routes {
		router.MatcherFunc(route.matches).Handler(gate.guard(route))
	}
	router.NotFoundHandler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		inbound.RefuseText(w, r, cloud.Errorf(cloud.NotFound, "there is no such route; %s lists them", index))
	})
	return router
}

// routes returns the cloud's own routes. The busiest come first, because routes are tried in order.
func routes(config Config, gate *gate) []route {
	e := config.Engine
	service := rsscloud.NewService(rsscloudCore(e))
	forms := rest.NewHandler(service)
	rpc := xmlrpc.NewHandler(service)
	envelopes := soap.NewHandler(service, config.PublicURL)
	hub := websub.NewHandler(websubCore(e), config.PublicURL)
	lists := weblogs.NewHandler(e.Listings, e.Now)
	pages := web.NewHandler(web.Config{
		Core: webCore(e), Service: service, PublicURL: config.PublicURL, CloudPort: config.CloudPort, Log: config.Log,
		Callers: gate.usage.busiest, Transport: config.Transport,
	})
	streams := config.Streams
	callbacks := gateway.NewHandler(e.Uplinks, e.Checker, e.FatPings)
	all := []route{
		{paths: []string{"/ping", "/rsscloud/ping"}, post: forms.Ping, refuse: rest.RefusePing, usage: "a form with url"},
		{
			paths: []string{"/pleaseNotify", "/rsscloud/pleaseNotify"}, post: forms.PleaseNotify, refuse: rest.RefuseRegistration,
			usage: "a form with port, path, protocol and url1",
		},
		{paths: []string{"/websub", "/hub"}, get: hub.Get, post: hub.Serve, refuse: inbound.RefuseText, usage: websub.Usage, downloads: true},
		{
			paths: []string{"/RPC2"}, post: rpc.Serve, refuse: xmlrpc.Refuse,
			usage: "an XML-RPC call to rssCloud.pleaseNotify, rssCloud.ping or weblogUpdates.ping",
		},
		{paths: []string{"/soap"}, get: envelopes.WSDL, post: envelopes.Serve, refuse: soap.Refuse, usage: "a SOAP 1.1 call, as /soap?wsdl describes"},
		{paths: []string{"/copy"}, get: pages.Copy, refuse: inbound.RefuseText, public: true},
		{
			paths: []string{cloud.HostedPath + "*"}, get: pages.Hosted, put: pages.PutHosted, delete: pages.DeleteHosted,
			precheck: pages.VetHosted, refuse: web.RefuseHosted, public: true, document: true,
		},
		{paths: []string{cloud.TrackPath}, get: pages.Track, refuse: inbound.RefuseText, public: true},
	}
	all = append(all, eventRoutes(streams)...)
	all = append(all, []route{
		streamRoute("/wsLog", streams.Log),
		{paths: []string{"/lists"}, post: streams.CreateList, refuse: web.RefuseJSON, usage: "OPML, or one URL a line", public: true, document: true},
		{
			paths: []string{"/lists/*"}, get: streams.List, patch: streams.EditList, delete: streams.DeleteList,
			refuse: web.RefuseJSON, public: true, document: true,
		},
		{paths: []string{cloud.GatewayPath + "*"}, get: callbacks.Serve, post: callbacks.Serve, refuse: inbound.RefuseText, document: true, readsOwnBody: true},
		{paths: []string{"/pingSiteForm"}, get: forms.PingSite, post: forms.PingSite, refuse: rest.RefusePing, usage: "a form with name and url"},
		{paths: []string{"/weblogUpdates"}, post: envelopes.ServeWeblogs, refuse: soap.Refuse, usage: "a SOAP ping with weblogname and weblogurl"},
		{paths: []string{"/changes.xml"}, get: lists.Changes, refuse: inbound.RefuseText, public: true},
		{paths: []string{"/shortChanges.xml"}, get: lists.ShortChanges, refuse: inbound.RefuseText, public: true},
	}...)
	for _, r := range pages.Routes() {
		all = append(all, route{
			paths: []string{r.Path}, get: r.Get, post: r.Post, refuse: r.Refuse, public: r.Public, unblockable: r.Unblockable,
			usage: "a form, as /api/openapi.json describes",
		})
	}
	return all
}

// eventRoutes returns the routes that serve the event log, which the cloud and its branded hubs both have.
func eventRoutes(streams *stream.Handler) []route {
	return []route{
		streamRoute("/poll", streams.Poll),
		streamRoute("/events", streams.Events),
		streamRoute("/ws", streams.WebSocket),
		streamRoute("/stream.txt", streams.Text),
		streamRoute("/atom-stream.xml", streams.Atom),
		streamRoute("/changes.rss", streams.Changes),
	}
}

func streamRoute(path string, serve inbound.Serve) route {
	return route{paths: []string{path}, get: serve, refuse: web.RefuseJSON, public: true, stream: true}
}

// withoutPrefix serves the routes under the public URL's path too, since some proxies strip it and others don't.
func withoutPrefix(publicURL string, next http.Handler) http.Handler {
	public, err := url.Parse(publicURL)
	if err != nil || public.Path == "" {
		return next
	}
	stripped := http.StripPrefix(public.Path, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A GET of the prefix itself is for the front page. A POST is for a route of the same name, such as /hub.
		frontPage := r.URL.Path == public.Path && r.Method == http.MethodGet
		if frontPage || strings.HasPrefix(r.URL.Path, public.Path+"/") {
			stripped.ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}
