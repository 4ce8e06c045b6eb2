package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/console"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/xmltree"
)

// This file has the routes that keep the shapes of the reference server, rsscloud-server.

const referenceTop, referenceMore = 10, 90

type referenceStats struct {
	Generated     time.Time       `json:"generatedAt"`
	Changed       int             `json:"feedsChangedLastWindow"`
	WindowDays    int             `json:"windowDays"`
	Subscribed    int             `json:"feedsWithSubscribers"`
	Hosts         int             `json:"uniqueAggregators"`
	Subscriptions int             `json:"totalActiveSubscriptions"`
	Protocols     map[string]int  `json:"protocolBreakdown"`
	Top           []referenceFeed `json:"topFeeds" doc:"The ten listed feeds with the most subscribers."`
	More          []referenceFeed `json:"moreFeeds" doc:"The next ninety."`
}

type referenceFeed struct {
	URL         string    `json:"url"`
	Subscribers int       `json:"subscriberCount"`
	Changed     time.Time `json:"whenLastUpdate,omitzero"`
	Title       string    `json:"feedTitle"`
}

func (h *Handler) referenceStatsPage() page {
	return page{api: "/stats.json", get: does(h.referenceStats, "The survey, in the reference server's shape")}
}

func (h *Handler) referenceStats(r request) (referenceStats, error) {
	c, err := h.core.PublicStats.Stats(r.context(), referenceTop+referenceMore, true)
	s := referenceStats{
		Generated: c.At.UTC(), Changed: c.Changed, WindowDays: int(console.ChangeWindow / (24 * time.Hour)), Subscribed: c.Subscribed, Hosts: c.Hosts,
		Protocols: map[string]int{},
	}
	for p := range protocolNames {
		s.Protocols[p] = 0
	}
	for p, n := range c.Live {
		s.Protocols[p.String()], s.Subscriptions = n, s.Subscriptions+n
	}
	feeds := []referenceFeed{}
	for _, f := range c.Ranked {
		if f.Subscribers > 0 {
			feeds = append(feeds, referenceFeed{f.URL, f.Subscribers, f.Changed.UTC(), f.Title})
		}
	}
	top := min(referenceTop, len(feeds))
	s.Top, s.More = feeds[:top], feeds[top:]
	return s, err
}

// serveOPML lists the listed feeds, sorted by their text.
func (h *Handler) serveOPML(w http.ResponseWriter, call inbound.Call) error {
	c, err := h.core.PublicStats.Stats(call.Request.Context(), console.MaxRanked, true)
	if err != nil {
		return err
	}
	order := make(map[int64]string, len(c.Ranked))
	for _, f := range c.Ranked {
		order[f.ID] = strings.ToLower(cmp.Or(f.Title, f.URL))
	}
	slices.SortFunc(c.Ranked, func(a, b cloud.FeedSummary) int { return strings.Compare(order[a.ID], order[b.ID]) })
	replyOPML(w, "Feeds at "+h.config.PublicURL, c)
	return nil
}

// replyOPML sends a survey's ranked feeds as a subscription list.
func replyOPML(w http.ResponseWriter, title string, s console.PublicStats) {
	var out strings.Builder
	out.WriteString(`<?xml version="1.0" encoding="UTF-8"?>` + "\n" + `<opml version="2.0"><head><title>` + xmltree.Escape(title) +
		"</title><dateCreated>" + s.At.UTC().Format(http.TimeFormat) + "</dateCreated></head><body>\n")
	for _, f := range s.Ranked {
		out.WriteString(`<outline type="rss" text="` + xmltree.Escape(cmp.Or(f.Title, f.URL)) + `" xmlUrl="` + xmltree.Escape(f.URL))
		if f.Title != "" {
			out.WriteString(`" title="` + xmltree.Escape(f.Title))
		}
		out.WriteString("\"/>\n")
	}
	out.WriteString("</body></opml>\n")
	inbound.Reply(w, http.StatusOK, "text/x-opml; charset=utf-8", out.String())
}
