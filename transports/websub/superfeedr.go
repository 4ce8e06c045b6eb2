package websub

import (
	"net/http"

	"rsscloud/cloud"
	"rsscloud/cloud/superfeedr"
	"rsscloud/discovery/entry"
	"rsscloud/transports/internal/inbound"
)

// These limits on the number of entries are Superfeedr's.
const (
	defaultRetrieved = 10
	maxCount         = 50
)

// A retrieval is a request for a feed's latest entries.
type retrieval struct {
	superfeedr.Page
	format cloud.Protocol
}

func readRetrieval(r *http.Request, form inbound.Form) (retrieval, error) {
	format, err := readFormat(form)
	if err != nil {
		return retrieval{}, err
	}
	if format == 0 {
		format = acceptedFormat(r)
	}
	count, err := readNumber(form, "count", defaultRetrieved, maxCount)
	if err != nil {
		return retrieval{}, err
	}
	page := superfeedr.Page{Before: form.Get("before"), After: form.Get("after"), Count: count}
	return retrieval{Page: page, format: format}, nil
}

// acceptedFormat returns the format that the Accept header prefers, which is Atom by default.
func acceptedFormat(r *http.Request) cloud.Protocol {
	if inbound.Preferred(r.Header["Accept"], "application/atom+xml", inbound.JSON) == inbound.JSON {
		return cloud.SuperfeedrJSON
	}
	return cloud.SuperfeedrAtom
}

// reply sends the entries. They hold strangers' markup, so they are sandboxed to keep scripts from running on this origin.
func (want retrieval) reply(w http.ResponseWriter, f *entry.Feed, status entry.Status) {
	body, contentType := cloud.Render(want.format, f, status)
	w.Header().Set("Content-Security-Policy", "sandbox")
	w.Header().Set("Cache-Control", "no-store")
	inbound.Reply(w, http.StatusOK, contentType, string(body))
}

func (h *Handler) retrieve(w http.ResponseWriter, call inbound.Call, form inbound.Form) error {
	want, err := readRetrieval(call.Request, form)
	if err != nil {
		return err
	}
	if form.Get("callback") != "" {
		// JSONP would serve a script that a stranger wrote from the console's origin.
		return invalid("callback asks for JSONP, which the hub does not serve; a page on any origin may fetch a hub.topic")
	}
	if form.Get("wait") != "" {
		// If wait were ignored, a client that polls in a loop would get every answer at once and never pause.
		return invalid("wait asks for a stream, which is at /poll and /events, with url and entries=true")
	}
	var f entry.Feed
	var status entry.Status
	if topic := form.Get("hub.topic"); topic != "" {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		if _, err := cloud.ParseURL(topic); err != nil {
			return invalid("hub.topic %v", err)
		}
		f, status, err = h.core.Superfeedr.Retrieve(call.Request.Context(), topic, want.Page)
	} else {
		f, status, err = h.retrieveByCallback(w, call, form, want.Page)
	}
	if err != nil {
		return prefixParameter(err)
	}
	want.reply(w, &f, status)
	return nil
}

// retrieveByCallback merges the entries of the feeds that the matching callbacks subscribe to. It needs a token.
func (h *Handler) retrieveByCallback(w http.ResponseWriter, call inbound.Call, form inbound.Form, page superfeedr.Page) (f entry.Feed, status entry.Status, err error) {
	filter, err := readSearch(form, "hub.callback")
	if err != nil {
		return f, status, err
	}
	if filter == (superfeedr.Filter{}) {
		return f, status, invalid("hub.topic is missing; or, with a token, give hub.callback")
	}
	if err := h.authorise(w, call, form); err != nil {
		return f, status, err
	}
	return h.core.Superfeedr.RetrieveMerged(call.Request.Context(), h.calledURL(call), filter, page)
}

// subscribeAndRetrieve verifies the callback before it replies, in WebSub as well as in PuSH, because entries can be
// retrieved only from a feed that has a subscriber.
func (h *Handler) subscribeAndRetrieve(w http.ResponseWriter, call inbound.Call, form inbound.Form, in cloud.Intent, sync bool) error {
	if !sync && in.Dialect() == cloud.PuSH {
		return invalid("retrieve=true needs the callback to be verified first, and hub.verify asks for async")
	}
	want, err := readRetrieval(call.Request, form)
	if err != nil {
		return err
	}
	if err := h.core.Hub.Confirm(call.Request.Context(), call.Caller, in); err != nil {
		inbound.RefuseText(w, call.Request, nameParameter(err, "hub.topic"))
		return nil
	}
	f, status, err := h.core.Superfeedr.Retrieve(call.Request.Context(), in.Topic, superfeedr.Page{Count: want.Count})
	if err != nil {
		// The topic is not a feed, or can't be read just now. The subscription has been made all the same.
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	want.reply(w, &f, status)
	return nil
}

func (h *Handler) replay(w http.ResponseWriter, call inbound.Call, form inbound.Form) error {
	topic, callback, err := readSubscription(form)
	if err != nil {
		return err
	}
	count, err := readNumber(form, "count", 1, maxCount)
	if err != nil {
		return err
	}
	async, err := readFlag(form, "async")
	if err != nil {
		return err
	}
	r := superfeedr.Replay{Topic: topic, Callback: callback, Count: count}
	if err := h.core.Superfeedr.Replay(call.Request.Context(), call.Caller, r, async); err != nil {
		return prefixParameter(err)
	}
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(http.StatusNoContent)
	return nil
}
