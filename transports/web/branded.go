package web

import (
	"html/template"
	"net/http"
	"sync"

	"rsscloud/transports/client"
	"rsscloud/transports/internal/inbound"
)

// A brandedHome is the data of a branded hub's home page. It leaves out the hub's secret.
type brandedHome struct {
	installation
	Name   string
	Cloud  string // the public URL of the cloud that runs the hub
	Topics []string
}

// HubPage returns a handler that serves the home page of the branded hub to which a call was made.
func (h *Handler) HubPage() inbound.Serve {
	hubTemplate := sync.OnceValue(func() *template.Template {
		// The layout is parsed only for the fragments that it defines. Its frame links to routes that a hub does not have.
		return h.parseTemplates("hub.html", layoutTemplate, "hub.html")
	})
	return func(w http.ResponseWriter, call inbound.Call) error {
		hub := call.Hub
		events, cursor, err := h.core.Events.Recent(call.Request.Context(), hub, maxRecentChanges)
		if err != nil {
			return err
		}
		home := brandedHome{
			installation: installation{
				URL:     hub.URL,
				Tags:    []string{client.LinkTag("hub", hub.URL+"/"), selfTag()},
				Changes: convertAll(events, newRecentChange),
				Cursor:  cursor,
			},
			Name:   hub.Name,
			Cloud:  h.config.PublicURL,
			Topics: hub.Topics,
		}
		return h.render(w, hubTemplate(), view{Data: home, Path: "/"}, nil)
	}
}
