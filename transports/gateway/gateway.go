// Package gateway subscribes at other clouds and hubs on behalf of this cloud's readers, and receives their calls.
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
	ports     []string // the ports at which this cloud answers on the public URL's host
}

var _ cloud.Gateway = (*Gateway)(nil)

// New returns the gateway of the cloud at publicURL, which also answers at cloudPort unless that is zero. Strangers
// choose the URLs of upstreams, so the transport must apply the address guard.
func New(guarded http.RoundTripper, publicURL string, cloudPort uint16) *Gateway {
	public := parseOrEmpty(publicURL)
	ports := []string{portOf(public), strconv.Itoa(int(cloudPort))}
	// The <cloud> tag of an https cloud names port 80, so both default ports count as this cloud's.
	if public.Scheme == "https" || portOf(public) == "80" {
		ports = append(ports, "80", "443")
	}
	return &Gateway{
		client:    client.Client{Transport: guarded},
		callbacks: publicURL + cloud.GatewayPath,
		public:    public,
		ports:     ports,
	}
}

// parseOrEmpty returns an empty URL if raw is invalid.
func parseOrEmpty(raw string) *url.URL {
	u, _ := url.Parse(raw)
	return cmp.Or(u, new(url.URL))
}

func portOf(u *url.URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}

// Callbacks returns the prefix of the URLs at which upstreams call this cloud.
func (g *Gateway) Callbacks() string { return g.callbacks }

// Upstreams returns the hubs and clouds that a feed advertises, or none if this cloud is among them. Hubs come first,
// because they state the length of a lease, retry their notifications, and accept requests to unsubscribe.
func (g *Gateway) Upstreams(feedURL string, a discovery.Advert) []cloud.Upstream {
	var hubs, clouds []cloud.Upstream
	f := client.Feed{Asked: feedURL, Advert: a}
	for _, s := range f.Services() {
		u := cloud.Upstream{URL: s.URL, Protocol: s.Protocol, Procedure: s.Procedure, Topic: f.NameAt(s)}
		switch {
		case g.isThisCloud(parseOrEmpty(s.URL)):
			return nil
		case parseOrEmpty(u.Topic).User != nil:
			// The topic holds a reader's password, which must not be passed on.
		case s.IsHub():
			hubs = append(hubs, u)
		default:
			clouds = append(clouds, u)
		}
	}
	return append(hubs, clouds...)
}

// isThisCloud reports whether u is one of this cloud's routes. It compares the path as well as the host, since a blog
// on the same host can be its own hub, as at /?pushpress=hub.
func (g *Gateway) isThisCloud(u *url.URL) bool {
	route, under := strings.CutPrefix(u.Path, g.public.Path+"/")
	if !under || route == "" {
		return false
	}
	return strings.EqualFold(u.Hostname(), g.public.Hostname()) && slices.Contains(g.ports, portOf(u))
}

func isLoopback(u *url.URL) bool {
	if strings.EqualFold(u.Hostname(), "localhost") {
		return true
	}
	addr, err := netip.ParseAddr(u.Hostname())
	return err == nil && addr.IsLoopback()
}

// Ask makes one attempt to subscribe at an upstream, or to unsubscribe if the uplink is leaving.
func (g *Gateway) Ask(ctx context.Context, u cloud.Uplink) error {
	if isLoopback(g.public) && !isLoopback(parseOrEmpty(u.URL)) {
		return cloud.Failf(cloud.CauseBlocked, "it was not asked, because it could not call back to %s; set --public-url", g.public.Host)
	}
	sub := subscription(u)
	sub.Callback = g.callbacks + u.Name()
	sub.Secret = u.Secret
	ask := g.client.Subscribe
	if u.State == cloud.UplinkLeaving {
		ask = g.client.Unsubscribe
	}
	if _, err := ask(ctx, sub); err != nil {
		return asFailure(err)
	}
	return nil
}

// asFailure translates an error of the client for the core.
func asFailure(err error) *cloud.Failure {
	if f, ok := errors.AsType[*cloud.Failure](err); ok {
		return f
	}
	if status, ok := errors.AsType[*client.StatusError](err); ok {
		return &cloud.Failure{Cause: cloud.CauseStatus, Status: status.Status, Detail: err.Error()}
	}
	return cloud.Failf(cloud.CauseRejected, "%v", err)
}

// subscription describes an uplink to the client. It leaves out the secret, because a client.Receiver would drop a
// notification that lacks the signature, and the gateway takes that as a ping.
func subscription(u cloud.Uplink) client.Subscription {
	return client.Subscription{
		Service: client.Service{URL: u.URL, Protocol: u.Protocol, Procedure: u.Procedure},
		Feed:    u.Topic,
		Notify:  client.REST,
	}
}
