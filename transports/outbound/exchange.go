package outbound

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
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

// A wire is the buffers of one request. They are small, as thousands wait at once; large bodies bypass them.
type wire struct {
	out  []byte
	head io.LimitedReader
	in   *bufio.Reader
}

var wires = sync.Pool{New: func() any {
	w := new(wire)
	w.in = bufio.NewReaderSize(&w.head, 1024)
	return w
}}

// An exchange is one request and its answer, whose body is still to be read.
type exchange struct {
	url      *url.URL
	res      *http.Response
	pool     *pool
	conn     *conn
	wire     *wire
	stop     func() bool // of the watch on the request's context
	complete bool        // the body was read to its end
}

func (c *Client) exchange(ctx context.Context, u *url.URL, r Request, deadline time.Time) (*exchange, error) {
	to, err := endpointOf(u)
	if err != nil {
		return nil, err
	}
	w := wires.Get().(*wire)
	if w.out, err = c.appendHead(w.out[:0], u, to.host, r); err != nil {
		return nil, err
	}
	body := r.Body
	if len(body) <= inlineBody {
		w.out, body = append(w.out, body...), nil
	}
	x := &exchange{url: u, pool: c.pool, wire: w, conn: c.pool.take(to)}
	for reused := x.conn != nil; ; reused = false {
		if !reused {
			if x.conn, err = c.pool.open(ctx, c.dialer, to); err != nil {
				wires.Put(w)
				return nil, err
			}
		}
		if err = x.roundTrip(ctx, body, deadline); err != nil && ctx.Err() != nil {
			err = os.ErrDeadlineExceeded
		}
		// The other side may have closed an idle connection, perhaps with a 408, before it saw this request.
		stale := reused && (err == nil && x.res.StatusCode == http.StatusRequestTimeout ||
			err != nil && w.head.N == maxHead && !errors.Is(err, os.ErrDeadlineExceeded))
		if err == nil && !stale {
			w.head.N = math.MaxInt64
			return x, nil
		}
		x.stop()
		c.pool.drop(x.conn)
		if !stale {
			wires.Put(w)
			return nil, ioFailure(err)
		}
	}
}

func (x *exchange) roundTrip(ctx context.Context, body []byte, deadline time.Time) error {
	socket, w := x.conn.Conn, x.wire
	w.head = io.LimitedReader{R: socket, N: maxHead}
	w.in.Reset(&w.head)
	_ = socket.SetDeadline(deadline) // fails only on a closed socket, as the write then does
	x.stop = context.AfterFunc(ctx, x.conn.interrupt)
	writeErr := send(socket, w.out, body, deadline)
	// Read even after a failed write: a server that refuses a large body says why, and then hangs up.
	for {
		var err error
		if x.res, err = http.ReadResponse(w.in, nil); err != nil { //nolint:bodyclose // that would read it to its end; Close hangs up instead
			return errors.Join(writeErr, err)
		}
		if x.res.StatusCode/100 != 1 {
			if writeErr != nil && x.res.StatusCode/100 == 2 {
				return writeErr
			}
			x.res.Close = x.res.Close || writeErr != nil
			return nil
		}
	}
}

// send writes a request. A large body earns its time slice by slice, so a subscriber that has stopped reading does
// not hold it in memory for long.
func send(socket net.Conn, head, body []byte, deadline time.Time) error {
	if body == nil {
		_, err := socket.Write(head)
		return err
	}
	for slice := range slices.Chunk(body, bodySlice) {
		if len(body) > bodySlice {
			deadline = deadline.Add(timeFor(len(slice)))
			_ = socket.SetDeadline(deadline)
		}
		if _, err := (&net.Buffers{head, slice}).WriteTo(socket); err != nil {
			return err
		}
		head = nil
	}
	return nil
}

func (c *Client) appendHead(b []byte, u *url.URL, host string, r Request) ([]byte, error) {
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
	b = appendHeader(b, "User-Agent", c.userAgent)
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
	if r.Method != http.MethodGet {
		b = append(strconv.AppendInt(append(b, "Content-Length: "...), int64(len(r.Body)), 10), "\r\n"...)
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
	if n := x.res.ContentLength; n > 0 && n <= int64(x.wire.in.Buffered()) {
		_, _ = io.Copy(io.Discard, x)
	}
	x.Close()
}

// Close frees the connection for another request, or closes it.
func (x *exchange) Close() {
	if x.stop() && (x.complete || x.res.Body == http.NoBody) && !x.res.Close && x.wire.in.Buffered() == 0 {
		x.pool.put(x.conn)
	} else {
		x.pool.drop(x.conn)
	}
	x.wire.head.R = nil
	wires.Put(x.wire)
}
