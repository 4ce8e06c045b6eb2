package web

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/admin"
)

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

func (h *Handler) searchFeeds(r request, op cloud.Operator) (feedSearch, error) {
	text, onlyUnlisted, err := searchTerms(r, "unlisted")
	if err != nil {
		return feedSearch{}, err
	}
	from, err := strconv.ParseInt(cmp.Or(r.form.Get("from"), "0"), 10, 64)
	if err != nil {
		return feedSearch{}, cloud.Errorf(cloud.Invalid, "from must be the next of an earlier answer")
	}
	filter := cloud.FeedFilter{Text: text, Network: r.form.Get("network"), Withheld: onlyUnlisted}
	found, next, err := h.core.Admin.SearchFeeds(r.context(), filter, from)
	if err != nil {
		return feedSearch{}, err
	}
	result := feedSearch{Viewer: op.Token, Feeds: convertAll(found, newFoundFeed)}
	if next != 0 {
		result.Next = strconv.FormatInt(next, 10)
	}
	return result, nil
}

func newFoundFeed(f admin.FoundFeed) foundFeed {
	return foundFeed{
		URL:         f.URL,
		Title:       f.Title,
		Subscribers: f.Subscribers,
		Changes:     f.Version,
		Changed:     f.Changed.UTC(),
		Network:     f.Network,
		Listed:      f.Public,
		Unlisted:    f.Listing == cloud.ListingWithheld,
	}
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

func (h *Handler) searchSubscriptions(r request, op cloud.Operator) (subscriptionSearch, error) {
	text, onlyOwed, err := searchTerms(r, "owed")
	if err != nil {
		return subscriptionSearch{}, err
	}
	from, err := cloud.ParseSubscriptionID(cmp.Or(r.form.Get("from"), "0-0"))
	if err != nil {
		return subscriptionSearch{}, cloud.Errorf(cloud.Invalid, "from %v", err)
	}
	filter := cloud.SubscriptionFilter{Text: text, Owed: onlyOwed}
	found, next, err := h.core.Admin.SearchSubscriptions(r.context(), r.form.Get("url"), filter, from)
	if err != nil {
		return subscriptionSearch{}, err
	}
	result := subscriptionSearch{Viewer: op.Token, Subscriptions: convertAll(found, h.newFoundSubscription)}
	if next != (cloud.SubscriptionID{}) {
		result.Next = next.String()
	}
	return result, nil
}

func (h *Handler) newFoundSubscription(s cloud.SubscriptionEntry) foundSubscription {
	return foundSubscription{
		ID:       s.ID.String(),
		Feed:     s.FeedURL,
		Callback: s.Callback,
		Protocol: s.Protocol.String(),
		Expires:  s.Expires.UTC(),
		Expired:  !s.Expires.After(h.core.Now()),
		Owed:     s.Owed,
		Attempts: s.Attempts,
		Due:      s.Due.UTC(),
	}
}

// searchTerms reads the parameters q and only. Each search allows one value for only, and filtered reports whether the
// request gave it.
func searchTerms(r request, allowedOnly string) (text string, filtered bool, err error) {
	text = r.form.Get("q")
	if len(text) > cloud.MaxURL || strings.ContainsRune(text, 0) {
		return "", false, cloud.Errorf(cloud.Invalid, "q must be text of at most %d bytes", cloud.MaxURL)
	}
	only := r.form.Get("only")
	if only != "" && !strings.EqualFold(only, allowedOnly) {
		return "", false, cloud.Errorf(cloud.Invalid, "only must be %s, or left out", allowedOnly)
	}
	return text, only != "", nil
}
