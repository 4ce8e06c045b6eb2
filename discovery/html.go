package discovery

import (
	"bytes"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"golang.org/x/net/html/charset"

	"rsscloud/discovery/feed"
)

// maxLinks bounds the links that are taken from one page.
const maxLinks = 20_000

// A link is an <a> or a <link>. Only the latter has rel and media set.
type link struct {
	href, rel, media string
	inHead           bool
}

// isFeed leaves out application/json, under which WordPress advertises its REST API.
func (l link) isFeed() bool {
	switch mediaType(l.media) {
	case "application/rss+xml", "application/atom+xml", "application/rdf+xml", "application/feed+json":
		return feed.HasRel(l.rel, "alternate") || feed.HasRel(l.rel, "feed")
	default:
		return false
	}
}

type htmlDocument struct {
	base    base
	links   []link
	noIndex bool

	hasBase bool
	inHead  bool
	begun   bool // <head> or <body> has been met
}

func mediaType(contentType string) string {
	media, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(media))
}

func isHTML(s Source) bool {
	media := mediaType(s.ContentType)
	if media == "" {
		return bytes.HasPrefix(bytes.TrimLeft(s.Body, "\uFEFF \t\r\n"), []byte("<"))
	}
	return media == "text/html" || media == "application/xhtml+xml"
}

// readHTML builds no tree, so that a huge page takes little memory.
func readHTML(s Source) htmlDocument {
	doc := htmlDocument{base: baseOf(s), inHead: true}
	text, err := charset.NewReader(bytes.NewReader(s.Body), s.ContentType)
	if err != nil { // the body is empty
		return doc
	}
	for z := html.NewTokenizer(text); ; {
		switch z.Next() {
		case html.ErrorToken:
			return doc
		case html.SelfClosingTagToken:
			if mediaType(s.ContentType) == "application/xhtml+xml" { // where <script/> is complete
				z.NextIsNotRawText()
			}
			doc.see(z.Token())
		case html.StartTagToken:
			doc.see(z.Token())
		default:
		}
	}
}

func (d *htmlDocument) see(t html.Token) {
	switch t.DataAtom {
	case atom.Head: // PHP's warnings may have come before it
		d.inHead, d.begun = d.inHead || !d.begun, true
	case atom.Body:
		d.inHead, d.begun = false, true
	case atom.Base:
		if href := attr(t, "href"); href != "" && !d.hasBase {
			d.base, d.hasBase = d.base.under(href), true
		}
	case atom.Meta:
		d.noIndex = d.noIndex || strings.EqualFold(attr(t, "name"), "robots") && forbidsIndexing(attr(t, "content"))
	case atom.Link:
		d.add(link{href: attr(t, "href"), rel: attr(t, "rel"), media: attr(t, "type"), inHead: d.inHead})
	case atom.A:
		d.add(link{href: attr(t, "href")})
		d.inHead = false
	case atom.Html, atom.Title, atom.Style, atom.Script, atom.Noscript, atom.Template:
	default: // any other element starts the body, whose own tag is optional
		d.inHead = false
	}
}

func (d *htmlDocument) add(l link) {
	if l.href != "" && len(d.links) < maxLinks {
		d.links = append(d.links, l)
	}
}

// targets returns the URLs of the links that match.
func (d *htmlDocument) targets(match func(link) bool) []string {
	var urls []string
	for _, l := range d.links {
		if match(l) {
			urls = append(urls, d.base.resolve(l.href))
		}
	}
	return distinct(urls)
}

func attr(t html.Token, name string) string {
	for _, a := range t.Attr {
		if a.Key == name {
			return strings.TrimSpace(a.Val)
		}
	}
	return ""
}
