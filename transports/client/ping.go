package client

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"

	"rsscloud/transports/internal/restwire"
	"rsscloud/transports/internal/soapwire"
)

// ErrNoPing is returned for a cloud whose address does not show where it takes pings. WordPress's RSS Cloud plugin
// is one: it takes none, since it is the blog itself.
var ErrNoPing = errors.New("it has no known address for pings")

// Ping tells a cloud or a hub that a feed has changed, and returns its answer.
func (c *Client) Ping(ctx context.Context, s Service, feed string) (string, error) {
	to, err := s.PingURL()
	if err != nil {
		return "", err
	}
	switch s.Protocol {
	case REST:
		return c.callREST(ctx, to, url.Values{"url": {feed}})
	case XMLRPC:
		return c.callXMLRPC(ctx, to, "rssCloud.ping", feed)
	case SOAP:
		return c.callSOAP(ctx, to, "ping", soapwire.String("url", feed))
	case WebSub, PuSH:
		// WebSub does not say how to publish. Most hubs read hub.url, and some hub.topic.
		return c.callHub(ctx, to, url.Values{"hub.mode": {"publish"}, "hub.url": {feed}, "hub.topic": {feed}})
	}
	return "", unknownProtocol(s.Protocol)
}

// PingURL returns where the service takes pings. A feed names only where to register, and over REST every known
// cloud has "ping" beside "pleaseNotify". A URL that ends in "ping" already is taken as it is.
func (s Service) PingURL() (string, error) {
	if s.Protocol != REST {
		return s.URL, nil
	}
	u, err := url.Parse(s.URL)
	if err != nil {
		return "", fmt.Errorf("the cloud's URL: %w", err)
	}
	trimmed := strings.TrimSuffix(u.Path, "/")
	finalSlash := u.Path[len(trimmed):]
	folder, name := path.Split(trimmed)
	switch strings.ToLower(name) {
	case "ping":
		return s.URL, nil
	case "pleasenotify":
		u.Path = folder + "ping" + finalSlash
		return u.String(), nil
	}
	return "", ErrNoPing
}

// A Weblog is what a weblog ping names.
type Weblog struct {
	Name, Site string
	Feed       string // may be empty
}

// PingWeblog sends weblogs.com's ping to the service's URL, over REST (pingSiteForm), XMLRPC or SOAP.
func (c *Client) PingWeblog(ctx context.Context, s Service, w Weblog) (string, error) {
	switch s.Protocol {
	case REST:
		return c.pingSiteForm(ctx, s.URL, w)
	case XMLRPC:
		return c.pingWeblogXMLRPC(ctx, s.URL, w)
	case SOAP:
		args := []soapwire.Arg{soapwire.String("weblogname", w.Name), soapwire.String("weblogurl", w.Site)}
		if w.Feed != "" {
			args = append(args, soapwire.String("changesurl", w.Feed))
		}
		return c.callSOAP(ctx, s.URL, "ping", args...)
	}
	return "", unknownProtocol(s.Protocol)
}

// pingWeblogXMLRPC calls extendedPing if the weblog has a feed. Like WordPress, it tries the older ping after a fault.
func (c *Client) pingWeblogXMLRPC(ctx context.Context, to string, w Weblog) (string, error) {
	if w.Feed != "" {
		message, err := c.callXMLRPC(ctx, to, "weblogUpdates.extendedPing", w.Name, w.Site, w.Site, w.Feed)
		if !isFault(err) {
			return message, err
		}
	}
	return c.callXMLRPC(ctx, to, "weblogUpdates.ping", w.Name, w.Site)
}

func isFault(err error) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.isFault
}

// pingSiteForm pings with a GET. Its reply has no agreed form, so a page that does not say success="false" counts as
// success.
func (c *Client) pingSiteForm(ctx context.Context, to string, w Weblog) (string, error) {
	query := url.Values{"name": {w.Name}, "url": {w.Site}}
	if w.Feed != "" {
		query.Set("changesURL", w.Feed)
	}
	separator := "?"
	if strings.Contains(to, "?") {
		separator = "&"
	}
	got, err := c.Fetch(ctx, to+separator+query.Encode(), nil)
	if err != nil {
		return "", err
	}
	answer, isReply := restwire.Decode(got.Body, got.ContentType)
	return messageOrRefusal(answer.Success || !isReply, answer.Message)
}
