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

// ServeBranded is Serve for a call to a branded hub, which serves only its own topics and accepts fat pings.
func (h *Handler) ServeBranded(w http.ResponseWriter, call inbound.Call) error {
	form, err := call.Form()
	if err != nil {
		return err
	}
	switch mode := strings.ToLower(form.Get("hub.mode")); mode {
	case modePublish:
		urls, err := readPublished(form)
		if err != nil {
			return err
		}
		if content, ok := form.Lookup("hub.content"); ok {
			return h.fatPing(w, call, urls, content, form.Get("hub.signature"))
		}
		return h.serveIfAdmitted(w, call, urls...)
	case "":
		return h.Serve(w, call) // Serve tells the caller what to send.
	case "subscribe", "unsubscribe", modeRetrieve, modeReplay:
		if form.Get("hub.topic") == "" {
			return invalid("hub.topic is missing")
		}
		return h.serveIfAdmitted(w, call, form.Get("hub.topic"))
	default: // No other mode is about a single topic.
		return invalid("hub.mode must be subscribe, unsubscribe, publish, retrieve or replay, not %q", inbound.Clip(mode))
	}
}

// serveIfAdmitted serves the call if all the topics belong to the branded hub.
func (h *Handler) serveIfAdmitted(w http.ResponseWriter, call inbound.Call, topics ...string) error {
	if err := call.Hub.Admits(topics...); err != nil {
		return err
	}
	return h.Serve(w, call)
}

// fatPing accepts a ping that carries the feed's content, in Superfeedr's parameters. Superfeedr's manual names neither
// the signature's hash nor its encoding, so both are as in X-Hub-Signature, except that "sha256=" may be left out.
func (h *Handler) fatPing(w http.ResponseWriter, call inbound.Call, urls []string, content, signature string) error {
	if len(urls) > 1 {
		return invalid("a ping with hub.content must name one feed")
	}
	before, after, _ := strings.Cut(signature, "=")
	sum, err := hex.DecodeString(cmp.Or(after, before))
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
