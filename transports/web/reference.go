package web

import (
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/console"
)

// These are the lengths of the two lists of feeds in referenceStats.
const (
	referenceTop  = 10
	referenceMore = 90
)

// referenceStats is the public stats in the JSON format of the reference server, rsscloud-server.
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
	return page{
		apiPath: "/stats.json",
		get:     newAction(h.referenceStats, "The survey, in the reference server's shape"),
	}
}

func (h *Handler) referenceStats(r request) (referenceStats, error) {
	public, err := h.mostSubscribed(r.context(), referenceTop+referenceMore)
	if err != nil {
		return referenceStats{}, err
	}
	feeds := convertAll(public.Ranked, newReferenceFeed)
	top := min(referenceTop, len(feeds))
	result := referenceStats{
		Generated:  public.At.UTC(),
		Changed:    public.Changed,
		WindowDays: int(console.ChangeWindow / (24 * time.Hour)),
		Subscribed: public.Subscribed,
		Hosts:      public.Hosts,
		Protocols:  map[string]int{},
		Top:        feeds[:top],
		More:       feeds[top:],
	}
	// Every protocol is listed, even one that has no subscriptions.
	for name := range protocolNames {
		result.Protocols[name] = 0
	}
	for protocol, n := range public.Live {
		result.Protocols[protocol.String()] = n
		result.Subscriptions += n
	}
	return result, nil
}

func newReferenceFeed(f cloud.FeedSummary) referenceFeed {
	return referenceFeed{URL: f.URL, Subscribers: f.Subscribers, Changed: f.Changed.UTC(), Title: f.Title}
}
