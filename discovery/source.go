// Package discovery reads what a page or a feed advertises: clouds, hubs, its own URL, and a page's feeds. It opens
// no connection.
package discovery

import (
	"net/url"
	"strings"
)

// A Source is a fetched page or feed.
type Source struct {
	URL         string // after redirects
	ContentType string
	Links       []string // the Link headers
	Robots      string   // X-Robots-Tag
	Body        []byte
}

// maxBase bounds a base URL, since every relative link repeats it.
const maxBase = 2048

// A base is what references are resolved against.
type base struct{ url *url.URL }

func baseOf(s Source) base { return base{&url.URL{}}.under(s.URL) }

// under returns the base that ref sets within b. One that is unusable changes nothing.
func (b base) under(ref string) base {
	if len(ref) > maxBase {
		return b
	}
	u, err := b.url.Parse(strings.TrimSpace(ref))
	if err != nil {
		return b
	}
	return base{u}
}

// resolve returns ref as an absolute http or https URL, or "". One that is absolute keeps its spelling, because hubs
// compare topics as strings.
func (b base) resolve(ref string) string {
	ref = strings.TrimSpace(ref)
	u, err := url.Parse(ref)
	if err != nil || ref == "" {
		return ""
	}
	if !u.IsAbs() {
		u = b.url.ResolveReference(u)
		ref = u.String()
	}
	if u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return ""
	}
	return ref
}

// distinct drops repeats and empty strings, in place.
func distinct(urls []string) []string {
	seen := map[string]bool{"": true}
	kept := urls[:0]
	for _, u := range urls {
		if !seen[u] {
			seen[u] = true
			kept = append(kept, u)
		}
	}
	if len(kept) == 0 {
		return nil
	}
	return kept
}
