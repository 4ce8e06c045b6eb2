package outbound

import (
	"bytes"
	"io"
	"net/http"

	"rsscloud/transports/internal/redirect"
)

// RoundTrip makes one small call for code that is written for net/http, under the same guard and limits as Call. It
// follows no redirect, and keeps the first 64 kB of the answer. Every error is a *cloud.Failure.
func (c *Client) RoundTrip(req *http.Request) (*http.Response, error) {
	return transport{c, maxReply}.RoundTrip(req)
}

// Transport is RoundTrip for answers of up to so many bytes.
func (c *Client) Transport(limit int64) http.RoundTripper { return transport{c, limit} }

type transport struct {
	*Client
	limit int64
}

func (c transport) RoundTrip(req *http.Request) (*http.Response, error) {
	r := Request{Method: req.Method, needsHeader: true}
	if req.Body != nil {
		defer req.Body.Close()
		body, err := io.ReadAll(req.Body)
		if err != nil {
			return nil, ioFailure(err)
		}
		r.Body = body
	}
	for name, values := range req.Header {
		for _, value := range values {
			if name != "User-Agent" && (name != "Authorization" || req.URL.User == nil) { // exchange adds those
				r.Header = append(r.Header, Header{name, value})
			}
		}
	}
	chain := redirect.Start(req.URL)
	x, err := c.exchange(req.Context(), &chain, &r, c.timeout)
	if err != nil {
		return nil, err
	}
	defer x.Close()
	body, err := x.readUpTo(c.limit)
	if err != nil {
		return nil, err
	}
	res := *x.res
	res.Request, res.Body = req, io.NopCloser(bytes.NewReader(body))
	return &res, nil
}
