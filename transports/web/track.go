package web

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/discovery/entry"
	"rsscloud/track"
	"rsscloud/transports/internal/inbound"
)

const (
	shownMatches = 20
	excerptRunes = 240
)

// Track serves a query's latest matches as Atom.
func (h *Handler) Track(w http.ResponseWriter, call inbound.Call) error {
	q, err := track.Decode(call.Request.URL.RawQuery)
	if err != nil {
		return cloud.Errorf(cloud.Invalid, "%v", err)
	}
	feed, err := h.core.Matcher.Feed(call.Request.Context(), call.Caller, q)
	if err != nil {
		return err
	}
	topic := h.core.Matcher.URL(q)
	w.Header().Set("Link", "<"+h.config.PublicURL+`/websub>; rel="hub", <`+topic+`>; rel="self"`)
	h.packer.serve(w, call.Request, topic, feed, h.core.Now())
	return nil
}

type trackResult struct {
	Query   string  `json:"query" doc:"In its canonical form, with any radius."`
	Topic   string  `json:"topic" doc:"The query's Atom feed, to read or subscribe to."`
	Stream  string  `json:"stream" doc:"Its Server-Sent Events."`
	Matches []match `json:"matches" doc:"The latest, newest first."`
}

type match struct {
	Time      time.Time `json:"time" doc:"When the cloud saw it."`
	Title     string    `json:"title"`
	Link      string    `json:"link,omitzero"`
	Excerpt   string    `json:"excerpt" doc:"The start of its text, without markup."`
	Feed      string    `json:"feed"`
	FeedTitle string    `json:"feedTitle"`
}

func (h *Handler) trackPage() page {
	return page{
		path: "/trackForm", api: "/api/track", template: "track.html", form: true,
		get: does(h.tryQuery, "The latest entries of listed feeds that a track query matches",
			param{"query", "Its terms. Empty, it selects every entry.", required},
			param{"lat", "The latitude of a radius's centre.", optional}, param{"lon", "Its longitude.", optional},
			param{"within", "The radius, in km.", optional}),
	}
}

func (h *Handler) tryQuery(r request) (trackResult, error) {
	q, err := inbound.Track(r.form, "query")
	if err != nil {
		return trackResult{}, err
	}
	found, err := h.core.Log.Search(r.context(), r.Caller, q, shownMatches)
	result := trackResult{
		Query: q.String(), Topic: h.core.Matcher.URL(q), Matches: make([]match, len(found)),
		Stream: h.config.PublicURL + "/events?track" + strings.TrimPrefix(q.Encode(), "query"),
	}
	for i, m := range found {
		result.Matches[i] = match{
			Time: m.Seen.UTC(), Title: m.Entry.Title, Link: m.Entry.Link, Excerpt: excerpt(cmp.Or(m.Entry.Summary, m.Entry.Content)),
			Feed: m.Source.URL, FeedTitle: m.Source.Title,
		}
	}
	return result, err
}

func excerpt(markup string) string {
	text := []rune(entry.PlainText(markup[:min(len(markup), 64*excerptRunes)]))
	if len(text) > excerptRunes {
		return string(text[:excerptRunes]) + "…"
	}
	return string(text)
}
