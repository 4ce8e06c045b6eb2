package web

import (
	"context"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"rsscloud/transports/internal/inbound"
)

// A page is one thing that the console shows or does. The same actions serve it as HTML and as JSON.
type page struct {
	path    string // where it is served as HTML; empty if it has no HTML
	apiPath string // where it is served as JSON; empty if it has no JSON
	// templates names the files in templates/ that define "title" and "main". They are given a view.
	templates []string
	// If get is nil, a GET of path shows the templates with no data, which is an empty form.
	get, post *action
	// isForm says that the templates work without data. A refusal is then shown above the form, and the form keeps what
	// the user typed.
	isForm bool
	// private says that the actions check a token. Other origins may not read the page, and the API's description says
	// that it needs a token.
	private bool
}

// routesOf returns the routes that serve a page.
func (h *Handler) routesOf(p page) []Route {
	var routes []Route
	if p.apiPath != "" {
		routes = append(routes, jsonRoute(p))
	}
	if p.path != "" {
		routes = append(routes, h.htmlRoute(p))
	}
	return routes
}

// An action handles a GET or a POST of a page, and returns the page's data.
type action struct {
	summary    string // for the API's description
	params     []param
	resultType reflect.Type
	run        func(request) (any, error)
}

// newAction returns an action that calls run. T's json tags name the fields of the JSON, and its doc tags describe them.
func newAction[T any](run func(request) (T, error), summary string, params ...param) *action {
	return &action{
		summary:    summary,
		params:     params,
		resultType: reflect.TypeFor[T](),
		run:        func(r request) (any, error) { return run(r) },
	}
}

// A request is a call to an action.
type request struct {
	inbound.Call
	form        inbound.Form // only the parameters that the action declares
	replyHeader http.Header
}

func (r request) context() context.Context { return r.Request.Context() }

func (a *action) hasRequiredParams() bool {
	return a != nil && slices.ContainsFunc(a.params, func(p param) bool { return p.required })
}

func (a *action) hasParam(name string) bool {
	return slices.ContainsFunc(a.params, func(p param) bool { return strings.EqualFold(p.name, name) })
}

// call reads the form and runs the action. It returns the form even if the action fails, so that a page can show it
// again. A nil action only reads the form.
func (a *action) call(w http.ResponseWriter, call inbound.Call) (data any, form inbound.Form, err error) {
	form, err = call.Form()
	if err != nil || a == nil {
		return nil, form, err
	}
	form = slices.DeleteFunc(form, func(f inbound.Field) bool { return !a.hasParam(f.Name) })
	data, err = a.run(request{Call: call, form: form, replyHeader: w.Header()})
	if err != nil {
		return nil, form, err
	}
	return data, form, nil
}
