package discovery

import (
	"bytes"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"golang.org/x/net/html/charset"

	"rsscloud/discovery/feed"
)

// maxLinks limits how many links are taken from one page.
const maxLinks = 20_000

const xhtmlType = "application/xhtml+xml"

// A link is an <a> or a <link> element. For an <a>, only href is set.
type link struct {
	href        string
	rel         string
	contentType string
	inHead      bool
}

// isFeed reports whether l advertises a feed. The type application/json does not count, because WordPress advertises
// its REST API with it.
func (l link) isFeed() bool {
	switch mediaType(l.contentType) {
	case "application/rss+xml", "application/atom+xml", "application/rdf+xml", "application/feed+json":
		return feed.HasRel(l.rel, "alternate") || feed.HasRel(l.rel, "feed")
	default:
		return false
	}
}

// An htmlDocument holds what discovery needs from an HTML page.
type htmlDocument struct {
	base    baseURL
	links   []link
	noIndex bool // a <meta> element asks that the page not be listed

	// These fields track the position while the page is read.
	inHead        bool
	sawBase       bool
	sawHeadOrBody bool
}

// mediaType returns a Content-Type in lower case and without its parameters.
func mediaType(contentType string) string {
	media, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(media))
}

// isHTML reports whether s was served as HTML or, if it has no Content-Type, starts with a tag.
func isHTML(s Source) bool {
	media := mediaType(s.ContentType)
	if media == "" {
		start := bytes.TrimLeft(s.Body, "\uFEFF \t\r\n")
		return bytes.HasPrefix(start, []byte("<"))
	}
	return media == "text/html" || media == xhtmlType
}

// readHTML reads a page one tag at a time. It builds no tree, so that a huge page takes little memory.
func readHTML(s Source) htmlDocument {
	doc := htmlDocument{base: baseOf(s), inHead: true}
	// feed.Text does not fit here: a page names its encoding in a <meta> element, and not in an XML declaration.
	text, err := charset.NewReader(bytes.NewReader(s.Body), s.ContentType)
	if err != nil { // The body is empty.
		return doc
	}
	isXHTML := mediaType(s.ContentType) == xhtmlType
	tokenizer := html.NewTokenizer(text)
	for {
		switch tokenizer.Next() {
		case html.ErrorToken:
			return doc
		case html.SelfClosingTagToken:
			if isXHTML { // In XHTML, unlike HTML, <script/> is a complete element.
				tokenizer.NextIsNotRawText()
			}
			doc.readTag(currentTag(tokenizer))
		case html.StartTagToken:
			doc.readTag(currentTag(tokenizer))
		default:
		}
	}
}

func (d *htmlDocument) readTag(tag html.Token) {
	switch tag.DataAtom {
	case atom.Head:
		// The first <head> counts even after other elements, because PHP prints its warnings before the page.
		if !d.sawHeadOrBody {
			d.inHead = true
		}
		d.sawHeadOrBody = true
	case atom.Body:
		d.inHead = false
		d.sawHeadOrBody = true
	case atom.Base:
		if href := attr(tag, "href"); href != "" && !d.sawBase {
			d.base = d.base.rebase(href)
			d.sawBase = true
		}
	case atom.Meta:
		if strings.EqualFold(attr(tag, "name"), "robots") && forbidsIndexing(attr(tag, "content")) {
			d.noIndex = true
		}
	case atom.Link:
		d.addLink(link{href: attr(tag, "href"), rel: attr(tag, "rel"), contentType: attr(tag, "type"), inHead: d.inHead})
	case atom.A:
		d.addLink(link{href: attr(tag, "href")})
		d.inHead = false
	case atom.Html, atom.Title, atom.Style, atom.Script, atom.Noscript, atom.Template:
		// These elements do not end the head.
	default:
		// Any other element starts the body, because the <body> tag is optional.
		d.inHead = false
	}
}

func (d *htmlDocument) addLink(l link) {
	if l.href != "" && len(d.links) < maxLinks {
		d.links = append(d.links, l)
	}
}

// linkURLs returns the resolved URLs of the links that match, without repeats.
func (d *htmlDocument) linkURLs(match func(link) bool) []string {
	var urls []string
	for _, l := range d.links {
		if match(l) {
			urls = append(urls, d.base.resolve(l.href))
		}
	}
	return distinct(urls)
}

// headLinkURLs returns the URLs of the links in the head that have the relation rel. It ignores the body, where a
// visitor's comment could name a hub of its own (WebSub section 8.1).
func (d *htmlDocument) headLinkURLs(rel string) []string {
	return d.linkURLs(func(l link) bool { return l.inHead && feed.HasRel(l.rel, rel) })
}
