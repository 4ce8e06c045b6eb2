package web

import (
	"cmp"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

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
	w.Header().Set("Link", "<"+links.Hub+`>; rel="hub", <`+links.Self+`>; rel="self"`)
	h.packer.serve(w, call.Request, links.Self, feed, h.core.Now())
	return nil
}

func (h *Handler) host(call inbound.Call) (cloud.Operator, error) {
	secret, _ := inbound.Bearer(call.Request)
	return h.core.Uploads.Authorize(call.Request.Context(), secret, hostedName(call), call.Caller.Addr)
}

// VetHosted refuses a body that no token vouches for, before it is read: strangers must not take the room for large ones.
func (h *Handler) VetHosted(call inbound.Call) error {
	r := call.Request
	if r.ContentLength == 0 {
		return nil
	}
	if _, err := h.host(call); err != nil {
		return err
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return inbound.Errorf(http.StatusUnsupportedMediaType, "send the feed as it is, with no Content-Encoding")
	}
	return nil
}

// unconditional refuses a change that depends on what is there. RFC 9110 section 13.2.1 forbids making it regardless.
func unconditional(r *http.Request) error {
	for _, name := range [...]string{"If-Match", "If-None-Match", "If-Unmodified-Since"} {
		if r.Header.Get(name) != "" {
			return cloud.Errorf(cloud.Invalid, "a change of a hosted feed can't be conditional, and nothing has changed; leave out %s", name)
		}
	}
	return nil
}

// PutHosted makes or replaces a hosted feed, and answers with its URL.
func (h *Handler) PutHosted(w http.ResponseWriter, call inbound.Call) error {
	r, name := call.Request, hostedName(call)
	if err := unconditional(r); err != nil {
		return err
	}
	secret, _ := inbound.Bearer(r)
	created, err := h.core.Uploads.Put(r.Context(), hosting.Publisher{Caller: call.Caller, Secret: secret}, name, r.Header.Get("Content-Type"), call.Body)
	if err != nil {
		return err
	}
	url, status := h.core.HostedFeeds.URL(name), http.StatusOK
	if created {
		w.Header().Set("Location", url)
		status = http.StatusCreated
	}
	inbound.Reply(w, status, inbound.Text, url+"\n")
	return nil
}

// DeleteHosted deletes a hosted feed.
func (h *Handler) DeleteHosted(w http.ResponseWriter, call inbound.Call) error {
	by, err := h.host(call)
	if err = cmp.Or(err, unconditional(call.Request)); err == nil {
		err = h.core.Uploads.Delete(call.Request.Context(), by, hostedName(call))
	}
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// RefuseHosted answers in plain text, and asks for a token where one is needed (RFC 6750 section 3).
func RefuseHosted(w http.ResponseWriter, r *http.Request, err error) {
	if inbound.Status(err) == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="rsscloud"`)
	}
	inbound.RefuseText(w, r, err)
}

type hostingList struct {
	Viewer cloud.Token   `json:"-"`
	Feeds  []hostedEntry `json:"feeds" doc:"Hosted feeds, by name, 100 at a time."`
	Next   string        `json:"next,omitzero" doc:"Where to go on, as from."`
	Hubs   []hubEntry    `json:"hubs" doc:"Branded hubs, by name."`
}

type hostedEntry struct {
	Name     string    `json:"name"`
	URL      string    `json:"url"`
	Bytes    int       `json:"bytes" doc:"As uploaded."`
	By       string    `json:"by" doc:"The name of the token of its last upload."`
	Uploaded time.Time `json:"uploaded"`
}

// Size is for the template.
func (e hostedEntry) Size() string { return humanize.Bytes(uint64(max(e.Bytes, 0))) }

type hubEntry struct {
	Name   string    `json:"name"`
	Host   string    `json:"host"`
	URL    string    `json:"url,omitzero" doc:"Absent for a hub at the cloud's own host, which is not served."`
	Topics []string  `json:"topics"`
	Added  time.Time `json:"added"`
}

func (h *Handler) listHosting(r request, op cloud.Operator) (hostingList, error) {
	feeds, next, err := h.core.HostedFeeds.List(r.context(), r.form.Get("from"))
	if err != nil {
		return hostingList{}, err
	}
	hubs, err := h.core.BrandedHubs.List(r.context())
	return hostingList{
		Viewer: op.Token, Next: next,
		Feeds: convertAll(feeds, func(f cloud.HostedFeed) hostedEntry {
			return hostedEntry{f.Name, h.core.HostedFeeds.URL(f.Name), f.Size, f.By, f.At.UTC()}
		}),
		Hubs: convertAll(hubs, func(b cloud.Hub) hubEntry { return hubEntry{b.Name, b.Host, b.URL, b.Topics, b.Created.UTC()} }),
	}, err
}

func (h *Handler) unhost(r request, op cloud.Operator) (done, error) {
	name := r.form.Get("name")
	return done{name, h.back(r, "/admin/hosting")}, h.core.Uploads.Delete(r.context(), op, name)
}
