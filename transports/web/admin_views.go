package web

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"rsscloud/cloud"
	"rsscloud/cloud/admin"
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

type weight struct {
	Target  string `json:"target" doc:"A host, an address or an IPv6 /64, as block takes it."`
	Count   int64  `json:"count"`
	Blocked bool   `json:"blocked"`
}

func (h *Handler) overview(r request, op cloud.Operator) (adminOverview, error) {
	usage, err := h.core.Admin.TopUsage(r.context())
	weights := func(all []cloud.Weight) []weight {
		return convertAll(all, func(w cloud.Weight) weight {
			return weight{w.Target, w.Count, h.core.Blocks.Current().Covers(w.Target)}
		})
	}
	return adminOverview{
		Viewer: op.Token, Counted: usage.At.UTC(), Counting: usage.Counting, XMPP: xmppState(h.core.Senders),
		Feeds: usage.Feeds, Subscriptions: usage.Subscriptions, Owed: usage.Owed, Bytes: usage.Bytes,
		Callers: weights(h.config.Callers()), Networks: weights(usage.Networks),
		CallbackHosts: weights(usage.CallbackHosts), FeedHosts: weights(usage.FeedHosts),
	}, err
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
	Page, Param            string // of the search that shows what a row has, if there is one
	Rows                   []weight
}

// Rankings is for the template.
func (o adminOverview) Rankings() []ranking {
	return []ranking{
		{"callers", "Busiest callers", "In the last 10 to 20 minutes, refused calls too. Addresses in --unlimited are not counted.", "Calls", "", "", o.Callers},
		{"networks", "Who adds the most feeds", "Feeds that an address was the first to want.", "Feeds", "/admin/feeds", "network", o.Networks},
		{"callback-hosts", "Subscribers’ hosts", "Where notifications go.", "Subscriptions", "/admin/subscriptions", "q", o.CallbackHosts},
		{"feed-hosts", "Feeds’ hosts", "Where feeds are fetched.", "Feeds", "/admin/feeds", "q", o.FeedHosts},
	}
}

// Size is for the template.
func (o adminOverview) Size() string { return humanize.Bytes(uint64(o.Bytes)) }

type feedSearch struct {
	Viewer cloud.Token `json:"-"`
	Feeds  []foundFeed `json:"feeds" doc:"Up to 50, oldest first."`
	Next   string      `json:"next,omitzero" doc:"If present, the search stopped early, perhaps with no match yet. Give it as from to go on."`
}

type foundFeed struct {
	URL         string    `json:"url"`
	Title       string    `json:"title"`
	Subscribers int       `json:"subscribers"`
	Changes     int64     `json:"changes"`
	Changed     time.Time `json:"changed,omitzero"`
	Network     string    `json:"network,omitzero" doc:"The address that was the first to want it."`
	Listed      bool      `json:"listed"`
	Unlisted    bool      `json:"unlisted" doc:"An operator has unlisted it."`
}

func (h *Handler) searchFeeds(r request, op cloud.Operator) (result feedSearch, err error) {
	filter := cloud.FeedFilter{Network: r.form.Get("network")}
	if filter.Text, filter.Withheld, err = searchTerms(r, "unlisted"); err != nil {
		return result, err
	}
	from, err := strconv.ParseInt(cmp.Or(r.form.Get("from"), "0"), 10, 64)
	if err != nil {
		return result, cloud.Errorf(cloud.Invalid, "from must be the next of an earlier answer")
	}
	found, next, err := h.core.Admin.SearchFeeds(r.context(), filter, from)
	result.Viewer, result.Feeds = op.Token, convertAll(found, func(f admin.FoundFeed) foundFeed {
		return foundFeed{f.URL, f.Title, f.Subscribers, f.Version, f.Changed.UTC(), f.Network, f.Public, f.Listing == cloud.ListingWithheld}
	})
	if next != 0 {
		result.Next = strconv.FormatInt(next, 10)
	}
	return result, err
}

type subscriptionSearch struct {
	Viewer        cloud.Token         `json:"-"`
	Subscriptions []foundSubscription `json:"subscriptions" doc:"Up to 50, feed by feed."`
	Next          string              `json:"next,omitzero" doc:"If present, the search stopped early, perhaps with no match yet. Give it as from to go on."`
}

type foundSubscription struct {
	ID       string    `json:"id"`
	Feed     string    `json:"feed"`
	Callback string    `json:"callback"`
	Protocol string    `json:"protocol"`
	Expires  time.Time `json:"expires"`
	Expired  bool      `json:"expired"`
	Owed     bool      `json:"owed" doc:"It is owed a notification."`
	Attempts int       `json:"attempts,omitzero" doc:"How many at that have failed."`
	Due      time.Time `json:"due,omitzero" doc:"The next."`
}

func (h *Handler) searchSubscriptions(r request, op cloud.Operator) (result subscriptionSearch, err error) {
	var filter cloud.SubscriptionFilter
	if filter.Text, filter.Owed, err = searchTerms(r, "owed"); err != nil {
		return result, err
	}
	from, err := cloud.ParseSubscriptionID(cmp.Or(r.form.Get("from"), "0-0"))
	if err != nil {
		return result, cloud.Errorf(cloud.Invalid, "from %v", err)
	}
	found, next, err := h.core.Admin.SearchSubscriptions(r.context(), r.form.Get("url"), filter, from)
	result.Viewer, result.Subscriptions = op.Token, convertAll(found, func(s cloud.SubscriptionEntry) foundSubscription {
		return foundSubscription{
			s.ID.String(), s.FeedURL, s.Callback, s.Protocol.String(), s.Expires.UTC(), !s.Expires.After(h.core.Now()), s.Owed, s.Attempts, s.Due.UTC(),
		}
	})
	if next != (cloud.SubscriptionID{}) {
		result.Next = next.String()
	}
	return result, err
}

// searchTerms reads q, and whether only has the one value that a search allows.
func searchTerms(r request, value string) (text string, only bool, err error) {
	text, only = r.form.Get("q"), strings.EqualFold(r.form.Get("only"), value)
	switch {
	case len(text) > cloud.MaxURL || strings.ContainsRune(text, 0):
		err = cloud.Errorf(cloud.Invalid, "q must be text of at most %d bytes", cloud.MaxURL)
	case !only && r.form.Get("only") != "":
		err = cloud.Errorf(cloud.Invalid, "only must be %s, or left out", value)
	}
	return text, only, err
}

type blockList struct {
	Viewer cloud.Token  `json:"-"`
	Blocks []blockEntry `json:"blocks" doc:"Newest first."`
}

type blockEntry struct {
	Target string    `json:"target"`
	Note   string    `json:"note"`
	By     string    `json:"by" doc:"The name of the token that made it."`
	Time   time.Time `json:"time"`
}

func (h *Handler) listBlocks(r request, op cloud.Operator) (blockList, error) {
	blocks, err := h.core.Blocks.List(r.context())
	return blockList{op.Token, convertAll(blocks, func(b cloud.Block) blockEntry { return blockEntry{b.Target, b.Note, b.By, b.At.UTC()} })}, err
}

// convertAll never returns nil, which JSON would write as null.
func convertAll[From, To any](all []From, convert func(From) To) []To {
	converted := make([]To, len(all))
	for i, each := range all {
		converted[i] = convert(each)
	}
	return converted
}
