// Package transports routes HTTP requests to the protocols' handlers, through the limits that they all share.
package transports

import (
	"cmp"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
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
	Transport      http.RoundTripper // guarded; for the console's checks
	TrustedProxies []netip.Prefix    // only these peers' X-Forwarded-For is believed
	Unlimited      []netip.Prefix    // callers exempt from the limits for each address
	Log            *slog.Logger      // nil logs nothing
}

// A route is one endpoint. Its paths match in any letter case, with or without a final slash.
// One that ends in /* matches any last segment.
type route struct {
	paths                         []string
	get, post, put, patch, delete inbound.Serve
	vet                           func(inbound.Call) error // it may refuse a call before its body is read
	refuse                        inbound.Refuse
	usage                         string // what a caller who used the wrong method should post
	public                        bool   // it trusts no cookie or network, so pages on any origin may call it
	downloads                     bool   // its GETs wait with those of the public routes
	stream                        bool   // it stays open, under its handler's own limits
	document                      bool   // its body may be large
	unblockable                   bool   // blocked addresses may call it too
	unread                        bool   // its handler reads its body, and keeps little of it
}

// NewRouter returns the handler of all the cloud's routes.
func NewRouter(config Config) http.Handler {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	gate := newGate(config)
	own := newMux(gate, routes(config, gate), config.PublicURL+"/")
	return withoutPrefix(config.PublicURL, byHost(config.Engine.BrandedHubs, own, newMux(gate, brandedRoutes(config), "this hub's front page")))
}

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

// routes lists the busiest first, since they are tried in order.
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
		Callers: gate.allowances.busiest, Transport: config.Transport,
	})
	streams := config.Streams
	callbacks := gateway.NewHandler(e.Uplinks, e.Checker)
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
			vet: pages.VetHosted, refuse: web.RefuseHosted, public: true, document: true,
		},
		{paths: []string{cloud.TrackPath}, get: pages.Track, refuse: inbound.RefuseText, public: true},
		streamRoute("/poll", streams.Poll), streamRoute("/events", streams.Events), streamRoute("/ws", streams.WebSocket),
		streamRoute("/stream.txt", streams.Text), streamRoute("/atom-stream.xml", streams.Atom), streamRoute("/changes.rss", streams.Changes),
		streamRoute("/wsLog", streams.Log),
		{paths: []string{"/lists"}, post: streams.CreateList, refuse: web.RefuseJSON, usage: "OPML, or one URL a line", public: true, document: true},
		{
			paths: []string{"/lists/*"}, get: streams.List, patch: streams.EditList, delete: streams.DeleteList,
			refuse: web.RefuseJSON, public: true, document: true,
		},
		{paths: []string{cloud.GatewayPath + "*"}, get: callbacks.Serve, post: callbacks.Serve, refuse: inbound.RefuseText, document: true, unread: true},
		{paths: []string{"/pingSiteForm"}, get: forms.PingSite, post: forms.PingSite, refuse: rest.RefusePing, usage: "a form with name and url"},
		{paths: []string{"/weblogUpdates"}, post: envelopes.ServeWeblogs, refuse: soap.Refuse, usage: "a SOAP ping with weblogname and weblogurl"},
		{paths: []string{"/changes.xml"}, get: lists.Changes, refuse: inbound.RefuseText, public: true},
		{paths: []string{"/shortChanges.xml"}, get: lists.ShortChanges, refuse: inbound.RefuseText, public: true},
	}
	for _, r := range pages.Routes() {
		all = append(all, route{
			paths: []string{r.Path}, get: r.Get, post: r.Post, refuse: r.Refuse, public: r.Public, unblockable: r.Unblockable,
			usage: "a form, as /api/openapi.json describes",
		})
	}
	return all
}

func streamRoute(path string, serve inbound.Serve) route {
	return route{paths: []string{path}, get: serve, refuse: web.RefuseJSON, public: true, stream: true}
}

// matches compares strings, where mux's own path matcher would run a regular expression for each route.
func (rt route) matches(r *http.Request, _ *mux.RouteMatch) bool {
	path := cmp.Or(strings.TrimSuffix(r.URL.Path, "/"), "/")
	return slices.ContainsFunc(rt.paths, func(own string) bool {
		if parent, open := strings.CutSuffix(own, "*"); open {
			return strings.EqualFold(parent, path[:strings.LastIndexByte(path, '/')+1])
		}
		return len(own) == len(path) && strings.EqualFold(own, path)
	})
}

// handler returns what serves a method, or the refusal that says what to use instead.
func (rt route) handler(w http.ResponseWriter, method string) (inbound.Serve, error) {
	switch {
	case method == http.MethodPost && rt.post != nil:
		return rt.post, nil
	case (method == http.MethodGet || method == http.MethodHead) && rt.get != nil:
		return rt.get, nil
	case method == http.MethodPut && rt.put != nil:
		return rt.put, nil
	case method == http.MethodPatch && rt.patch != nil:
		return rt.patch, nil
	case method == http.MethodDelete && rt.delete != nil:
		return rt.delete, nil
	case method == http.MethodOptions && rt.public:
		return preflight, nil
	case rt.put != nil:
		w.Header().Set("Allow", "GET, HEAD, PUT, DELETE, OPTIONS")
		return nil, inbound.Errorf(http.StatusMethodNotAllowed, "%s takes GET, PUT and DELETE", rt.paths[0])
	case rt.patch != nil:
		w.Header().Set("Allow", "GET, HEAD, PATCH, DELETE, OPTIONS")
		return nil, inbound.Errorf(http.StatusMethodNotAllowed, "%s takes GET, PATCH and DELETE", rt.paths[0])
	case rt.post == nil:
		w.Header().Set("Allow", "GET, HEAD, OPTIONS")
		return nil, inbound.Errorf(http.StatusMethodNotAllowed, "%s takes GET; the front page lists the routes that take POST", rt.paths[0])
	case rt.get == nil:
		w.Header().Set("Allow", "POST")
	default:
		w.Header().Set("Allow", "GET, HEAD, POST")
	}
	return nil, inbound.Errorf(http.StatusMethodNotAllowed, "%s takes a POST of %s", rt.paths[0], rt.usage)
}

// preflight lets a page on another origin send any header, and use any method that the route has.
func preflight(w http.ResponseWriter, _ inbound.Call) error {
	w.Header().Set("Access-Control-Allow-Headers", "*, Authorization") // which a wildcard does not cover
	w.Header().Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
	w.Header().Set("Access-Control-Max-Age", "86400")
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// withoutPrefix serves the routes under the public URL's path too, since some proxies strip it and others don't.
func withoutPrefix(publicURL string, next http.Handler) http.Handler {
	public, err := url.Parse(publicURL)
	if err != nil || public.Path == "" {
		return next
	}
	stripped := http.StripPrefix(public.Path, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, public.Path+"/") {
			stripped.ServeHTTP(w, r)
		} else if r.URL.Path == public.Path && r.Method == http.MethodGet {
			stripped.ServeHTTP(w, r) // the front page; a POST is for a route of the prefix's name, such as /hub
		} else {
			next.ServeHTTP(w, r)
		}
	})
}
