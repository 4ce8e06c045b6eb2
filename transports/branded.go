package transports

import (
	"context"
	"net/http"
	"strings"

	"rsscloud/cloud"
	"rsscloud/cloud/hosting"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/web"
	"rsscloud/transports/websub"
)

type hubKey struct{}

// hubOf returns the branded hub that a request came to, or nil.
func hubOf(r *http.Request) *cloud.Hub {
	hub, _ := r.Context().Value(hubKey{}).(*cloud.Hub)
	return hub
}

// byHost sends requests for a branded hub's host to branded, and all others to own. The two have separate routes, so
// that a new route of the cloud's can't appear on branded hubs by oversight.
func byHost(hubs *hosting.Hubs, own, branded http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hub := hubs.At(r.Host); hub != nil {
			branded.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), hubKey{}, hub)))
		} else {
			own.ServeHTTP(w, r)
		}
	})
}

func brandedRoutes(config Config) []route {
	hub := websub.NewHandler(websubCore(config.Engine), config.PublicURL)
	pages := web.NewHandler(web.Config{Core: webCore(config.Engine), PublicURL: config.PublicURL, Log: config.Log})
	page := pages.HubPage()
	get := func(w http.ResponseWriter, call inbound.Call) error {
		form, err := call.Form()
		if err != nil {
			return err
		}
		mode := form.Get("hub.mode")
		switch {
		case mode == "":
			return page(w, call)
		case strings.EqualFold(mode, "retrieve"):
			return hub.ServeBranded(w, call)
		}
		return inbound.Errorf(http.StatusMethodNotAllowed, "the hub takes a POST, but for hub.mode=retrieve")
	}
	all := []route{
		{paths: []string{"/", "/websub", "/hub"}, get: get, post: hub.ServeBranded, refuse: inbound.RefuseText, usage: "a form with hub.mode"},
	}
	all = append(all, eventRoutes(config.Streams)...)
	return append(all, route{paths: []string{"/static/*"}, get: pages.Asset, refuse: inbound.RefuseText, public: true})
}
