// Package gateway subscribes at other clouds and hubs on behalf of this cloud's readers, and takes their calls.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"rsscloud/cloud"
	"rsscloud/discovery"
	"rsscloud/transports/client"
)

// A Gateway makes the calls to upstreams.
type Gateway struct {
	client    client.Client
	callbacks string
	public    *url.URL
	ports     []string // at which the public URL's host is this cloud
}

var _ cloud.Gateway = (*Gateway)(nil)

// New returns the gateway of the cloud at publicURL, which also answers at cloudPort unless that is zero. Upstreams
// are strangers' URLs, so the transport must guard its addresses.
func New(guarded http.RoundTripper, publicURL string, cloudPort uint16) *Gateway {
	g := &Gateway{client: client.Client{Transport: guarded}, callbacks: publicURL + cloud.GatewayPath, public: parse(publicURL)}
	g.ports = []string{portOf(g.public), strconv.Itoa(int(cloudPort))}
	if g.public.Scheme == "https" || portOf(g.public) == "80" { // an https cloud's <cloud> tag names port 80
		g.ports = append(g.ports, "80", "443")
	}
	return g
}

// parse gives an empty URL for one that is invalid.
func parse(raw string) *url.URL {
	u, _ := url.Parse(raw)
	return cmp.Or(u, new(url.URL))
}

func portOf(u *url.URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}

// Callbacks is the URL under which upstreams call.
func (g *Gateway) Callbacks() string { return g.callbacks }

// Upstreams puts hubs first: they say how long a lease is, retry, and take an unsubscription.
func (g *Gateway) Upstreams(feedURL string, a discovery.Advert) []cloud.Upstream {
	var hubs, clouds []cloud.Upstream
	f := client.Feed{Asked: feedURL, Advert: a}
	for _, s := range f.Services() {
		u := cloud.Upstream{URL: s.URL, Protocol: s.Protocol, Procedure: s.Procedure, Topic: f.NameAt(s)}
		switch {
		case g.isUs(parse(s.URL)):
			return nil
		case parse(u.Topic).User != nil: // a reader's password is not ours to pass on
		case s.IsHub():
			hubs = append(hubs, u)
		default:
			clouds = append(clouds, u)
		}
	}
	return append(hubs, clouds...)
}

// isUs looks at the path too, since a blog on the same host can be its own hub, as at /?pushpress=hub.
func (g *Gateway) isUs(u *url.URL) bool {
	route, under := strings.CutPrefix(u.Path, g.public.Path+"/")
	return under && route != "" && strings.EqualFold(u.Hostname(), g.public.Hostname()) && slices.Contains(g.ports, portOf(u))
}

func isLoopback(u *url.URL) bool {
	addr, err := netip.ParseAddr(u.Hostname())
	return strings.EqualFold(u.Hostname(), "localhost") || err == nil && addr.IsLoopback()
}

// Ask subscribes or unsubscribes, once.
func (g *Gateway) Ask(ctx context.Context, u cloud.Uplink) error {
	if isLoopback(g.public) && !isLoopback(parse(u.URL)) {
		return cloud.Failf(cloud.CauseBlocked, "it was not asked, because it could not call back to %s; set --public-url", g.public.Host)
	}
	ask, sub := g.client.Subscribe, subscription(u)
	if sub.Callback = g.callbacks + u.Name(); u.State == cloud.UplinkLeaving {
		ask = g.client.Unsubscribe
	}
	_, err := ask(ctx, sub)
	if err == nil {
		return nil
	}
	if f, ok := errors.AsType[*cloud.Failure](err); ok {
		return f
	}
	if status, ok := errors.AsType[*client.StatusError](err); ok {
		return &cloud.Failure{Cause: cloud.CauseStatus, Status: status.Status, Detail: err.Error()}
	}
	return cloud.Failf(cloud.CauseRejected, "%v", err)
}

// subscription has no secret: content is never read, so there is nothing for a signature to vouch for.
func subscription(u cloud.Uplink) client.Subscription {
	return client.Subscription{
		Service: client.Service{URL: u.URL, Protocol: u.Protocol, Procedure: u.Procedure}, Feed: u.Topic, Notify: client.REST,
	}
}
