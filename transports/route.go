package transports

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/gorilla/mux"

	"rsscloud/transports/internal/inbound"
)

// A route is one endpoint. Its paths match in any letter case, with or without a final slash.
// One that ends in /* matches any last segment.
type route struct {
	paths                         []string
	get, post, put, patch, delete inbound.Serve
	precheck                      func(inbound.Call) error // it may refuse a call before its body is read
	refuse                        inbound.Refuse
	usage                         string // what a caller who used the wrong method should post
	public                        bool   // it trusts no cookie or network, so pages on any origin may call it
	downloads                     bool   // its GETs count as downloads, as those of public routes do
	stream                        bool   // it stays open, under its handler's own limits
	document                      bool   // its body may be large
	unblockable                   bool   // blocked addresses may call it too
	readsOwnBody                  bool   // its handler reads its body, and keeps little of it
}

// isDownload reports whether a call with this method counts against the limit of downloads in progress.
func (rt route) isDownload(method string) bool {
	if rt.public && method != http.MethodPut {
		return true
	}
	return rt.downloads && method != http.MethodPost
}

// matches reports whether a request is for this route. It compares strings, because mux's own path matcher would run
// a regular expression for each route.
func (rt route) matches(r *http.Request, _ *mux.RouteMatch) bool {
	path := cmp.Or(strings.TrimSuffix(r.URL.Path, "/"), "/")
	return slices.ContainsFunc(rt.paths, func(pattern string) bool {
		if parent, wildcard := strings.CutSuffix(pattern, "*"); wildcard {
			return strings.EqualFold(parent, path[:strings.LastIndexByte(path, '/')+1])
		}
		return len(pattern) == len(path) && strings.EqualFold(pattern, path)
	})
}

// handler returns the function that serves a method, or a refusal if the route does not take that method.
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
	}
	return nil, rt.wrongMethod(w)
}

// wrongMethod sets the Allow header, and returns a refusal that says which methods the route takes.
func (rt route) wrongMethod(w http.ResponseWriter) error {
	switch {
	case rt.put != nil:
		w.Header().Set("Allow", "GET, HEAD, PUT, DELETE, OPTIONS")
		return inbound.Errorf(http.StatusMethodNotAllowed, "%s takes GET, PUT and DELETE", rt.paths[0])
	case rt.patch != nil:
		w.Header().Set("Allow", "GET, HEAD, PATCH, DELETE, OPTIONS")
		return inbound.Errorf(http.StatusMethodNotAllowed, "%s takes GET, PATCH and DELETE", rt.paths[0])
	case rt.post == nil:
		w.Header().Set("Allow", "GET, HEAD, OPTIONS")
		return inbound.Errorf(http.StatusMethodNotAllowed, "%s takes GET; the front page lists the routes that take POST", rt.paths[0])
	case rt.get == nil:
		w.Header().Set("Allow", "POST")
	default:
		w.Header().Set("Allow", "GET, HEAD, POST")
	}
	return inbound.Errorf(http.StatusMethodNotAllowed, "%s takes a POST of %s", rt.paths[0], rt.usage)
}

// preflight lets a page on another origin send any header, and use any method that the route has.
func preflight(w http.ResponseWriter, _ inbound.Call) error {
	w.Header().Set("Access-Control-Allow-Headers", "*, Authorization") // the wildcard does not cover Authorization
	w.Header().Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
	w.Header().Set("Access-Control-Max-Age", "86400")
	w.WriteHeader(http.StatusNoContent)
	return nil
}
