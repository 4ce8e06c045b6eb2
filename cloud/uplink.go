package cloud

import (
	"context"
	"strconv"
	"time"

	"rsscloud/discovery"
)

// An Upstream is another cloud or hub, which a feed's publisher pings in place of this one.
type Upstream struct {
	URL       string   `json:"url"`
	Protocol  Protocol `json:"protocol"`
	Procedure string   `json:"procedure,omitempty"`
	Topic     string   `json:"topic"` // the URL by which it knows the feed
}

// A Gateway speaks to upstreams.
type Gateway interface {
	// Upstreams returns the services that the feed at url advertises, the preferred first. It returns none if this cloud
	// is among them.
	Upstreams(url string, a discovery.Advert) []Upstream
	// Ask makes one attempt to subscribe or, in the state UplinkLeaving, to unsubscribe. Its error is a *Failure.
	Ask(ctx context.Context, u Uplink) error
	// Callbacks returns the URL under which this cloud's uplinks are called back. It ends in GatewayPath.
	Callbacks() string
}

// GatewayPath is in every uplink's callback. Clouds know each other's uplinks by it, so it can never change.
const GatewayPath = "/rsscloud-gateway/"

// UplinkState is how far an uplink has got. The numbers are stored.
type UplinkState uint8

// The states of an uplink.
const (
	UplinkAsked   UplinkState = 1 // the upstream has neither granted nor refused it yet
	UplinkGranted UplinkState = 2 // the feed must still be checked for changes from before the grant
	UplinkLive    UplinkState = 3
	UplinkFailed  UplinkState = 4 // the last request failed, though an earlier lease may still hold
	UplinkLeaving UplinkState = 5 // a hub was asked to unsubscribe
)

// An Uplink is this cloud's subscription at a feed's upstream, on behalf of its own readers.
type Uplink struct {
	FeedID  int64
	FeedURL string
	Offers  []Upstream // what the feed advertises now
	Wanted  bool       // by anyone but another cloud's gateway

	Token string // the secret in its callback; empty if the feed has no uplink
	// Secret is what a hub was asked to sign its notifications with, if anything.
	Secret string
	Upstream
	State        UplinkState
	Tries        int // since the last grant
	Due, Expires time.Time
}

// Name returns the end of the uplink's callback.
func (u Uplink) Name() string { return strconv.FormatInt(u.FeedID, 10) + "-" + u.Token }

// An UplinkStep is a change to an uplink.
type UplinkStep struct {
	Uplink
	Record Record // for the feed's history, if it has a Kind
	// If is set for a step that an upstream's call caused. The step is then taken only if the uplink still has this
	// token, and it makes the TaskUplink due.
	If string
}

// A Relay is another ping server, to which confirmed weblog pings are passed on.
type Relay interface {
	URL() string
	// Ping makes one attempt, and returns nil or a *Failure.
	Ping(ctx context.Context, w WeblogChange) error
}
