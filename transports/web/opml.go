package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"rsscloud/cloud"
	"rsscloud/cloud/console"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/xmltree"
)

// serveOPML serves the listed feeds in alphabetical order, as the reference server, rsscloud-server, does.
func (h *Handler) serveOPML(w http.ResponseWriter, call inbound.Call) error {
	public, err := h.core.PublicStats.Stats(call.Request.Context(), console.MaxRanked, true)
	if err != nil {
		return err
	}
	sortKeys := make(map[int64]string, len(public.Ranked))
	for _, f := range public.Ranked {
		sortKeys[f.ID] = strings.ToLower(outlineText(f))
	}
	slices.SortFunc(public.Ranked, func(a, b cloud.FeedSummary) int { return strings.Compare(sortKeys[a.ID], sortKeys[b.ID]) })
	replyOPML(w, "Feeds at "+h.config.PublicURL, public)
	return nil
}

// servePopularOPML serves the listed feeds that have the most subscribers.
func (h *Handler) servePopularOPML(w http.ResponseWriter, call inbound.Call) error {
	form, err := call.Form()
	if err != nil {
		return err
	}
	public, err := h.requestedPopular(call.Request.Context(), form)
	if err != nil {
		return err
	}
	replyOPML(w, "Popular feeds at "+h.config.PublicURL, public)
	return nil
}

func outlineText(f cloud.FeedSummary) string { return cmp.Or(f.Title, f.URL) }

// replyOPML sends the ranked feeds of the public stats as an OPML subscription list.
func replyOPML(w http.ResponseWriter, title string, public console.PublicStats) {
	var out strings.Builder
	out.WriteString(`<?xml version="1.0" encoding="UTF-8"?>` + "\n")
	out.WriteString(`<opml version="2.0"><head>`)
	out.WriteString("<title>" + xmltree.Escape(title) + "</title>")
	out.WriteString("<dateCreated>" + public.At.UTC().Format(http.TimeFormat) + "</dateCreated>")
	out.WriteString("</head><body>\n")
	for _, f := range public.Ranked {
		out.WriteString(`<outline type="rss" text="` + xmltree.Escape(outlineText(f)) + `" xmlUrl="` + xmltree.Escape(f.URL) + `"`)
		if f.Title != "" {
			out.WriteString(` title="` + xmltree.Escape(f.Title) + `"`)
		}
		out.WriteString("/>\n")
	}
	out.WriteString("</body></opml>\n")
	inbound.Reply(w, http.StatusOK, "text/x-opml; charset=utf-8", out.String())
}
