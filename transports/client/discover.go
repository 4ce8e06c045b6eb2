package client

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"rsscloud/cloud"
	"rsscloud/discovery"
	"rsscloud/discovery/feed"
	"rsscloud/transports/internal/httpreply"
)

// Protocol is how a service is called, or how it notifies.
type Protocol = cloud.Protocol

// The protocols. The first three are rssCloud's, whose notifications hold only the feed's URL.
const (
	REST   = cloud.REST
	XMLRPC = cloud.XMLRPC
	SOAP   = cloud.SOAP
	WebSub = cloud.WebSub // and PubSubHubbub 0.4: the whole feed
	PuSH   = cloud.PuSH   // PubSubHubbub 0.3: only the new and changed entries
)

// A Service is a cloud or a hub.
type Service struct {
	URL       string // where to subscribe
	Protocol  Protocol
	Procedure string // the method that registers, with XMLRPC and SOAP; by default the usual one
}

// IsHub reports whether the service is a hub, and not an rssCloud server.
func (s Service) IsHub() bool { return s.Protocol.Fat() }

// ServiceOf returns the service that an advertised cloud stands for.
func ServiceOf(c discovery.Cloud) Service {
	switch c.Protocol {
	case discovery.XMLRPC:
		return Service{URL: c.URL, Protocol: XMLRPC, Procedure: c.Procedure}
	case discovery.SOAP:
		return Service{URL: c.URL, Protocol: SOAP, Procedure: c.Procedure}
	default:
		return Service{URL: c.URL, Protocol: REST}
	}
}

// A Resource is a fetched feed or page.
type Resource struct {
	discovery.Source
	Header      http.Header
	NotModified bool // a conditional request was answered 304, so there is no Body
}

// Fetch reads a feed or page, and follows redirects. The header, which may be nil, is added to the request.
func (c *Client) Fetch(ctx context.Context, url string, header http.Header) (Resource, error) {
	limit := cmp.Or(c.MaxFeed, cloud.DefaultMaxFeed)
	got, err := c.do(ctx, request{method: http.MethodGet, url: strings.TrimSpace(url), header: header, limit: limit})
	switch {
	case err != nil:
		return Resource{}, err
	case !httpreply.HasDocument(got.status) && got.status != http.StatusNotModified:
		return Resource{}, &StatusError{got.status}
	case got.cut:
		return Resource{}, fmt.Errorf("it is larger than %d bytes", limit)
	}
	source := discovery.Source{URL: got.url, ContentType: got.header.Get("Content-Type"), Links: got.header["Link"], Body: got.body}
	return Resource{Source: source, Header: got.header, NotModified: got.status == http.StatusNotModified}, nil
}

// A Feed is a feed, or any other resource, with what it advertises.
type Feed struct {
	Asked string // the URL that was requested; URL is where its redirects led
	Resource
	discovery.Advert
}

// Discover reads the feed at url. A page that names no hub of its own stands for the first feed that it links to.
func (c *Client) Discover(ctx context.Context, url string) (Feed, error) {
	f, err := c.discover(ctx, url)
	if err != nil || f.Kind != feed.None || len(f.Hubs) > 0 || len(f.Feeds) == 0 {
		return f, err
	}
	linked, err := c.discover(ctx, f.Feeds[0])
	if err != nil {
		return Feed{}, fmt.Errorf("the page's feed, %s: %w", f.Feeds[0], err)
	}
	return linked, nil
}

func (c *Client) discover(ctx context.Context, url string) (Feed, error) {
	r, err := c.Fetch(ctx, url, nil)
	if err != nil {
		return Feed{}, err
	}
	return Feed{Asked: strings.TrimSpace(url), Resource: r, Advert: discovery.Discover(r.Source)}, nil
}

// Services returns the feed's usable clouds, the preferred first, and then its hubs.
func (f Feed) Services() []Service {
	var all []Service
	for _, c := range f.Clouds {
		if s := ServiceOf(c); c.Err == nil && !slices.Contains(all, s) {
			all = append(all, s)
		}
	}
	for _, hub := range f.Hubs {
		all = append(all, Service{URL: hub, Protocol: WebSub})
	}
	return all
}

// NameAt returns the URL by which a service knows the feed. A hub knows it by its self link (WebSub, section 4).
// rssCloud has no such rule, and its readers give the URL that they were given.
func (f Feed) NameAt(s Service) string {
	if s.IsHub() {
		return f.Topic
	}
	return f.Asked
}

// SameURL reports whether two URLs differ at most in spelling.
func SameURL(a, b string) bool {
	canonicalA, errA := cloud.ParseURL(a)
	canonicalB, errB := cloud.ParseURL(b)
	return errA == nil && errB == nil && canonicalA == canonicalB
}
