package discovery

import (
	"strings"

	"rsscloud/discovery/feed"
)

// A Page is what an HTML page links to. Its URLs are absolute, http or https, and not repeated.
type Page struct {
	Feeds   []string // the feeds that it advertises, in order
	Links   []string // the target of every <a> and <link>, up to 20,000
	NoIndex bool     // it asks not to be listed
}

// ReadPage reads a page. What is not HTML has no Feeds and no Links.
func ReadPage(s Source) Page {
	p := Page{NoIndex: forbidsIndexing(s.Robots)}
	if !isHTML(s) || feed.Scan(s.Body, s.ContentType).Kind != feed.None { // PHP serves feeds as HTML by default
		return p
	}
	doc := readHTML(s)
	p.NoIndex = p.NoIndex || doc.noIndex
	p.Feeds = doc.targets(link.isFeed)
	p.Links = doc.targets(func(link) bool { return true })
	return p
}

// forbidsIndexing reads X-Robots-Tag or <meta name=robots>. A rule for one crawler counts too: in doubt, don't list.
func forbidsIndexing(rules string) bool {
	previous := ""
	for word := range strings.FieldsFuncSeq(strings.ToLower(rules), func(r rune) bool { return r <= ' ' || strings.ContainsRune(",;:", r) }) {
		if word == "noindex" || word == "none" && previous != "max-image-preview" {
			return true
		}
		previous = word
	}
	return false
}
