package web

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/matcher"
	"rsscloud/discovery/entry"
	"rsscloud/track"
	"rsscloud/transports/internal/inbound"
)

const (
	maxMatches   = 20
	excerptRunes = 240
	// maxExcerptMarkup is how many bytes of an entry are read to make its excerpt.
	maxExcerptMarkup = 64 * excerptRunes
)

// Track serves a page of a query's matches as Atom.
func (h *Handler) Track(w http.ResponseWriter, call inbound.Call) error {
	request, err := readTrackRequest(call.Request)
	if err != nil {
		return err
	}
	page, err := h.core.Matcher.Feed(call.Request.Context(), call.Caller, request)
	if err != nil {
		return err
	}
	setDiscoveryLinks(w.Header(), h.config.PublicURL+"/websub", h.core.Matcher.URL(request.Query))
	if page.Next != "" {
		w.Header().Add("Link", "<"+page.Next+`>; rel="next"`)
	}
	// Pages with the same tag can differ in length, so the compressed copy is cached under a hash of the body.
	h.copies.serve(w, call.Request, cloud.ETag(bytes.NewReader(page.Body)), page.Copy, h.core.Now())
	return nil
}

func readTrackRequest(r *http.Request) (request matcher.Request, err error) {
	var queryParts []string
	for part := range strings.SplitSeq(r.URL.RawQuery, "&") {
		position, isPosition := strings.CutPrefix(part, matcher.BeforeParameter+"=")
		if !isPosition {
			queryParts = append(queryParts, part)
			continue
		}
		request.Before, err = matcher.ParsePosition(position)
		if err != nil {
			return request, err
		}
	}
	request.Query, err = track.Decode(strings.Join(queryParts, "&"))
	if err != nil {
		return request, cloud.Errorf(cloud.Invalid, "%v", err)
	}
	_, request.Tag, _ = strings.Cut(r.Header.Get("If-None-Match"), `"`)
	request.Tag, _, _ = strings.Cut(request.Tag, `"`)
	return request, nil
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
		path:      "/trackForm",
		apiPath:   "/api/track",
		templates: []string{"track.html"},
		isForm:    true,
		get: newAction(h.tryQuery, "The latest entries of listed feeds that a track query matches",
			requiredParam("query", "Its terms. Empty, it selects every entry."),
			optionalParam("lat", "The latitude of a radius's centre."),
			optionalParam("lon", "Its longitude."),
			optionalParam("within", "The radius, in km.")),
	}
}

func (h *Handler) tryQuery(r request) (trackResult, error) {
	q, err := inbound.Track(r.form, "query")
	if err != nil {
		return trackResult{}, err
	}
	found, err := h.core.Events.Search(r.context(), r.Caller, q, maxMatches)
	if err != nil {
		return trackResult{}, err
	}
	matches := make([]match, len(found))
	for i, m := range found {
		matches[i] = match{
			Time:      m.Seen.UTC(),
			Title:     m.Entry.Title,
			Link:      m.Entry.Link,
			Excerpt:   excerpt(cmp.Or(m.Entry.Summary, m.Entry.Content)),
			Feed:      m.Source.URL,
			FeedTitle: m.Source.Title,
		}
	}
	// The stream takes the same parameters as the query's feed, except that "query" is called "track".
	streamQuery := "track" + strings.TrimPrefix(q.Encode(), "query")
	return trackResult{
		Query:   q.String(),
		Topic:   h.core.Matcher.URL(q),
		Stream:  h.config.PublicURL + "/events?" + streamQuery,
		Matches: matches,
	}, nil
}

// excerpt returns the start of some HTML as plain text.
func excerpt(markup string) string {
	start := markup[:min(len(markup), maxExcerptMarkup)]
	text := []rune(entry.PlainText(start))
	if len(text) > excerptRunes {
		return string(text[:excerptRunes]) + "…"
	}
	return string(text)
}
