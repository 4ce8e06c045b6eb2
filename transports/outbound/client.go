// Package outbound makes every outgoing request, under one address guard, one budget of sockets, and limits of time
// and size.
//
// It speaks HTTP/1.1 over its own pool of connections, and reads answers with net/http's parser. A cloud talks to
// thousands of hosts at once: net/http's Transport keeps two goroutines for each connection and costs twice the time
// for each notification, and neither it nor fasthttp bounds the sockets open to all hosts together.
package outbound

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"rsscloud/cloud"
)

const (
	maxReply     = 64 << 10
	maxRedirects = 10
	// slowestLink is the rate, in bytes a second, that earns a large body its time beyond the timeout.
	slowestLink = 128 << 10
)

// Config sets up a Client. Its zero value is the default.
type Config struct {
	Allow     []netip.Prefix   // may be reached though not public
	Blocks    *cloud.Blocklist // may not be reached at all
	Sockets   int              // idle connections are closed to keep the total under this
	Timeout   time.Duration    // for an answer; half of it for connecting
	TLS       *tls.Config
	UserAgent string
	Lookup    func(ctx context.Context, host string) ([]netip.Addr, error) // in place of the system's resolver
}

// A Client makes requests to addresses that strangers chose.
type Client struct {
	dialer    *dialer
	pool      *pool
	timeout   time.Duration
	userAgent string
}

var _ cloud.Fetcher = (*Client)(nil)

// New returns a Client, which must be closed.
func New(cfg Config) *Client {
	timeout := cmp.Or(cfg.Timeout, 10*time.Second)
	return &Client{
		dialer:    newDialer(cfg, timeout/2),
		pool:      newPool(cmp.Or(cfg.Sockets, 4096)),
		timeout:   timeout,
		userAgent: cmp.Or(cfg.UserAgent, "rsscloud"),
	}
}

// Close closes the idle connections, and the others as their requests end.
func (c *Client) Close() {
	c.pool.close()
	c.dialer.names.StopAllGoroutines()
}

// A Header is one line of a request's head.
type Header struct{ Name, Value string }

// A Request is a call to a subscriber or to another server.
type Request struct {
	Method, URL string
	Header      []Header
	Body        []byte
	Shelved     *cloud.Shelved // if set, in place of Body
	// SameHostRedirects follows redirects that keep the host name, with the same method and body.
	SameHostRedirects bool

	userAgent string // in place of the Client's
}

// A Reply is the answer to a Request.
type Reply struct {
	Status      int
	ContentType string
	Body        []byte // the first 64 kB
}

// Call makes one request. Every error is a *cloud.Failure. Any status but 2xx is one too, and the Reply is then still
// filled, because SOAP's faults come with a 500.
func (c *Client) Call(ctx context.Context, r Request) (Reply, error) {
	x, err := c.follow(ctx, &r, func(from, to *url.URL) string {
		switch {
		case !r.SameHostRedirects:
			return "which is not followed"
		case !strings.EqualFold(from.Hostname(), to.Hostname()):
			return "to another host, which is not followed"
		case from.Scheme == "https" && to.Scheme != "https":
			return "from https to http, which is not followed"
		}
		return ""
	})
	if err != nil {
		return Reply{}, err
	}
	defer x.Close()
	reply := Reply{Status: x.res.StatusCode, ContentType: x.res.Header.Get("Content-Type")}
	reply.Body, err = x.readUpTo(maxReply)
	if reply.Status/100 != 2 {
		return reply, statusFailure(x.res)
	}
	return reply, err
}

// Challenge sends a GET to callback, with query after the callback's own untouched query (WebSub section 5.3), and
// wants challenge echoed. With an empty challenge, any 2xx passes.
func (c *Client) Challenge(ctx context.Context, callback, query, challenge string, sameHostRedirects bool) error {
	callback, _, _ = strings.Cut(callback, "#")
	switch {
	case !strings.Contains(callback, "?"):
		callback += "?"
	case !strings.HasSuffix(callback, "?"):
		callback += "&"
	}
	reply, err := c.Call(ctx, Request{Method: http.MethodGet, URL: callback + query, SameHostRedirects: sameHostRedirects})
	if err != nil || challenge == "" {
		return err
	}
	// PHP files saved with a byte order mark print it before their output.
	echo := strings.TrimSpace(strings.TrimPrefix(string(reply.Body), "\ufeff"))
	switch {
	case echo == challenge:
		return nil
	case strings.Contains(echo, challenge):
		return cloud.Failf(cloud.CauseRejected, "its answer held more than the challenge")
	}
	return cloud.Failf(cloud.CauseRejected, "its answer was not the challenge")
}

// follow makes the request, and again at each redirect that objection has nothing to say about.
func (c *Client) follow(ctx context.Context, r *Request, objection func(from, to *url.URL) string) (*exchange, error) {
	u, err := url.Parse(r.URL)
	if err != nil {
		return nil, cloud.Failf(cloud.CauseBlocked, "its URL is not valid")
	}
	timeout := c.timeout // for all the hops together
	for range maxRedirects + 1 {
		x, err := c.exchange(ctx, u, r, timeout)
		if err != nil || !isRedirect(x.res) {
			return x, err
		}
		res := x.res
		timeout = min(timeout, time.Duration(x.conn.left.Load()))
		x.discard()
		refusal := "to something that is no URL"
		to, err := u.Parse(res.Header.Get("Location"))
		if err == nil {
			refusal = objection(u, to)
		}
		if refusal != "" {
			f := statusFailure(res)
			f.Detail += ", a redirect " + refusal
			return nil, f
		}
		u = to
	}
	return nil, cloud.Failf(cloud.CauseStatus, "it redirected more than %d times", maxRedirects)
}

func timeFor(bytes int) time.Duration { return time.Duration(bytes) * (time.Second / slowestLink) }

func isRedirect(res *http.Response) bool {
	return res.StatusCode/100 == 3 && res.StatusCode != http.StatusNotModified && res.Header.Get("Location") != ""
}
