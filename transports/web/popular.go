package web

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/console"
	"rsscloud/transports/internal/inbound"
)

const defaultPopular = "100"

type popularFeeds struct {
	Time  time.Time    `json:"time" doc:"When the subscribers were counted."`
	Feeds []rankedFeed `json:"feeds" doc:"The most subscribed first."`
}

func (h *Handler) popularPage() page {
	return page{api: "/api/popular", get: does(h.popular, "The listed feeds with the most subscribers",
		param{"limit", "How many, from 1 to 5000; 100 by default.", optional})}
}

func (h *Handler) popular(r request) (popularFeeds, error) {
	s, err := h.mostSubscribed(r.Call, r.form)
	p := popularFeeds{Time: s.At.UTC(), Feeds: []rankedFeed{}}
	for _, f := range s.Ranked {
		p.Feeds = append(p.Feeds, rankedFeed{f.URL, f.Title, f.Subscribers, f.Changed.UTC()})
	}
	return p, err
}

func (h *Handler) servePopularOPML(w http.ResponseWriter, call inbound.Call) error {
	form, err := call.Form()
	if err != nil {
		return err
	}
	s, err := h.mostSubscribed(call, form)
	if err == nil {
		replyOPML(w, "Popular feeds at "+h.config.PublicURL, s)
	}
	return err
}

// mostSubscribed returns a survey that ranks only feeds with subscribers, as many as the form asks for.
func (h *Handler) mostSubscribed(call inbound.Call, form inbound.Form) (console.PublicStats, error) {
	limit, err := strconv.Atoi(cmp.Or(form.Get("limit"), defaultPopular))
	if err != nil || limit < 1 || limit > console.MaxRanked {
		return console.PublicStats{}, cloud.Errorf(cloud.Invalid, "limit must be a number from 1 to %d", console.MaxRanked)
	}
	s, err := h.core.PublicStats.Stats(call.Request.Context(), limit, true)
	s.Ranked = slices.DeleteFunc(s.Ranked, func(f cloud.FeedSummary) bool { return f.Subscribers == 0 })
	return s, err
}
