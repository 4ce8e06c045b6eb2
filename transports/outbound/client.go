// Package outbound makes every outgoing request, under one address guard, one budget of sockets, and limits of time
// and size.
//
// It speaks HTTP/1.1 over its own pool of connections, and reads answers with net/http's parser. To a server that
// refuses HTTP/1.1 it speaks HTTP/2, through net/http on a connection of the same pool. docs/architecture.md has the
// measured reasons for not using net/http's Transport.
package outbound

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/maypok86/otter/v2"

	"rsscloud/cloud"
	"rsscloud/transports/internal/httpreply"
	"rsscloud/transports/internal/redirect"
)

const (
	maxReply = 64 << 10
	// slowestLink is the rate, in bytes a second, that earns a large body its time beyond the timeout.
	slowestLink = 128 << 10
	// redirectTimeouts is how many times Config.Timeout all that follows a first redirect may take, lookups and
	// connecting included.
	redirectTimeouts = 3
)

// Config sets up a Client. Its zero value is the default.
type Config struct {
	Allow     []netip.Prefix   // may be reached though not public
	Blocks    *cloud.Blocklist // may not be reached at all
	Proxy     *Proxy           // through which every connection goes, if it is set
	Sockets   int              // idle connections are closed to keep the total under this; see also SpareSockets
	Timeout   time.Duration    // for an answer; half of it for connecting, and half for a TLS handshake
	TLS       *tls.Config
	UserAgent string
	Lookup    LookupFunc       // in place of the system's resolver
	Now       func() time.Time // the clock of certificates and of what is remembered about hosts
}

// A Client makes requests to addresses that strangers chose.
type Client struct {
	dialer        *dialer
	pool          *pool
	timeout       time.Duration
	userAgent     string
	now           func() time.Time
	refusedHTTP1  *otter.Cache[endpoint, time.Time]
	largeDecoders decoderLimit
}

var _ cloud.Fetcher = (*Client)(nil)

// New returns a Client, which must be closed.
func New(cfg Config) *Client {
	cfg.Timeout = cmp.Or(cfg.Timeout, 10*time.Second)
	cfg.Sockets = cmp.Or(cfg.Sockets, 4096)
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	return &Client{
		dialer:        newDialer(cfg),
		pool:          newPool(cfg.Sockets),
		timeout:       cfg.Timeout,
		userAgent:     cmp.Or(cfg.UserAgent, "rsscloud"),
		now:           cfg.Now,
		refusedHTTP1:  newCache[endpoint, time.Time](maxHosts),
		largeDecoders: newDecoderLimit(),
	}
}

// Close closes the idle connections, and the others as their requests end.
func (c *Client) Close() {
	c.pool.close()
	c.dialer.queue.close()
}

// A Header is one line of a request's head.
type Header struct{ Name, Value string }

// A Request is a call to a subscriber or to another server.
type Request struct {
	Method, URL string
	Header      []Header
	Body        []byte
	Spilled     cloud.SpilledBody // if set, in place of Body
	// SameHostRedirects follows redirects that keep the host name, with the same method and body.
	SameHostRedirects bool
	Background        bool // it is one of many, whose TLS handshakes give way to all other work

	userAgent   string    // in place of the Client's
	needsHeader bool      // of a successful answer
	poll        bool      // nobody waits for it, and its host may not be asked again for hours
	deadline    time.Time // of its chain of redirects; zero until the first
}

// A Reply is the answer to a Request.
type Reply struct {
	Status int
	Body   []byte // the first 64 kB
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
	reply := Reply{Status: x.res.StatusCode}
	reply.Body, err = x.readUpTo(maxReply)
	if len(x.res.Header["Content-Encoding"]) > 0 {
		reply.Body = decodeReply(x.res.Header, reply.Body)
	}
	if reply.Status/100 != 2 || httpreply.IsBotChallenge(reply.Status, x.res.Header) {
		return reply, statusFailure(x.res)
	}
	return reply, err
}

// decodeReply decodes the body of a Reply that is in gzip or deflate. It leaves any other body as it is, and a damaged
// one too, since most callers need only the status. Thousands of calls run at once, and a decoder for br or zstd could
// take megabytes for each.
func decodeReply(header http.Header, body []byte) []byte {
	encoding, err := httpreply.EncodingOf(header)
	if err != nil || encoding.HasLargeWindow() {
		return body
	}
	decoded, err := httpreply.ReadAll(header, bytes.NewReader(body), maxReply)
	if err != nil {
		return body
	}
	return decoded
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

// follow makes the request, and again at each redirect. objection returns the reason not to follow one, or "".
func (c *Client) follow(ctx context.Context, r *Request, objection func(from, to *url.URL) string) (*exchange, error) {
	u, err := url.Parse(r.URL)
	if err != nil {
		return nil, cloud.Failf(cloud.CauseBlocked, "its URL is not valid")
	}
	chain := redirect.Start(u)
	timeout := c.timeout // for the answers of all the hops together
	for range redirect.Max + 1 {
		x, err := c.exchange(ctx, &chain, r, timeout)
		if err != nil || !redirect.Is(x.res.StatusCode, x.res.Header) {
			return x, err
		}
		from, res := chain.URL, x.res
		timeout = min(timeout, time.Duration(x.conn.timeLeft.Load()))
		x.discard()
		refusal := "to something that is no URL"
		if chain.Follow(res.Header) == nil {
			refusal = objection(from, chain.URL)
		}
		if refusal != "" {
			f := statusFailure(res)
			f.Detail += ", a redirect " + refusal
			return nil, f
		}
		if r.deadline.IsZero() {
			r.deadline = time.Now().Add(redirectTimeouts * c.timeout)
		}
		if time.Now().After(r.deadline) {
			return nil, timedOut()
		}
	}
	return nil, cloud.Failf(cloud.CauseStatus, "it redirected more than %d times", redirect.Max)
}

func timeFor(bytes int) time.Duration { return time.Duration(bytes) * (time.Second / slowestLink) }
