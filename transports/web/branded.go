package web

import (
	"html/template"
	"net/http"
	"sync"

	"rsscloud/cloud"
	"rsscloud/transports/client"
	"rsscloud/transports/internal/inbound"
)

// A hubFront is what a branded hub's page shows. The hub's secret is no part of it.
type hubFront struct {
	installation
	Name, Cloud string
	Topics      []string
}

// HubPage returns what serves the page of a call's branded hub.
func (h *Handler) HubPage() inbound.Serve {
	page := sync.OnceValue(func() *template.Template {
		// The layout comes too, for its parts; its links lead to routes that a hub does not have.
		return template.Must(template.New("hub.html").Funcs(h.funcs()).ParseFS(files, "templates/layout.html", "templates/hub.html"))
	})
	return func(w http.ResponseWriter, call inbound.Call) error {
		hub := call.Hub
		front := hubFront{Name: hub.Name, Cloud: h.config.PublicURL, Topics: hub.Topics}
		events, cursor, err := h.core.Log.Recent(call.Request.Context(), hub, front.TickerLength())
		if err != nil {
			return err
		}
		front.URL, front.Cursor = hub.URL, cursor
		front.Tags = []string{client.LinkTag("hub", hub.URL+"/"), client.LinkTag("self", "YOUR_FEED")}
		front.Changes = convertAll(events, func(e cloud.Event) recentChange { return recentChange{e.URL, e.At.UTC()} })
		return h.render(w, page(), view{Data: front, Path: "/"}, nil)
	}
}

// Asset serves a style sheet, a script or an icon.
func (h *Handler) Asset(w http.ResponseWriter, call inbound.Call) error { return h.serveAsset(w, call) }
