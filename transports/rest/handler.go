// Package rest speaks rssCloud by form posts, and takes weblogs.com's form ping.
package rest

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/restwire"
	"rsscloud/transports/rsscloud"
)

// A Handler serves the REST routes.
type Handler struct{ service *rsscloud.Service }

// NewHandler returns a Handler that calls service.
func NewHandler(service *rsscloud.Service) *Handler { return &Handler{service: service} }

// PleaseNotify registers a callback.
func (h *Handler) PleaseNotify(w http.ResponseWriter, call inbound.Call) error {
	return serve(w, call, restwire.RegistrationRoot, func(form inbound.Form) (rsscloud.Result, error) {
		return h.service.PleaseNotify(call, readRequest(form))
	})
}

// Ping takes a ping for a feed.
func (h *Handler) Ping(w http.ResponseWriter, call inbound.Call) error {
	return serve(w, call, restwire.PingRoot, func(form inbound.Form) (rsscloud.Result, error) {
		return h.service.Ping(call, feedURLs(form)...)
	})
}

// PingSite takes a ping for a weblog.
func (h *Handler) PingSite(w http.ResponseWriter, call inbound.Call) error {
	return serve(w, call, restwire.PingRoot, func(form inbound.Form) (rsscloud.Result, error) {
		weblog := cloud.Weblog{Name: form.Get("name"), Site: form.Get("url")}
		return h.service.PingWeblog(call, weblog, form.Get("changesURL"))
	})
}

// RefuseRegistration answers a registration with err.
func RefuseRegistration(w http.ResponseWriter, r *http.Request, err error) {
	reply(w, r, restwire.RegistrationRoot, rsscloud.Failed(err))
}

// RefusePing answers a ping with err.
func RefusePing(w http.ResponseWriter, r *http.Request, err error) {
	reply(w, r, restwire.PingRoot, rsscloud.Failed(err))
}

// serve reads the call's form, passes it to handle, and sends the result.
func serve(w http.ResponseWriter, call inbound.Call, root string, handle func(inbound.Form) (rsscloud.Result, error)) error {
	form, err := call.Form()
	if err != nil {
		return err
	}
	result, err := handle(form)
	if err != nil {
		return err
	}
	reply(w, call.Request, root, result)
	return nil
}

// reply answers in JSON if the caller prefers it. Otherwise it answers in XML, whatever the caller asked for.
func reply(w http.ResponseWriter, r *http.Request, root string, result rsscloud.Result) {
	answer := restwire.Reply{Success: result.Err == nil, Message: result.Message, Feeds: result.Feeds}
	status := inbound.StatusOr(http.StatusOK, result.Err)
	if inbound.Preferred(r.Header["Accept"], inbound.JSON, "application/xml", "text/xml") == inbound.JSON {
		inbound.ReplyError(w, result.Err, status, inbound.JSON, answer.JSON())
		return
	}
	inbound.ReplyError(w, result.Err, status, inbound.XML, answer.XML(root))
}

func readRequest(form inbound.Form) rsscloud.Request {
	_, hasPath := form.Lookup("path")
	return rsscloud.Request{
		// The reference server's documentation and its own form say registerProcedure.
		Procedure: cmp.Or(form.Get("notifyProcedure"), form.Get("registerProcedure")),
		Port:      form.Get("port"),
		Path:      form.Get("path"),
		Protocol:  form.Get("protocol"),
		Domain:    form.Get("domain"),
		URLs:      feedURLs(form),
		NoPath:    !hasPath,
	}
}

// feedURLs returns the values of all fields whose names start with "url", which is the reference server's rule. They
// come in the order of the numbers in their names, after those that have no number.
func feedURLs(form inbound.Form) []string {
	const prefix = "url"
	type numbered struct {
		number int
		url    string
	}
	var fields []numbered
	for _, field := range form {
		if len(field.Name) >= len(prefix) && strings.EqualFold(field.Name[:len(prefix)], prefix) {
			number, _ := strconv.Atoi(strings.Trim(field.Name[len(prefix):], "[]"))
			fields = append(fields, numbered{number: number, url: strings.TrimSpace(field.Value)})
		}
	}
	slices.SortStableFunc(fields, func(a, b numbered) int { return cmp.Compare(a.number, b.number) })
	list := make([]string, len(fields))
	for i, field := range fields {
		list[i] = field.url
	}
	return list
}
