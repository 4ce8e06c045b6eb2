package discovery

import (
	"net/url"
	"strings"

	"rsscloud/discovery/feed"
)

// maxBaseLength limits the length of a base URL, because every relative link that is resolved against it repeats it.
const maxBaseLength = 2048

// A baseURL is the URL that relative references are resolved against.
type baseURL struct{ url *url.URL }

// baseOf returns the URL of s as a base.
func baseOf(s Source) baseURL {
	empty := baseURL{&url.URL{}}
	return empty.rebase(s.URL)
}

// rebase returns the base that applies after a <base> or an xml:base with the value ref. It ignores a ref that is too
// long or is not a URL.
func (b baseURL) rebase(ref string) baseURL {
	if len(ref) > maxBaseLength {
		return b
	}
	u, err := b.url.Parse(strings.TrimSpace(ref))
	if err != nil {
		return b
	}
	return baseURL{u}
}

// resolve returns ref as an absolute http or https URL, or "" if it cannot be one. A ref that is already absolute keeps
// its spelling, because hubs compare topics as strings.
func (b baseURL) resolve(ref string) string {
	ref = strings.TrimSpace(ref)
	if ref == "" {
		return ""
	}
	u, err := url.Parse(ref)
	if err != nil {
		return ""
	}
	if !u.IsAbs() {
		u = b.url.ResolveReference(u)
		ref = u.String()
	}
	isWeb := u.Scheme == "http" || u.Scheme == "https"
	if !isWeb || u.Hostname() == "" {
		return ""
	}
	return ref
}

// resolveRefs resolves a feed's references, each against its own xml:base. It drops repeats and unusable ones.
func (b baseURL) resolveRefs(refs []feed.Ref) []string {
	var urls []string
	for _, ref := range refs {
		inner := b
		for _, xmlBase := range ref.Bases {
			inner = inner.rebase(xmlBase)
		}
		urls = append(urls, inner.resolve(ref.URL))
	}
	return distinct(urls)
}

// distinct drops repeats and empty strings from urls, in place. It returns nil if nothing is left.
func distinct(urls []string) []string {
	seen := map[string]bool{}
	kept := urls[:0]
	for _, u := range urls {
		if u != "" && !seen[u] {
			seen[u] = true
			kept = append(kept, u)
		}
	}
	if len(kept) == 0 {
		return nil
	}
	return kept
}
