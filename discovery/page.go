package discovery

import (
	"strings"

	"rsscloud/discovery/feed"
)

// A Page is what an HTML page links to. Its URLs are absolute, http or https, and not repeated.
type Page struct {
	Feeds   []string // the feeds that the page advertises, in order
	Links   []string // the target of every <a> and <link>, up to 20,000
	NoIndex bool     // the page asks not to be listed
}

// ReadPage reads a page. If s is not HTML, the result has no Feeds and no Links.
func ReadPage(s Source) Page {
	page := Page{NoIndex: forbidsIndexing(s.Robots)}
	if !isHTML(s) {
		return page
	}
	if feed.Scan(s.Body, s.ContentType).Kind != feed.None { // PHP serves feeds as text/html by default.
		return page
	}
	doc := readHTML(s)
	page.NoIndex = page.NoIndex || doc.noIndex
	page.Feeds = doc.linkURLs(link.isFeed)
	page.Links = doc.linkURLs(func(link) bool { return true })
	return page
}

// forbidsIndexing reports whether the rules of an X-Robots-Tag header or a <meta name=robots> element forbid listing
// the page. A rule for one named crawler counts too, because in doubt it is safer not to list a page.
func forbidsIndexing(rules string) bool {
	isSeparator := func(r rune) bool { return r <= ' ' || strings.ContainsRune(",;:", r) }
	previous := ""
	for word := range strings.FieldsFuncSeq(strings.ToLower(rules), isSeparator) {
		if word == "noindex" {
			return true
		}
		if word == "none" && previous != "max-image-preview" {
			return true
		}
		previous = word
	}
	return false
}
