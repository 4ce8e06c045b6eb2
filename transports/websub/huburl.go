package websub

import (
	"strings"

	"rsscloud/internal/uri"
	"rsscloud/transports/internal/inbound"
)

// calledHub returns the hub that a subscriber called, as it is stored with the subscription: a path for the cloud's own
// hub, or a whole URL for a branded hub.
func calledHub(call inbound.Call) string {
	if call.Hub != nil {
		return call.Hub.URL + call.Request.URL.Path
	}
	return call.Request.URL.Path
}

// hubURL turns a result of calledHub into a whole URL.
func hubURL(publicURL, hub string) string {
	if strings.HasPrefix(hub, "http") {
		return hub
	}
	return publicURL + hub
}

// calledURL returns the whole, escaped URL of the hub that was called.
func (h *Handler) calledURL(call inbound.Call) string {
	return uri.Escape(hubURL(h.publicURL, calledHub(call)))
}
