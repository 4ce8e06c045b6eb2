package web

import (
	"time"

	"github.com/dustin/go-humanize"

	"rsscloud/cloud"
	"rsscloud/cloud/delivery"
)

type adminOverview struct {
	Viewer        cloud.Token `json:"-"`
	Counted       time.Time   `json:"counted,omitzero" doc:"When all but callers were counted. Absent until the first count has ended."`
	Counting      bool        `json:"counting" doc:"A newer count is under way."`
	Feeds         int64       `json:"feeds"`
	Subscriptions int64       `json:"subscriptions"`
	Owed          int64       `json:"owed" doc:"Notifications that wait for a retry."`
	Bytes         int64       `json:"bytes" doc:"The size of the data."`
	XMPP          string      `json:"xmpp,omitzero" doc:"Whether this node is connected or disconnected. Absent if XMPP is off."`
	Callers       []weight    `json:"callers" doc:"Addresses by their calls in the last 10 to 20 minutes, without those in --unlimited."`
	Networks      []weight    `json:"networks" doc:"Addresses by the feeds that they were the first to want."`
	CallbackHosts []weight    `json:"callbackHosts" doc:"Hosts by their subscriptions."`
	FeedHosts     []weight    `json:"feedHosts" doc:"Hosts by their feeds."`
}

// A weight is one row of a ranking: how much of something a host or an address accounts for.
type weight struct {
	Target  string `json:"target" doc:"A host, an address or an IPv6 /64, as block takes it."`
	Count   int64  `json:"count"`
	Blocked bool   `json:"blocked"`
}

func (h *Handler) overview(r request, op cloud.Operator) (adminOverview, error) {
	usage, err := h.core.Admin.TopUsage(r.context())
	if err != nil {
		return adminOverview{}, err
	}
	return adminOverview{
		Viewer:        op.Token,
		Counted:       usage.At.UTC(),
		Counting:      usage.Counting,
		Feeds:         usage.Feeds,
		Subscriptions: usage.Subscriptions,
		Owed:          usage.Owed,
		Bytes:         usage.Bytes,
		XMPP:          xmppState(h.core.Senders),
		Callers:       convertAll(h.config.Callers(), h.newWeight),
		Networks:      convertAll(usage.Networks, h.newWeight),
		CallbackHosts: convertAll(usage.CallbackHosts, h.newWeight),
		FeedHosts:     convertAll(usage.FeedHosts, h.newWeight),
	}, nil
}

func (h *Handler) newWeight(w cloud.Weight) weight {
	return weight{Target: w.Target, Count: w.Count, Blocked: h.core.Blocks.Current().Covers(w.Target)}
}

func xmppState(senders delivery.Senders) string {
	switch {
	case senders.CanSend(cloud.XMPP):
		return "connected"
	case senders.Has(cloud.XMPP):
		return "disconnected"
	}
	return ""
}

// A ranking is one of the overview's tables.
type ranking struct {
	ID, Title, About, Unit string
	// If Page is set, each row links to that search page, with the row's target in the parameter Param.
	Page, Param string
	Rows        []weight
}

// Rankings returns the tables that the overview shows.
func (o adminOverview) Rankings() []ranking {
	return []ranking{
		{
			ID: "callers", Title: "Busiest callers", Unit: "Calls", Rows: o.Callers,
			About: "In the last 10 to 20 minutes, refused calls too. Addresses in --unlimited are not counted.",
		},
		{
			ID: "networks", Title: "Who adds the most feeds", Unit: "Feeds", Rows: o.Networks,
			About: "Feeds that an address was the first to want.",
			Page:  "/admin/feeds", Param: "network",
		},
		{
			ID: "callback-hosts", Title: "Subscribers’ hosts", Unit: "Subscriptions", Rows: o.CallbackHosts,
			About: "Where notifications go.",
			Page:  "/admin/subscriptions", Param: "q",
		},
		{
			ID: "feed-hosts", Title: "Feeds’ hosts", Unit: "Feeds", Rows: o.FeedHosts,
			About: "Where feeds are fetched.",
			Page:  "/admin/feeds", Param: "q",
		},
	}
}

// Size returns the size of the stored data as text, such as "12 MB".
func (o adminOverview) Size() string { return humanize.Bytes(uint64(o.Bytes)) }
