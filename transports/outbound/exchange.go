package outbound

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"rsscloud/cloud"
	"rsscloud/internal/uri"
	"rsscloud/transports/internal/redirect"
)

// http2Memory is how long a server that refused HTTP/1.1 is offered HTTP/2 from the start.
const http2Memory = 24 * time.Hour

// An exchange is one request and its answer, whose body is still to be read. Its buffers are small, as thousands wait
// at once; large bodies bypass them.
type exchange struct {
	pool *pool
	conn *conn

	// The request.
	method      string
	url         *url.URL
	to          endpoint
	header      []Header
	body        []byte
	spilled     cloud.SpilledBody
	background  bool
	needsHeader bool
	poll        bool
	deadline    time.Time // of its chain of redirects, or zero

	// The answer.
	res      *http.Response
	received int64 // bytes of its body, as they came over the wire
	complete bool  // its body was read to the end

	http1
}

var exchanges = sync.Pool{New: func() any {
	x := new(exchange)
	x.in = bufio.NewReaderSize(&x.from, 1024)
	x.sendIfQuietFunc = x.sendIfQuiet
	return x
}}

// exchange sends a request to the URL that a chain of redirects has reached, and reads the head of its answer.
func (c *Client) exchange(ctx context.Context, chain *redirect.Chain, r *Request, timeout time.Duration) (*exchange, error) {
	to, err := endpointOf(chain.URL)
	if err != nil {
		return nil, err
	}
	if name, _, _ := strings.Cut(to.host, ":"); c.dialer.guard.blocks.HasName(name) {
		return nil, blockedByOperator()
	}
	if ctx.Err() != nil {
		return nil, timedOut()
	}
	for _, h := range r.Header {
		if !httpguts.ValidHeaderFieldValue(h.Value) {
			return nil, cloud.Failf(cloud.CauseInternal, "the %s header would hold a control character", h.Name)
		}
	}

	x := exchanges.Get().(*exchange)
	x.pool = c.pool
	x.method, x.url, x.to = r.Method, chain.URL, to
	x.body, x.spilled = r.Body, r.Spilled
	x.background, x.needsHeader, x.poll = r.Background, r.needsHeader, r.poll
	x.deadline = r.deadline
	x.header = append(x.header, Header{"User-Agent", cmp.Or(r.userAgent, c.userAgent)})
	if login := chain.Login(); login != nil {
		x.header = append(x.header, Header{"Authorization", basicAuth(login)})
	}
	if cookie := chain.Cookie(); cookie != "" {
		x.header = append(x.header, Header{"Cookie", cookie})
	}
	x.header = append(x.header, r.Header...)

	err = c.sendOnIdle(ctx, x, timeout)
	if errors.Is(err, errNoIdleConnection) {
		err = c.sendOnNew(ctx, x, timeout)
	}
	if err != nil {
		x.recycle()
		return nil, err
	}
	return x, nil
}

func basicAuth(login *url.Userinfo) string {
	password, _ := login.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(login.Username()+":"+password))
}

var errNoIdleConnection = errors.New("there is no idle connection that still works")

// sendOnIdle tries the request on a connection that was kept. The server may have closed that, or sent something on
// it, before it saw the request. So nothing but an answer or a timeout counts, and anything else is errNoIdleConnection.
func (c *Client) sendOnIdle(ctx context.Context, x *exchange, timeout time.Duration) error {
	x.conn = c.pool.take(ctx, x.to, timeout)
	if x.conn == nil && x.background && x.to.secure && c.pool.awaitRelease(ctx, x.to, x.poll) {
		x.conn = c.pool.take(ctx, x.to, timeout)
	}
	if x.conn == nil {
		return errNoIdleConnection
	}
	if c.dialer.guard.blocks.HasAddr(x.conn.addr) { // since it was dialled
		x.hangUp()
		return errNoIdleConnection
	}
	err := x.roundTrip(true)
	if err == nil && x.res.StatusCode != http.StatusRequestTimeout {
		return nil
	}
	late := x.conn.timedOut.Load()
	x.hangUp()
	if late {
		return timedOut()
	}
	return errNoIdleConnection
}

// sendOnNew makes the request on a new connection. HTTP/2 costs more for one request and more to keep, and most
// servers would choose it. So it is offered only to those that have refused HTTP/1.1.
func (c *Client) sendOnNew(ctx context.Context, x *exchange, timeout time.Duration) error {
	protocols := onlyHTTP1
	if x.to.secure && c.needsHTTP2(x.to) {
		protocols = http2AndOne
	}
	refusedHTTP1 := false
	err := c.connect(ctx, x, timeout, protocols)
	if err == nil {
		refusedHTTP1, err = x.firstRoundTrip()
	}
	if !refusedHTTP1 && !errors.Is(err, errProtocolsRefused) {
		return err
	}

	if retryErr := c.connect(ctx, x, timeout, http2AndOne); retryErr != nil {
		if refusedHTTP1 {
			return err // what the server did with the request says more than the failure of a guess at the reason
		}
		return retryErr
	}
	if x.conn.http2 == nil {
		x.hangUp()
		return err
	}
	c.refusedHTTP1.Set(x.to, c.now())
	_, err = x.firstRoundTrip()
	return err
}

func (c *Client) needsHTTP2(to endpoint) bool {
	refused, ok := c.refusedHTTP1.GetIfPresent(to)
	return ok && c.now().Sub(refused) < http2Memory
}

// connect gives the exchange a new connection.
func (c *Client) connect(ctx context.Context, x *exchange, timeout time.Duration, protocols []string) (err error) {
	x.conn, err = c.pool.open(ctx, x.to, timeout, func() (link, error) { return c.dial(ctx, x, protocols) })
	if err != nil || x.agreedProtocol() != "h2" {
		return err
	}
	x.conn.http2, err = startHTTP2(ctx, x.conn.Conn, x.to)
	if err != nil {
		failure := x.failure(err)
		x.hangUp()
		return failure
	}
	return nil
}

// dial connects to the exchange's endpoint, before the deadline if it has one. The deadline is not put on the whole
// request's context, because the last answer's body may earn time beyond it.
func (c *Client) dial(ctx context.Context, x *exchange, protocols []string) (link, error) {
	options := handshakeOptions{protocols: protocols, background: x.background}
	if x.deadline.IsZero() {
		return c.dialer.dial(ctx, x.to, options)
	}
	ctx, cancel := context.WithDeadline(ctx, x.deadline)
	defer cancel()
	l, err := c.dialer.dial(ctx, x.to, options)
	if err != nil && ctx.Err() != nil {
		return link{}, timedOut()
	}
	return l, err
}

// agreedProtocol is what the server chose in the TLS handshake, or "".
func (x *exchange) agreedProtocol() string {
	if !x.to.secure {
		return ""
	}
	return x.conn.Conn.(*tls.Conn).ConnectionState().NegotiatedProtocol
}

// firstRoundTrip makes the request on a new connection, and hangs up if it fails. It reports whether the failure is
// that of a server which may speak only HTTP/2.
func (x *exchange) firstRoundTrip() (refusedHTTP1 bool, err error) {
	var failure *cloud.Failure
	err = x.roundTrip(false)
	switch {
	case err != nil:
		failure = x.failure(err)
		refusedHTTP1 = x.to.secure && failure.Cause == cloud.CauseBroken && x.agreedProtocol() == ""
	case x.to.secure && x.conn.http2 == nil && asksForOtherVersion(x.res.StatusCode):
		failure = statusFailure(x.res)
		refusedHTTP1 = true
	default:
		return false, nil
	}
	x.hangUp()
	return refusedHTTP1, failure
}

func asksForOtherVersion(status int) bool {
	return status == http.StatusHTTPVersionNotSupported || status == http.StatusUpgradeRequired
}

func (x *exchange) roundTrip(reused bool) error {
	if !x.deadline.IsZero() {
		x.conn.limit(time.Until(x.deadline))
	}
	if x.conn.http2 != nil {
		return x.roundTripHTTP2()
	}
	return x.roundTripHTTP1(reused)
}

func (x *exchange) bodySize() int {
	if x.spilled != nil {
		return x.spilled.Len()
	}
	return len(x.body)
}

// failure describes an error on the exchange's connection.
func (x *exchange) failure(err error) *cloud.Failure {
	if x.conn.timedOut.Load() {
		return timedOut()
	}
	return ioFailure(err)
}

// Read reads the answer's body, without decoding it.
func (x *exchange) Read(p []byte) (int, error) {
	n, err := x.res.Body.Read(p)
	x.received += int64(n)
	ended := errors.Is(err, io.EOF)
	x.complete = ended || x.received == x.res.ContentLength
	if err != nil && !ended {
		return n, x.failure(err)
	}
	return n, err
}

func (x *exchange) readUpTo(limit int64) ([]byte, error) {
	switch n := x.res.ContentLength; {
	case n == 0:
		return nil, nil
	case n > 0 && n <= limit:
		body := make([]byte, n)
		_, err := io.ReadFull(x, body)
		return body, err
	}
	return io.ReadAll(io.LimitReader(x, limit))
}

// discard ends an exchange whose body is of no use, keeping the connection if the body is already here.
func (x *exchange) discard() {
	if n := x.res.ContentLength; x.conn.http2 == nil && n > 0 && n <= int64(x.in.Buffered()) {
		_, _ = io.Copy(io.Discard, x)
	}
	x.Close()
}

// Close frees the connection for another request, or closes it. The exchange must not be used again.
func (x *exchange) Close() {
	reusable := !x.res.Close
	if x.conn.http2 != nil {
		x.res.Body.Close()
	} else {
		reusable = reusable && (x.complete || x.res.Body == http.NoBody) && x.in.Buffered() == 0
	}
	x.conn.mostRead = max(x.conn.mostRead, x.received)
	x.conn.polled = x.poll
	x.pool.release(x.conn, reusable)
	x.recycle()
}

// hangUp closes the connection, and leaves the exchange ready for another.
func (x *exchange) hangUp() {
	x.pool.release(x.conn, false)
	x.conn, x.res = nil, nil
}

func (x *exchange) recycle() {
	clear(x.header)
	x.header = x.header[:0]
	x.conn = nil
	x.url = nil
	x.body = nil
	x.spilled = nil
	x.res = nil
	x.from.R = nil
	x.received, x.complete = 0, false
	exchanges.Put(x)
}

// target is the path and query of the request. url.Parse leaves spaces and non-ASCII bytes in a query as they are.
func (x *exchange) target() string { return uri.EscapeUnprintable(x.url.RequestURI()) }
