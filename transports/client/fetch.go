package client

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/discovery"
	"rsscloud/transports/internal/httpreply"
	"rsscloud/transports/internal/httptime"
)

// A Resource is a fetched feed or page.
type Resource struct {
	discovery.Source
	Header      http.Header
	NotModified bool // whether a conditional request was answered 304, so there is no Body
}

// Age returns how long a cache says that it has held the resource, or zero if no cache says.
func (r Resource) Age() time.Duration { return httptime.Age(r.Header) }

// Freshness returns how long a shared cache may serve the resource without asking for it again.
func (r Resource) Freshness() time.Duration { return httptime.Freshness(r.Header) }

// Fetch reads a feed or page, and follows redirects. The header, which may be nil, is added to the request.
func (c *Client) Fetch(ctx context.Context, url string, header http.Header) (Resource, error) {
	limit := cmp.Or(c.MaxFeed, cloud.DefaultMaxFeed)
	got, err := c.do(ctx, request{method: http.MethodGet, url: strings.TrimSpace(url), header: header, maxReply: limit})
	switch {
	case err != nil:
		return Resource{}, err
	case !httpreply.HasDocument(got.status) && got.status != http.StatusNotModified:
		return Resource{}, &StatusError{Status: got.status}
	case got.tooLarge:
		return Resource{}, fmt.Errorf("it is larger than %d bytes", limit)
	}
	source := discovery.Source{URL: got.url, ContentType: got.header.Get("Content-Type"), Links: got.header["Link"], Body: got.body}
	return Resource{Source: source, Header: got.header, NotModified: got.status == http.StatusNotModified}, nil
}
