package web

import (
	"bytes"
	"context"
	"encoding/json"
	"html/template"
	"io/fs"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
)

// A page is one thing that the console shows or does. The same actions serve it as HTML and as JSON.
type page struct {
	path     string // of its HTML, if it has any
	api      string // of its JSON, if it has any
	template string // files in templates/, between spaces, that define "title" and "main"; they are given a view
	// Without get, a GET of path shows the template with no data: an empty form.
	get, post *action
	// form says that the template can do without data, so a refusal is shown above it and nothing typed is lost.
	form bool
	// private says that its actions check a token. Other origins may not read it, and the API's description says so.
	private bool
}

// An action makes a page's data.
type action struct {
	summary string
	params  []param
	result  reflect.Type
	run     func(request) (any, error)
}

// A param is a parameter of an action, which is given no others. So none can be missing from the API's description.
type param struct {
	name, about string
	required    bool
}

const required, optional = true, false

// does makes an action. T's json tags name the fields of the JSON, and its doc tags describe them.
func does[T any](run func(request) (T, error), summary string, params ...param) *action {
	return &action{summary, params, reflect.TypeFor[T](), func(r request) (any, error) { return run(r) }}
}

// A request is a call to an action.
type request struct {
	inbound.Call
	form   inbound.Form
	header http.Header // of the reply
}

func (r request) context() context.Context { return r.Request.Context() }

// A redirector is data whose HTML is another page, so that reloading repeats no POST.
type redirector interface {
	// redirect returns a path without the public URL's prefix, or "" to show the template after all.
	redirect() string
}

// A view is what a template is given.
type view struct {
	Data  any    // the action's result; nil for an empty form, and after a refusal
	Error string // the refusal, which the layout shows
	Form  inbound.Form
	Path  string // the page's own, without the prefix
	JSON  string // the link to the same data, if a GET gives it
}

func (a *action) needsParams() bool {
	return a != nil && slices.ContainsFunc(a.params, func(p param) bool { return p.required })
}

func (a *action) call(w http.ResponseWriter, call inbound.Call) (data any, form inbound.Form, err error) {
	if form, err = call.Form(); err != nil || a == nil {
		return nil, form, err
	}
	form = slices.DeleteFunc(form, func(f inbound.Field) bool {
		return !slices.ContainsFunc(a.params, func(p param) bool { return strings.EqualFold(p.name, f.Name) })
	})
	if data, err = a.run(request{call, form, w.Header()}); err != nil {
		return nil, form, err
	}
	return data, form, nil
}

func (h *Handler) routesOf(p page) (routes []Route) {
	if p.api != "" {
		routes = append(routes, Route{Path: p.api, Get: serveJSON(p.get), Post: serveJSON(p.post), Refuse: RefuseJSON, Public: !p.private, Unblockable: p.private})
	}
	if p.path == "" {
		return routes
	}
	// Parsing waits for the first visitor, so a cloud that has none spends no memory on it.
	own, plain := h.lazyTemplate(p.template), h.lazyTemplate("error.html")
	route := Route{Path: p.path, Get: h.serveHTML(p, p.get, own), Public: !p.private, Unblockable: p.private}
	if p.post != nil {
		route.Post = h.serveHTML(p, p.post, own)
	}
	route.Refuse = func(w http.ResponseWriter, r *http.Request, err error) {
		if inbound.Status(err) == http.StatusUnauthorized {
			http.Redirect(w, r, h.prefix+signInPath, http.StatusSeeOther)
		} else if h.render(w, plain(), view{Path: p.path}, err) != nil {
			inbound.RefuseText(w, r, err)
		}
	}
	return append(routes, route)
}

func serveJSON(a *action) inbound.Serve {
	if a == nil {
		return nil
	}
	return func(w http.ResponseWriter, call inbound.Call) error {
		data, _, err := a.call(w, call)
		if err != nil {
			return err
		}
		return replyJSON(w, data)
	}
}

func replyJSON[T any](w http.ResponseWriter, data T) error {
	body, err := json.MarshalIndent(data, "", "  ")
	if err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "no-store")
	inbound.Reply(w, http.StatusOK, inbound.JSON, string(body)+"\n")
	return nil
}

// RefuseJSON answers a call to the JSON API with err.
func RefuseJSON(w http.ResponseWriter, _ *http.Request, err error) {
	message, _ := json.Marshal(cloud.AsError(err).Message) // a string always encodes
	inbound.ReplyError(w, err, inbound.Status(err), inbound.JSON, `{"error":`+string(message)+"}\n")
}

func (h *Handler) serveHTML(p page, a *action, own func() *template.Template) inbound.Serve {
	return func(w http.ResponseWriter, call inbound.Call) error {
		run := a
		if p.form && call.Request.Method != http.MethodPost && call.Request.URL.RawQuery == "" && a.needsParams() {
			run = nil // the form has yet to be filled in
		}
		data, form, err := run.call(w, call)
		if err != nil && (!p.form || cloud.AsError(err).Code == cloud.Internal) {
			return err
		}
		if to, ok := data.(redirector); ok && to.redirect() != "" {
			http.Redirect(w, call.Request, h.prefix+to.redirect(), http.StatusSeeOther)
			return nil
		}
		v := view{Data: data, Form: form, Path: p.path}
		if data != nil && a == p.get && p.api != "" {
			v.JSON = strings.TrimSuffix(h.prefix+p.api+"?"+call.Request.URL.RawQuery, "?")
		}
		return h.render(w, own(), v, err)
	}
}

func (h *Handler) lazyTemplate(names string) func() *template.Template {
	return sync.OnceValue(func() *template.Template {
		templates, _ := fs.Sub(files, "templates") // it is embedded
		return template.Must(template.New("layout.html").Funcs(h.funcs()).ParseFS(templates, strings.Fields("layout.html "+names)...))
	})
}

// render sends a whole page or nothing.
func (h *Handler) render(w http.ResponseWriter, t *template.Template, v view, refusal error) error {
	if refusal != nil {
		v.Error = sentence(cloud.AsError(refusal).Message)
	}
	var body bytes.Buffer
	if err := t.Execute(&body, v); err != nil {
		return err
	}
	const contentType = "text/html; charset=utf-8"
	header := w.Header()
	header.Set("Content-Security-Policy", h.assets().policy)
	header.Set("Referrer-Policy", "same-origin") // a page's address can hold a private feed's
	header.Set("Cache-Control", "no-store")
	if v.Path != "/" {
		header.Set("X-Robots-Tag", "noindex")
	}
	if refusal != nil {
		inbound.ReplyError(w, refusal, inbound.Status(refusal), contentType, body.String())
	} else {
		inbound.Reply(w, http.StatusOK, contentType, body.String())
	}
	return nil
}
