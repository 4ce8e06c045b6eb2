package cloud

import (
	"context"
	"io"
	"time"
)

// A Fetcher reads feeds and pages.
type Fetcher interface {
	// Fetch asks for a fresh copy and follows redirects. Anything but a 2xx is a *Failure, as are the errors of
	// the response's Body, which the caller must close.
	Fetch(ctx context.Context, url string) (*Response, error)
	// Permits returns a *Failure if the URL alone shows that the address guard would refuse it.
	Permits(url string) error
}

// A Response is a feed or page as its origin serves it.
type Response struct {
	URL         string        // after redirects
	Body        io.ReadCloser // unpacked
	Length      int64         // of Body, or -1 if unknown
	ContentType string
	Links       []string      // the Link headers
	Robots      string        // the X-Robots-Tag headers
	Age         time.Duration // how long a cache has held this copy
	MaxAge      time.Duration // how long a shared cache may hold it
}
