package outbound

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"

	"rsscloud/cloud"
	"rsscloud/transports/internal/httptime"
)

var (
	accept     = Header{"Accept", "application/rss+xml, application/atom+xml, application/feed+json, application/xml;q=0.9, */*;q=0.8"}
	acceptGzip = Header{"Accept-Encoding", "gzip"}
	// Only a poll is ever conditional: validators with a grain of one second hide a second change in the same second.
	fetchHeader = []Header{accept, acceptGzip, {"Cache-Control", "no-cache"}, {"Pragma", "no-cache"}}
)

// Fetch asks for a fresh copy of a feed or page.
func (c *Client) Fetch(ctx context.Context, rawURL string) (*cloud.Response, error) {
	r := Request{Method: http.MethodGet, URL: rawURL, Header: fetchHeader}
	x, err := c.follow(ctx, &r, anyRedirect)
	if err != nil {
		return nil, err
	}
	return x.response()
}

func anyRedirect(_, _ *url.URL) string { return "" }

// response hands over an exchange as the answer to a fetch.
func (x *exchange) response() (*cloud.Response, error) {
	if x.res.StatusCode/100 != 2 {
		defer x.discard()
		return nil, statusFailure(x.res)
	}
	h := x.res.Header
	body := &feedBody{x: x, from: x}
	res := &cloud.Response{
		URL:         x.url.String(),
		Status:      x.res.StatusCode,
		Addr:        x.conn.addr,
		Body:        body,
		Length:      x.res.ContentLength,
		ContentType: h.Get("Content-Type"),
		Links:       h["Link"],
		Robots:      strings.Join(h["X-Robots-Tag"], ", "),
		Age:         httptime.Age(h),
		MaxAge:      httptime.Freshness(h),
	}
	if strings.HasSuffix(strings.ToLower(h.Get("Content-Encoding")), "gzip") && res.Length != 0 {
		res.Length = -1
		body.unzip = unzippers.Get().(*gzip.Reader)
		body.from = body.unzip
		if err := body.unzip.Reset(x); err != nil {
			body.Close()
			return nil, unpackFailure(err)
		}
	}
	return res, nil
}

var unzippers = sync.Pool{New: func() any { return new(gzip.Reader) }}

// A feedBody earns time by making progress, so a large feed can finish and a trickle cannot hold on.
type feedBody struct {
	x     *exchange
	from  io.Reader
	unzip *gzip.Reader
}

func (b *feedBody) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	b.x.conn.allow(timeFor(n))
	if err != nil && err != io.EOF { //nolint:errorlint // a Reader's end is io.EOF itself
		err = unpackFailure(err)
	}
	return n, err
}

func (b *feedBody) Close() error {
	if b.unzip != nil {
		unzippers.Put(b.unzip)
	}
	b.x.Close()
	return nil
}

func unpackFailure(err error) error {
	if f, ok := errors.AsType[*cloud.Failure](err); ok {
		return f
	}
	return cloud.Failf(cloud.CauseBroken, "its gzip encoding is damaged")
}
