package web

import (
	"net/http"
	"path"
	"strings"

	"rsscloud/cloud"
	"rsscloud/cloud/hosting"
	"rsscloud/transports/internal/inbound"
)

func hostedName(call inbound.Call) string { return path.Base(call.Request.URL.Path) }

// Hosted serves a hosted feed.
func (h *Handler) Hosted(w http.ResponseWriter, call inbound.Call) error {
	name := hostedName(call)
	feed, err := h.core.HostedFeeds.Copy(call.Request.Context(), name)
	if err != nil {
		return err
	}
	links := h.core.HostedFeeds.Links(name)
	setDiscoveryLinks(w.Header(), links.Hub, links.Self)
	h.copies.serve(w, call.Request, links.Self, feed, h.core.Now())
	return nil
}

// authorizeUpload checks that the call's bearer token may change the hosted feed in the call's path.
func (h *Handler) authorizeUpload(call inbound.Call) (cloud.Operator, error) {
	secret, _ := inbound.Bearer(call.Request)
	return h.core.Uploads.Authorize(call.Request.Context(), secret, hostedName(call), call.Caller.Addr)
}

// VetHosted refuses an upload without a valid token before its body is read, so that anonymous callers cannot use up
// the memory that is set aside for large bodies.
func (h *Handler) VetHosted(call inbound.Call) error {
	r := call.Request
	if r.ContentLength == 0 {
		return nil
	}
	if _, err := h.authorizeUpload(call); err != nil {
		return err
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return inbound.Errorf(http.StatusUnsupportedMediaType, "send the feed as it is, with no Content-Encoding")
	}
	return nil
}

// refuseConditional returns an error if a request has a precondition. Hosted feeds do not support them, and RFC 9110
// section 13.2.1 forbids ignoring one.
func refuseConditional(r *http.Request) error {
	for _, name := range [...]string{"If-Match", "If-None-Match", "If-Unmodified-Since"} {
		if r.Header.Get(name) != "" {
			return cloud.Errorf(cloud.Invalid, "a change of a hosted feed can't be conditional, and nothing has changed; leave out %s", name)
		}
	}
	return nil
}

// PutHosted makes or replaces a hosted feed, and answers with its URL.
func (h *Handler) PutHosted(w http.ResponseWriter, call inbound.Call) error {
	r := call.Request
	if err := refuseConditional(r); err != nil {
		return err
	}
	secret, _ := inbound.Bearer(r)
	publisher := hosting.Publisher{Caller: call.Caller, Secret: secret}
	name := hostedName(call)
	created, err := h.core.Uploads.Put(r.Context(), publisher, name, r.Header.Get("Content-Type"), call.Body)
	if err != nil {
		return err
	}
	url := h.core.HostedFeeds.URL(name)
	status := http.StatusOK
	if created {
		w.Header().Set("Location", url)
		status = http.StatusCreated
	}
	inbound.Reply(w, status, inbound.Text, url+"\n")
	return nil
}

// DeleteHosted deletes a hosted feed.
func (h *Handler) DeleteHosted(w http.ResponseWriter, call inbound.Call) error {
	op, err := h.authorizeUpload(call)
	if err != nil {
		return err
	}
	if err := refuseConditional(call.Request); err != nil {
		return err
	}
	if err := h.core.Uploads.Delete(call.Request.Context(), op, hostedName(call)); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// RefuseHosted answers in plain text, and asks for a token where one is needed.
func RefuseHosted(w http.ResponseWriter, r *http.Request, err error) {
	if inbound.Status(err) == http.StatusUnauthorized {
		askForToken(w.Header())
	}
	inbound.RefuseText(w, r, err)
}
