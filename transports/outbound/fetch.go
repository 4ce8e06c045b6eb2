package outbound

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"rsscloud/cloud"
	"rsscloud/transports/internal/httpreply"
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
	r := Request{Method: http.MethodGet, URL: rawURL, Header: fetchHeader, needsHeader: true}
	x, err := c.follow(ctx, &r, anyRedirect)
	if err != nil {
		return nil, err
	}
	return c.response(ctx, x)
}

func anyRedirect(_, _ *url.URL) string { return "" }

// response hands over an exchange as the answer to a fetch.
func (c *Client) response(ctx context.Context, x *exchange) (*cloud.Response, error) {
	if !httpreply.HasDocument(x.res.StatusCode) {
		defer x.discard()
		return nil, statusFailure(x.res)
	}
	body, err := c.openBody(ctx, x)
	if err != nil {
		return nil, err
	}
	h := x.res.Header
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
	if body.decoder != nil {
		res.Length = -1
	}
	return res, nil
}
