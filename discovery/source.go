// Package discovery reads what a page or a feed advertises: clouds, hubs, its own URL, and a page's feeds. It also
// reads lists of feeds. It opens no connection.
package discovery

// A Source is a fetched page or feed.
type Source struct {
	URL         string // after redirects
	ContentType string
	Links       []string // the Link headers
	Robots      string   // the X-Robots-Tag header
	Body        []byte
}
