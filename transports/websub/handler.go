// Package websub is the hub: WebSub, and PubSubHubbub 0.3 and 0.4.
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
	case "publish":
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

func (h *Handler) subscribe(w http.ResponseWriter, call inbound.Call, form inbound.Form, mode cloud.Mode) error {
	intent, sync, err := readIntent(form, mode)
	if err != nil {
		return err
	}
	intent.Hub = hubOf(call)
	if retrieve, err := readFlag(form, "retrieve"); err != nil {
		return err
	} else if retrieve && mode == cloud.Subscribe {
		return h.subscribeAndRetrieve(w, call, form, intent, sync)
	}
	ask, status := h.core.Hub.Request, http.StatusAccepted
	if sync {
		ask, status = h.core.Hub.Confirm, http.StatusNoContent
	}
	if err := ask(call.Request.Context(), call.Caller, intent); err != nil {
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
	// The ping of an unreadable feed is kept, and PHP's publisher library takes nothing but 204 for success.
	err = h.core.Checker.Ping(call.Request.Context(), call.Caller, urls...)
	if err != nil && cloud.AsError(err).Code != cloud.Unreadable {
		inbound.RefuseText(w, call.Request, nameParameter(err, "hub.url"))
		return nil
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// nameParameter makes one of the core's refusals name the parameter at fault; feed is the one that held the feed's URL.
func nameParameter(err error, feed string) error {
	e := *cloud.AsError(err)
	switch {
	case hasSubject(err):
		return nameSubject(err)
	case e.Code == cloud.NoConsent:
		e.Message = "hub.callback did not confirm: " + e.Message
	case e.Code == cloud.Invalid, e.Code == cloud.Forbidden:
		e.Message = feed + " is refused: " + e.Message
	}
	return &e
}

// nameSubject is nameParameter for the refusals that start with the name of what is wrong. It leaves the others alone.
func nameSubject(err error) error {
	if !hasSubject(err) {
		return err
	}
	e := *cloud.AsError(err)
	e.Message = "hub." + e.Message
	return &e
}

func hasSubject(err error) bool {
	subject, _, _ := strings.Cut(cloud.AsError(err).Message, " ")
	return subject == "topic" || subject == "callback" || subject == "url"
}

func invalid(format string, args ...any) error { return cloud.Errorf(cloud.Invalid, format, args...) }
