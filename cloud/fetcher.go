package cloud

import (
	"context"
	"io"
	"net/netip"
	"time"
)

// A Fetcher reads feeds and pages.
type Fetcher interface {
	// Fetch asks for a fresh copy and follows redirects. Anything but a 2xx is a *Failure, as are the errors of
	// the response's Body, which the caller must close.
	Fetch(ctx context.Context, url string) (*Response, error)
	// Poll is Fetch on behalf of so many readers. If the Validators still hold, its Response has the Status
	// StatusNotModified, and only an Age and a MaxAge besides.
	Poll(ctx context.Context, url string, v Validators, readers int) (*Response, error)
	// Permits returns a *Failure if the URL alone shows that the address guard would refuse it.
	Permits(url string) error
}

// A Response is a feed or page as its origin serves it.
type Response struct {
	URL         string // after redirects
	Status      int
	Addr        netip.Addr    // that answered
	Body        io.ReadCloser // unpacked
	Length      int64         // of Body, or -1 if unknown
	ContentType string
	Links       []string      // the Link headers
	Robots      string        // the X-Robots-Tag headers
	Age         time.Duration // how long a cache has held this copy
	MaxAge      time.Duration // how long a shared cache may hold it
	Validators  Validators    // only after a poll
}

// Validators let an origin tell whether a copy is still current.
type Validators struct {
	ETag         string `json:"etag,omitempty"`
	LastModified string `json:"modified,omitempty"`
	// Racy says that the copy was served within a moment of its Last-Modified. Another change in that second would have
	// the same date and, from WordPress, the same ETag.
	Racy bool `json:"racy,omitempty"`
}
