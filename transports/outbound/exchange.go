package outbound

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"rsscloud/cloud"
)

const (
	maxHead = 64 << 10
	// A body up to this size is copied behind the head, so that one TLS record carries both.
	inlineBody = 2 << 10
	bodySlice  = 512 << 10
)

// An exchange is one request and its answer, whose body is still to be read. Its buffers are small, as thousands wait
// at once; large bodies bypass them.
type exchange struct {
	url      *url.URL
	res      *http.Response
	pool     *pool
	conn     *conn
	complete bool // the answer's body was read to its end

	head, body []byte // of the request; head holds a small body too
	shelved    *cloud.Shelved
	sent       bool
	sendErr    error
	sendOnce   func(fd uintptr) bool
	from       io.LimitedReader
	in         *bufio.Reader
}

var exchanges = sync.Pool{New: func() any {
	x := new(exchange)
	x.in, x.sendOnce = bufio.NewReaderSize(&x.from, 1024), x.send
	return x
}}

func (c *Client) exchange(ctx context.Context, u *url.URL, r *Request, timeout time.Duration) (*exchange, error) {
	to, err := endpointOf(u)
	if err != nil {
		return nil, err
	}
	if name, _, _ := strings.Cut(to.host, ":"); c.dialer.blocks.HasName(name) {
		return nil, blockedByOperator()
	}
	if ctx.Err() != nil {
		return nil, ioFailure(net.ErrClosed)
	}
	x := exchanges.Get().(*exchange)
	if x.head, err = c.appendHead(x.head[:0], u, to.host, r); err != nil {
		return nil, err
	}
	if x.body, x.shelved = r.Body, r.Shelved; len(x.body) <= inlineBody {
		x.head, x.body = append(x.head, x.body...), nil
	}
	x.url, x.pool, x.conn, x.complete = u, c.pool, c.pool.take(ctx, to, timeout), false
	if x.conn != nil && c.dialer.blocks.HasAddr(x.conn.addr) { // since it was dialled
		c.pool.release(x.conn, false)
		x.conn = nil
	}
	for reused := x.conn != nil; ; reused = false {
		if !reused {
			if x.conn, err = c.pool.open(ctx, c.dialer, to, timeout); err != nil {
				x.recycle()
				return nil, err
			}
		}
		err = x.roundTrip()
		// The other side may have closed an idle connection, perhaps with a 408, before it saw this request.
		stale := reused && (err == nil && x.res.StatusCode == http.StatusRequestTimeout ||
			err != nil && x.from.N == maxHead && !errors.Is(err, net.ErrClosed))
		if err == nil && !stale {
			x.from.N = math.MaxInt64
			return x, nil
		}
		c.pool.release(x.conn, false)
		if !stale {
			x.recycle()
			return nil, ioFailure(err)
		}
	}
}

func (x *exchange) roundTrip() error {
	x.from, x.sent = io.LimitedReader{R: x.conn.Conn, N: maxHead}, false
	x.in.Reset(&x.from)
	if x.conn.rested {
		x.send(0) // a wait for the socket would not see an end that has already come
	} else if err := x.conn.raw.Read(x.sendOnce); err != nil {
		return err
	}
	// Read even after a failed write: a server that refuses a large body says why, and then hangs up.
	for {
		var err error
		if x.res, err = http.ReadResponse(x.in, nil); err != nil { //nolint:bodyclose // that would read it to its end; Close hangs up instead
			return errors.Join(x.sendErr, err)
		}
		if x.res.StatusCode/100 != 1 {
			if x.sendErr != nil && x.res.StatusCode/100 == 2 {
				return x.sendErr
			}
			x.res.Close = x.res.Close || x.sendErr != nil
			return nil
		}
	}
}

// send writes the request from inside a wait for the socket to become readable, and is called again when it has. A
// plain write and read would first make a system call to find that the answer is not there yet.
func (x *exchange) send(uintptr) (readable bool) {
	if x.sent {
		return true
	}
	if x.sent = true; x.shelved != nil {
		x.sendErr = x.sendShelved()
		return x.sendErr != nil
	}
	if x.body == nil {
		_, x.sendErr = x.conn.Write(x.head)
		return x.sendErr != nil
	}
	head := x.head
	for slice := range slices.Chunk(x.body, bodySlice) {
		// A large body earns its time slice by slice, so a subscriber that has stopped reading does not hold it long.
		x.conn.allow(timeFor(len(slice)))
		if _, x.sendErr = (&net.Buffers{head, slice}).WriteTo(x.conn.Conn); x.sendErr != nil {
			return true
		}
		head = nil
	}
	return false
}

func (x *exchange) sendShelved() error {
	_, err := x.conn.Write(x.head)
	body, piece := x.shelved.Reader(), make([]byte, min(x.shelved.Len(), 32<<10))
	for left := x.shelved.Len(); err == nil && left > 0; left -= bodySlice {
		x.conn.allow(timeFor(min(left, bodySlice)))
		// The wrapper hides the socket's ReadFrom, which would make a buffer of its own for each slice.
		_, err = io.CopyBuffer(struct{ io.Writer }{x.conn}, io.LimitReader(body, bodySlice), piece)
	}
	return err
}

func (c *Client) appendHead(b []byte, u *url.URL, host string, r *Request) ([]byte, error) {
	b = append(append(b, r.Method...), ' ')
	// url.Parse leaves spaces and non-ASCII bytes in a query as they are.
	for _, char := range []byte(u.RequestURI()) {
		if char <= ' ' || char > '~' {
			const hex = "0123456789ABCDEF"
			b = append(b, '%', hex[char>>4], hex[char&15])
		} else {
			b = append(b, char)
		}
	}
	b = appendHeader(append(b, " HTTP/1.1\r\n"...), "Host", host)
	b = appendHeader(b, "User-Agent", cmp.Or(r.userAgent, c.userAgent))
	if u.User != nil {
		password, _ := u.User.Password()
		b = appendHeader(b, "Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
	}
	for _, h := range r.Header {
		if !httpguts.ValidHeaderFieldValue(h.Value) {
			return b, cloud.Failf(cloud.CauseInternal, "the %s header would hold a control character", h.Name)
		}
		b = appendHeader(b, h.Name, h.Value)
	}
	size := len(r.Body)
	if r.Shelved != nil {
		size = r.Shelved.Len()
	}
	if r.Method != http.MethodGet {
		b = append(strconv.AppendInt(append(b, "Content-Length: "...), int64(size), 10), "\r\n"...)
	}
	return append(b, "\r\n"...), nil
}

func appendHeader(b []byte, name, value string) []byte {
	return append(append(append(append(b, name...), ": "...), value...), "\r\n"...)
}

// Read reads the answer's body.
func (x *exchange) Read(p []byte) (int, error) {
	n, err := x.res.Body.Read(p)
	if x.complete = errors.Is(err, io.EOF); err != nil && !x.complete {
		err = ioFailure(err)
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
	if n := x.res.ContentLength; n > 0 && n <= int64(x.in.Buffered()) {
		_, _ = io.Copy(io.Discard, x)
	}
	x.Close()
}

// Close frees the connection for another request, or closes it. The exchange must not be used again.
func (x *exchange) Close() {
	x.pool.release(x.conn, (x.complete || x.res.Body == http.NoBody) && !x.res.Close && x.in.Buffered() == 0)
	x.recycle()
}

func (x *exchange) recycle() {
	x.url, x.res, x.conn, x.body, x.shelved, x.from.R = nil, nil, nil, nil, nil, nil
	exchanges.Put(x)
}
