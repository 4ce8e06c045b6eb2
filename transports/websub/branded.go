package websub

import (
	"cmp"
	"encoding/hex"
	"net/http"
	"strings"

	"rsscloud/cloud"
	"rsscloud/cloud/hosting"
	"rsscloud/transports/internal/inbound"
)

// ServeBranded is Serve for a call to a branded hub, which has only its own topics, and takes fat pings.
func (h *Handler) ServeBranded(w http.ResponseWriter, call inbound.Call) error {
	form, err := call.Form()
	if err != nil {
		return err
	}
	switch mode := strings.ToLower(form.Get("hub.mode")); mode {
	case "publish":
		urls, err := readPublished(form)
		if err != nil {
			return err
		}
		if content, fat := form.Lookup("hub.content"); fat {
			return h.fatPing(w, call, urls, content, form.Get("hub.signature"))
		}
		return h.serveFor(w, call, urls...)
	case "":
		return h.Serve(w, call) // which says what to send
	case "subscribe", "unsubscribe", modeRetrieve, modeReplay:
		if form.Get("hub.topic") == "" {
			return invalid("hub.topic is missing")
		}
		return h.serveFor(w, call, form.Get("hub.topic"))
	default: // any other mode is not about one topic
		return invalid("hub.mode must be subscribe, unsubscribe, publish, retrieve or replay, not %q", inbound.Clip(mode))
	}
}

func (h *Handler) serveFor(w http.ResponseWriter, call inbound.Call, topics ...string) error {
	if err := call.Hub.Admits(topics...); err != nil {
		return err
	}
	return h.Serve(w, call)
}

// fatPing takes Superfeedr's parameters. Its manual names neither the hash nor its spelling, so both are as in
// X-Hub-Signature, where the method's name is optional.
func (h *Handler) fatPing(w http.ResponseWriter, call inbound.Call, urls []string, content, signature string) error {
	if len(urls) > 1 {
		return invalid("a ping with hub.content must name one feed")
	}
	bare, named, _ := strings.Cut(signature, "=")
	sum, err := hex.DecodeString(cmp.Or(named, bare))
	if err != nil || len(sum) == 0 {
		return cloud.Errorf(cloud.Forbidden, "hub.content needs hub.signature: its HMAC-SHA256 under this hub's secret, in hexadecimal")
	}
	ping := hosting.FatPing{URL: urls[0], Content: []byte(content), Signature: sum}
	if err := h.core.FatPings.Take(call.Request.Context(), call.Caller, call.Hub.Host, ping); err != nil {
		inbound.RefuseText(w, call.Request, err)
		return nil
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// hubOf is the hub as a subscriber called it: the path, or the whole URL of a branded one.
func hubOf(call inbound.Call) string {
	if call.Hub != nil {
		return call.Hub.URL + call.Request.URL.Path
	}
	return call.Request.URL.Path
}

// hubURL makes a whole URL of what hubOf returned.
func hubURL(publicURL, hub string) string {
	if strings.HasPrefix(hub, "http") {
		return hub
	}
	return publicURL + hub
}
