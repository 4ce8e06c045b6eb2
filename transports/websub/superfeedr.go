package websub

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
	"strings"

	"rsscloud/cloud"
	"rsscloud/cloud/superfeedr"
	"rsscloud/discovery/entry"
	"rsscloud/internal/uri"
	"rsscloud/transports/internal/inbound"
)

// Superfeedr's modes, which take GET as well as POST.
const (
	modeRetrieve = "retrieve"
	modeReplay   = "replay"
	modeList     = "list"
)

// Superfeedr's numbers of entries.
const (
	defaultRetrieved = 10
	maxCount         = 50
)

// Usage is what a caller who used the wrong method should post.
const Usage = "a form with hub.mode=subscribe, hub.topic and hub.callback, or with hub.mode=publish and hub.url"

// Get answers the modes that Superfeedr has by GET.
func (h *Handler) Get(w http.ResponseWriter, call inbound.Call) error {
	form, err := call.Form()
	if err != nil {
		return err
	}
	mode := strings.ToLower(form.Get("hub.mode"))
	if mode == modeRetrieve || mode == modeList || mode == modeReplay && call.Request.Method != http.MethodHead {
		return h.Serve(w, call)
	}
	w.Header().Set("Allow", "POST")
	return inbound.Errorf(http.StatusMethodNotAllowed, "the hub takes a POST of %s; GET is for hub.mode=retrieve, replay and list", Usage)
}

// A retrieval is a request for a feed's latest entries.
type retrieval struct {
	superfeedr.Page
	format cloud.Protocol
}

func readRetrieval(r *http.Request, form inbound.Form) (want retrieval, err error) {
	if want.format, err = readFormat(form); err != nil {
		return want, err
	}
	if want.format == 0 && inbound.Preferred(r.Header["Accept"], "application/atom+xml", inbound.JSON) == inbound.JSON {
		want.format = cloud.SuperfeedrJSON
	}
	want.format = cmp.Or(want.format, cloud.SuperfeedrAtom)
	want.Before, want.After = form.Get("before"), form.Get("after")
	want.Count, err = readNumber(form, "count", defaultRetrieved, maxCount)
	return want, err
}

// reply sends strangers' markup, which must not run as this origin's.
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
	if form.Get("callback") != "" { // a script of a stranger's making would be served from the console's origin
		return invalid("callback asks for JSONP, which the hub does not serve; a page on any origin may fetch a hub.topic")
	}
	if form.Get("wait") != "" { // answered at once, a client that polls in a loop would spin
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
		return nameSubject(err)
	}
	want.reply(w, &f, status)
	return nil
}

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
	return h.core.Superfeedr.RetrieveMerged(call.Request.Context(), h.urlOf(call), filter, page)
}

// subscribeAndRetrieve verifies before it replies in either dialect, since only a subscribed feed has entries to give.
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
	if f, status, err := h.core.Superfeedr.Retrieve(call.Request.Context(), in.Topic, superfeedr.Page{Count: want.Count}); err == nil {
		want.reply(w, &f, status)
	} else {
		w.WriteHeader(http.StatusNoContent) // it is no feed, or unreadable just now; the subscription stands
	}
	return nil
}

func (h *Handler) replay(w http.ResponseWriter, call inbound.Call, form inbound.Form) (err error) {
	var r superfeedr.Replay
	if r.Topic, r.Callback, err = readSubscription(form); err != nil {
		return err
	}
	if r.Count, err = readNumber(form, "count", 1, maxCount); err != nil {
		return err
	}
	later, err := readFlag(form, "async")
	if err != nil {
		return err
	}
	if err := h.core.Superfeedr.Replay(call.Request.Context(), call.Caller, r, later); err != nil {
		return nameSubject(err)
	}
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// readNumber reads a count from 1 up. More than the most means the most.
func readNumber(form inbound.Form, name string, usual, most int) (int, error) {
	text := form.Get(name)
	if text == "" {
		return usual, nil
	}
	n, err := strconv.Atoi(text)
	if n < 1 || err != nil && n != math.MaxInt {
		return 0, invalid("%s must be a whole number from 1 up, not %q", name, inbound.Clip(text))
	}
	return min(n, most), nil
}

func readFlag(form inbound.Form, name string) (bool, error) {
	set, err := strconv.ParseBool(cmp.Or(strings.ToLower(form.Get(name)), "false"))
	if err != nil {
		return false, invalid("%s must be true or false, not %q", name, inbound.Clip(form.Get(name)))
	}
	return set, nil
}

// urlOf is the hub's URL by the path that the caller used.
func (h *Handler) urlOf(call inbound.Call) string {
	return uri.Escape(hubURL(h.publicURL, hubOf(call)))
}
