package web

import (
	"bytes"
	"html/template"
	"io/fs"
	"net/http"
	"sync"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
)

const (
	htmlType       = "text/html; charset=utf-8"
	layoutTemplate = "layout.html"
	errorTemplate  = "error.html"
)

// A view is what a template is given.
type view struct {
	Data  any    // the action's result; nil for an empty form, and after a refusal
	Error string // the message of a refusal, which the layout shows
	Form  inbound.Form
	Path  string // the page's path, without the public URL's prefix
	JSON  string // a link to the same data as JSON, if a GET can fetch it
}

// A redirector is an action's result that sends a browser to another page, so that reloading does not repeat a POST.
type redirector interface {
	// redirect returns a path without the public URL's prefix, or "" to show the page's own template instead.
	redirect() string
}

// htmlRoute returns the route that serves a page as HTML.
func (h *Handler) htmlRoute(p page) Route {
	pageTemplate := h.lazyTemplate(p.templates...)
	route := Route{
		Path:        p.path,
		Get:         h.serveHTML(p, p.get, pageTemplate),
		Refuse:      h.refuseHTML(p),
		Public:      !p.private,
		Unblockable: p.private,
	}
	if p.post != nil {
		route.Post = h.serveHTML(p, p.post, pageTemplate)
	}
	return route
}

// serveHTML returns a handler that runs one of a page's actions and shows the result.
func (h *Handler) serveHTML(p page, a *action, pageTemplate func() *template.Template) inbound.Serve {
	return func(w http.ResponseWriter, call inbound.Call) error {
		r := call.Request
		toRun := a
		hasInput := r.Method == http.MethodPost || r.URL.RawQuery != ""
		if p.isForm && !hasInput && a.hasRequiredParams() {
			toRun = nil // show the empty form
		}
		data, form, err := toRun.call(w, call)
		// A form shows a refusal itself. Other errors go to the router, which answers with the error page.
		if err != nil && (!p.isForm || cloud.AsError(err).Code == cloud.Internal) {
			return err
		}
		if to, ok := data.(redirector); ok && to.redirect() != "" {
			http.Redirect(w, r, h.prefix+to.redirect(), http.StatusSeeOther)
			return nil
		}
		v := view{Data: data, Form: form, Path: p.path}
		if data != nil && a == p.get && p.apiPath != "" {
			v.JSON = withRawQuery(h.prefix+p.apiPath, r.URL.RawQuery)
		}
		return h.render(w, pageTemplate(), v, err)
	}
}

// refuseHTML returns a function that shows an error page, or sends a visitor who must sign in to the sign-in page.
func (h *Handler) refuseHTML(p page) inbound.Refuse {
	errorPage := h.lazyTemplate(errorTemplate)
	return func(w http.ResponseWriter, r *http.Request, refusal error) {
		if inbound.Status(refusal) == http.StatusUnauthorized {
			http.Redirect(w, r, h.prefix+signInPath, http.StatusSeeOther)
			return
		}
		if err := h.render(w, errorPage(), view{Path: p.path}, refusal); err != nil {
			inbound.RefuseText(w, r, refusal)
		}
	}
}

// lazyTemplate returns a function that parses the layout and the named files when it is first called. A cloud whose
// console has no visitors therefore spends no memory on templates.
func (h *Handler) lazyTemplate(names ...string) func() *template.Template {
	return sync.OnceValue(func() *template.Template {
		return h.parseTemplates(layoutTemplate, append([]string{layoutTemplate}, names...)...)
	})
}

// parseTemplates parses the named files in templates/. Executing the result starts at the file called root.
func (h *Handler) parseTemplates(root string, names ...string) *template.Template {
	dir, _ := fs.Sub(files, "templates") // the directory is embedded, so this cannot fail
	return template.Must(template.New(root).Funcs(h.templateFuncs()).ParseFS(dir, names...))
}

// render sends a page, with the message and status of refusal if that is not nil. If the template fails, render sends
// nothing and returns the error.
func (h *Handler) render(w http.ResponseWriter, t *template.Template, v view, refusal error) error {
	if refusal != nil {
		v.Error = sentence(cloud.AsError(refusal).Message)
	}
	var body bytes.Buffer
	if err := t.Execute(&body, v); err != nil {
		return err
	}
	header := w.Header()
	header.Set("Content-Security-Policy", h.assets().policy)
	header.Set("Referrer-Policy", "same-origin") // a page's address can contain the URL of a private feed
	header.Set("Cache-Control", "no-store")
	if v.Path != "/" {
		header.Set("X-Robots-Tag", "noindex")
	}
	if refusal != nil {
		inbound.ReplyError(w, refusal, inbound.Status(refusal), htmlType, body.String())
	} else {
		inbound.Reply(w, http.StatusOK, htmlType, body.String())
	}
	return nil
}
