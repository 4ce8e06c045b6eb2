package cloud

import (
	"context"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"rsscloud/discovery"
	"rsscloud/discovery/feed"
)

// maxUpstreams bounds the services that one feed can have the cloud call.
const maxUpstreams = 4

// An Upstream is another cloud or hub, which a feed's publisher pings in place of this one.
type Upstream struct {
	URL       string   `json:"url"`
	Protocol  Protocol `json:"protocol"`
	Procedure string   `json:"procedure,omitempty"`
	Topic     string   `json:"topic"` // the URL by which it knows the feed
}

// A Gateway speaks to upstreams.
type Gateway interface {
	// Upstreams returns the services that the feed at url advertises, the preferred first; but none if this cloud is
	// among them.
	Upstreams(url string, a discovery.Advert) []Upstream
	// Ask makes one attempt to subscribe or, in the state UplinkLeaving, to unsubscribe. Its error is a *Failure.
	Ask(ctx context.Context, u Uplink) error
	// Callbacks is the URL under which this cloud's uplinks are called back. It ends in GatewayPath.
	Callbacks() string
}

// GatewayPath is in every uplink's callback. Clouds know each other's uplinks by it, so it can never change.
const GatewayPath = "/rsscloud-gateway/"

// UplinkState is how far an uplink has got. The numbers are stored.
type UplinkState uint8

// The states of an uplink.
const (
	UplinkAsked   UplinkState = 1 // and not yet granted or refused
	UplinkGranted UplinkState = 2 // and the feed is still to be checked for what came before
	UplinkLive    UplinkState = 3
	UplinkFailed  UplinkState = 4 // an earlier lease may still hold
	UplinkLeaving UplinkState = 5 // a hub was asked to unsubscribe
)

// An Uplink is this cloud's subscription at a feed's upstream, on behalf of its own readers.
type Uplink struct {
	FeedID  int64
	FeedURL string
	Offers  []Upstream // what the feed advertises now
	Wanted  bool       // by anyone but another cloud's gateway

	Token string // the secret in its callback; "" if the feed has no uplink
	Upstream
	State        UplinkState
	Tries        int // since the last grant
	Due, Expires time.Time
}

// An UplinkStore keeps uplinks. It makes a feed's TaskUplink due whenever the feed's upstreams change, and whenever
// a feed that has some gains or loses a reader.
type UplinkStore interface {
	// Uplink returns what is known of a feed's uplink, even if the feed has gone.
	Uplink(ctx context.Context, feedID int64) (Uplink, error)
	// SaveUplink replaces an uplink, or deletes it if it has no Token.
	SaveUplink(ctx context.Context, s UplinkStep) error
}

// An UplinkStep is a change to an uplink.
type UplinkStep struct {
	Uplink
	Record Record // for the feed's history, if it has a Kind
	// If is set by an upstream's call. The step is then taken only if the uplink still has that token, and it makes the
	// TaskUplink due.
	If string
}

// noteUpstreams adds to a check the feed's upstreams, if what it advertises has changed. Most checks only hash.
func (c *Cloud) noteUpstreams(check *Check, d download, doc feed.Document) {
	g, sum := c.cfg.Gateway, int64(0)
	if hub := discovery.HeaderLink(d.Links, "hub"); g != nil && (hub != "" || doc.AdvertSum != 0) && !c.Owns(check.Feed.URL) {
		h := doc.AdvertSum
		for _, part := range [...]string{hub, discovery.HeaderLink(d.Links, "self"), doc.Self, d.URL, g.Callbacks()} {
			h = xxh3.HashStringSeed(part, h)
		}
		sum = int64(h)
	}
	if check.Snapshot.AdvertSum = sum; sum != check.Feed.AdvertSum && sum != 0 {
		source := discovery.Source{URL: d.URL, ContentType: d.ContentType, Links: d.Links}
		check.Upstreams = slices.DeleteFunc(g.Upstreams(check.Feed.URL, discovery.AdvertOf(source, doc)), func(u Upstream) bool {
			return len(u.URL) > MaxURL || len(u.Topic) > MaxURL || len(u.Procedure) > maxProcedure
		})
		check.Upstreams = check.Upstreams[:min(len(check.Upstreams), maxUpstreams)]
	}
}
