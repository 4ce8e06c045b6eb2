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
	"rsscloud/transports/rsscloud"
)

// A Handler serves the REST routes.
type Handler struct{ service *rsscloud.Service }

// NewHandler returns a Handler that calls service.
func NewHandler(service *rsscloud.Service) *Handler { return &Handler{service: service} }

// PleaseNotify registers a callback.
func (h *Handler) PleaseNotify(w http.ResponseWriter, call inbound.Call) error {
	return serve(w, call, registrationRoot, func(form inbound.Form) (rsscloud.Result, error) {
		return h.service.PleaseNotify(call, request(form))
	})
}

// Ping takes a ping for a feed.
func (h *Handler) Ping(w http.ResponseWriter, call inbound.Call) error {
	return serve(w, call, pingRoot, func(form inbound.Form) (rsscloud.Result, error) {
		return h.service.Ping(call, urls(form)...)
	})
}

// PingSite takes a ping for a weblog.
func (h *Handler) PingSite(w http.ResponseWriter, call inbound.Call) error {
	return serve(w, call, pingRoot, func(form inbound.Form) (rsscloud.Result, error) {
		return h.service.PingWeblog(call, cloud.Weblog{Name: form.Get("name"), Site: form.Get("url")}, form.Get("changesURL"))
	})
}

// RefuseRegistration answers a registration with err.
func RefuseRegistration(w http.ResponseWriter, r *http.Request, err error) {
	reply(w, r, registrationRoot, rsscloud.Failed(err))
}

// RefusePing answers a ping with err.
func RefusePing(w http.ResponseWriter, r *http.Request, err error) {
	reply(w, r, pingRoot, rsscloud.Failed(err))
}

func serve(w http.ResponseWriter, call inbound.Call, root string, do func(inbound.Form) (rsscloud.Result, error)) error {
	form, err := call.Form()
	if err != nil {
		return err
	}
	result, err := do(form)
	if err == nil {
		reply(w, call.Request, root, result)
	}
	return err
}

func request(form inbound.Form) rsscloud.Request {
	_, hasPath := form.Lookup("path")
	return rsscloud.Request{
		// The reference server's documentation and its own form say registerProcedure.
		Procedure: cmp.Or(form.Get("notifyProcedure"), form.Get("registerProcedure")),
		Port:      form.Get("port"),
		Path:      form.Get("path"),
		Protocol:  form.Get("protocol"),
		Domain:    form.Get("domain"),
		URLs:      urls(form),
		NoPath:    !hasPath,
	}
}

// urls returns, in the order of their numbers, the fields whose names start with "url", which is the reference
// server's rule.
func urls(form inbound.Form) []string {
	const prefix = "url"
	type numbered struct {
		number int
		url    string
	}
	var fields []numbered
	for _, field := range form {
		if len(field.Name) >= len(prefix) && strings.EqualFold(field.Name[:len(prefix)], prefix) {
			number, _ := strconv.Atoi(strings.Trim(field.Name[len(prefix):], "[]")) // those without one come first
			fields = append(fields, numbered{number, strings.TrimSpace(field.Value)})
		}
	}
	slices.SortStableFunc(fields, func(a, b numbered) int { return cmp.Compare(a.number, b.number) })
	list := make([]string, len(fields))
	for i, field := range fields {
		list[i] = field.url
	}
	return list
}
