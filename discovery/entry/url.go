package entry

import (
	"net/url"
	"strings"

	"rsscloud/internal/uri"
)

// maxURLLength limits the length of a URL, because every relative link repeats its base.
const maxURLLength = 8 << 10

// A baseURL is the URL that relative references are resolved against.
type baseURL struct {
	url  *url.URL
	text string
}

// baseOf returns a feed's URL as a base. It leaves out the login and the query, either of which may be a secret that
// must not be copied into links.
func baseOf(feedURL string) baseURL {
	empty := baseURL{url: &url.URL{}}
	feedURL, _, _ = strings.Cut(uri.WithoutLogin(feedURL), "?")
	return empty.rebase(feedURL)
}

// rebase returns the base that applies after an xml:base with the value ref. It ignores a ref that is unusable.
func (b baseURL) rebase(ref string) baseURL {
	if u := b.parse(ref); u != nil {
		return baseURL{u, u.String()}
	}
	return b
}

// resolve returns ref as an absolute URL, or "" if it is unusable.
func (b baseURL) resolve(ref string) string {
	if len(ref) <= maxURLLength && uri.IsPlainWebURL(ref) {
		return ref
	}
	if u := b.parse(ref); u != nil {
		return u.String()
	}
	return ""
}

// parse returns ref as an absolute URL, or nil if it is unusable.
func (b baseURL) parse(ref string) *url.URL {
	ref = strings.TrimSpace(ref)
	if ref == "" || len(ref) > maxURLLength {
		return nil
	}
	u, err := b.url.Parse(uri.EscapeIRI(ref))
	if err != nil || !u.IsAbs() {
		return nil
	}
	// These schemes would run code in a reader that shows the link.
	if u.Scheme == "javascript" || u.Scheme == "vbscript" || u.Scheme == "data" {
		return nil
	}
	return u
}

// asIRI returns id if it is a valid Atom id as it stands (RFC 4287 section 4.2.6), and otherwise "".
func asIRI(id string) string {
	if !uri.HasScheme(id) {
		return ""
	}
	if uri.IsPlainWebURL(id) {
		return id
	}
	u, err := url.Parse(id)
	if err != nil || !u.IsAbs() || uri.EscapeIRI(id) != id {
		return ""
	}
	return id
}
