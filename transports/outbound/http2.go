package outbound

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync"
)

// http2Window is how much of an answer a server may send ahead of its reader.
const http2Window = 256 << 10

// startHTTP2 has net/http speak HTTP/2 on a TLS connection that has agreed on it.
func startHTTP2(ctx context.Context, secured net.Conn, to endpoint) (*http.ClientConn, error) {
	transport := &http.Transport{
		DialTLSContext:         func(context.Context, string, string) (net.Conn, error) { return secured, nil },
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxHead,
		HTTP2:                  &http.HTTP2Config{MaxReceiveBufferPerStream: http2Window, MaxReadFrameSize: 16 << 10},
	}
	name, port := to.split()
	return transport.NewClientConn(ctx, "https", net.JoinHostPort(name, strconv.Itoa(int(port))))
}

// roundTripHTTP2 needs no context, because the pool closes the socket of a request that is late or cancelled.
func (x *exchange) roundTripHTTP2() (err error) {
	path, query, hasQuery := strings.Cut(x.target(), "?")
	target := &url.URL{Scheme: "https", Host: x.to.host, Path: x.url.Path, RawPath: path, RawQuery: query, ForceQuery: hasQuery}
	request := &http.Request{Method: x.method, URL: target, Header: make(http.Header, len(x.header))}
	for _, h := range x.header {
		request.Header.Add(h.Name, h.Value)
	}
	if x.bodySize() > 0 {
		return x.roundTripWithBody(request)
	}
	x.res, err = x.conn.http2.RoundTrip(request) //nolint:bodyclose // the exchange's Close does that
	return err
}

var errBodyCutShort = errors.New("the server answered with success, but did not take the whole request")

// roundTripWithBody counts a success only once the whole body has been sent. net/http returns as soon as the head of
// the answer arrives, and a server may send that before it reads the body.
func (x *exchange) roundTripWithBody(request *http.Request) (err error) {
	body := &http2Body{from: bytes.NewReader(x.body), conn: x.conn, sent: make(chan bool, 1)}
	if x.spilled != nil {
		body.from = x.spilled.Reader()
	}
	defer body.Close()
	trace := &httptrace.ClientTrace{WroteRequest: func(wrote httptrace.WroteRequestInfo) { body.report(wrote.Err == nil) }}
	request = request.WithContext(httptrace.WithClientTrace(request.Context(), trace))
	request.Body = body
	request.ContentLength = int64(x.bodySize())

	x.res, err = x.conn.http2.RoundTrip(request) //nolint:bodyclose // the exchange's Close does that
	if err != nil {
		return err
	}
	if x.res.StatusCode/100 == 2 && !<-body.sent {
		return errBodyCutShort
	}
	return nil
}

// An http2Body is a request's body, which earns time as it is sent. net/http may go on reading a body after an early
// refusal, when its memory is already in other use. Close prevents that.
type http2Body struct {
	conn *conn
	sent chan bool // says, once the sending has ended, whether all of the body was sent

	mu      sync.Mutex
	from    io.Reader // nil once it is closed
	started bool
}

// report notes how the sending ended. Only the first report counts.
func (b *http2Body) report(whole bool) {
	select {
	case b.sent <- whole:
	default:
	}
}

func (b *http2Body) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.from == nil {
		return 0, http.ErrBodyReadAfterClose
	}
	b.started = true
	n, err := b.from.Read(p)
	b.conn.allow(timeFor(n))
	return n, err
}

func (b *http2Body) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.from = nil
	if !b.started {
		b.report(false) // net/http reports nothing if it fails before it gets to the body
	}
	return nil
}
