// Package websub is the hub, which speaks WebSub and PubSubHubbub 0.3 and 0.4.
package websub

import (
	"net/http"
	"strings"

	"rsscloud/cloud"
	"rsscloud/cloud/admin"
	"rsscloud/cloud/check"
	"rsscloud/cloud/hosting"
	"rsscloud/cloud/subscribe"
	"rsscloud/cloud/superfeedr"
	"rsscloud/transports/internal/inbound"
)

// These are the values of hub.mode besides cloud.Subscribe and cloud.Unsubscribe. All but the first are Superfeedr's,
// and may be sent by GET as well as by POST.
const (
	modePublish  = "publish"
	modeRetrieve = "retrieve"
	modeReplay   = "replay"
	modeList     = "list"
)

// Usage tells a caller who used the wrong method what to post.
const Usage = "a form with hub.mode=subscribe, hub.topic and hub.callback, or with hub.mode=publish and hub.url"

// Core holds the services of the cloud that this package calls.
type Core struct {
	Checker    *check.Checker
	Hub        *subscribe.Hub
	FatPings   *hosting.FatPings
	Superfeedr *superfeedr.Service
	Tokens     *admin.Tokens
}

// A Handler serves the hub.
type Handler struct {
	core      Core
	publicURL string
}

// NewHandler returns the hub of a cloud, whose public URL has no final slash.
func NewHandler(core Core, publicURL string) *Handler {
	return &Handler{core: core, publicURL: publicURL}
}

// Serve answers a request in any mode.
func (h *Handler) Serve(w http.ResponseWriter, call inbound.Call) error {
	form, err := call.Form()
	if err != nil {
		return err
	}
	switch mode := cloud.Mode(strings.ToLower(form.Get("hub.mode"))); mode {
	case cloud.Subscribe, cloud.Unsubscribe:
		return h.subscribe(w, call, form, mode)
	case modePublish:
		return h.publish(w, call, form)
	case modeRetrieve:
		return h.retrieve(w, call, form)
	case modeReplay:
		return h.replay(w, call, form)
	case modeList:
		return h.list(w, call, form)
	case "":
		return invalid("hub.mode is missing; post a form in which it is subscribe, unsubscribe or publish")
	default:
		return invalid("hub.mode must be subscribe, unsubscribe, publish, retrieve, replay or list, not %q", inbound.Clip(string(mode)))
	}
}

// Get answers a GET or HEAD, which only Superfeedr's modes allow. A replay sends notifications, so HEAD can't start one.
func (h *Handler) Get(w http.ResponseWriter, call inbound.Call) error {
	form, err := call.Form()
	if err != nil {
		return err
	}
	switch strings.ToLower(form.Get("hub.mode")) {
	case modeRetrieve, modeList:
		return h.Serve(w, call)
	case modeReplay:
		if call.Request.Method != http.MethodHead {
			return h.Serve(w, call)
		}
	}
	w.Header().Set("Allow", "POST")
	return inbound.Errorf(http.StatusMethodNotAllowed, "the hub takes a POST of %s; GET is for hub.mode=retrieve, replay and list", Usage)
}

func (h *Handler) subscribe(w http.ResponseWriter, call inbound.Call, form inbound.Form, mode cloud.Mode) error {
	intent, sync, err := readIntent(form, mode)
	if err != nil {
		return err
	}
	intent.Hub = calledHub(call)
	retrieve, err := readFlag(form, "retrieve")
	if err != nil {
		return err
	}
	if retrieve && mode == cloud.Subscribe {
		return h.subscribeAndRetrieve(w, call, form, intent, sync)
	}
	status := http.StatusAccepted
	if sync {
		status = http.StatusNoContent
		err = h.core.Hub.Confirm(call.Request.Context(), call.Caller, intent)
	} else {
		err = h.core.Hub.Request(call.Request.Context(), call.Caller, intent)
	}
	if err != nil {
		inbound.RefuseText(w, call.Request, nameParameter(err, "hub.topic"))
		return nil
	}
	w.WriteHeader(status)
	return nil
}

func (h *Handler) publish(w http.ResponseWriter, call inbound.Call, form inbound.Form) error {
	urls, err := readPublished(form)
	if err != nil {
		return err
	}
	// A feed that can't be read still gets 204, because the core keeps the ping and PHP's publisher library treats
	// any other status as a failure.
	err = h.core.Checker.Ping(call.Request.Context(), call.Caller, urls...)
	if err != nil && cloud.AsError(err).Code != cloud.Unreadable {
		inbound.RefuseText(w, call.Request, nameParameter(err, "hub.url"))
		return nil
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
