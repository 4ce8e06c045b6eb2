package web

import (
	"time"

	"github.com/dustin/go-humanize"

	"rsscloud/cloud"
)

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

// Size returns the size of the feed as text, such as "12 kB".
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
	if err != nil {
		return hostingList{}, err
	}
	return hostingList{
		Viewer: op.Token,
		Feeds:  convertAll(feeds, h.newHostedEntry),
		Next:   next,
		Hubs:   convertAll(hubs, newHubEntry),
	}, nil
}

func (h *Handler) newHostedEntry(f cloud.HostedFeed) hostedEntry {
	return hostedEntry{Name: f.Name, URL: h.core.HostedFeeds.URL(f.Name), Bytes: f.Size, By: f.By, Uploaded: f.At.UTC()}
}

func newHubEntry(hub cloud.Hub) hubEntry {
	return hubEntry{Name: hub.Name, Host: hub.Host, URL: hub.URL, Topics: hub.Topics, Added: hub.Created.UTC()}
}

func (h *Handler) unhost(r request, op cloud.Operator) (done, error) {
	name := r.form.Get("name")
	if err := h.core.Uploads.Delete(r.context(), op, name); err != nil {
		return done{}, err
	}
	return done{Target: name, nextPath: h.returnPath(r, "/admin/hosting")}, nil
}
