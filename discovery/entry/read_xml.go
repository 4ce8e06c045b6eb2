package entry

import (
	"cmp"
	"strings"

	"rsscloud/discovery/feed"
)

// readXMLFeed fills in f from the shell of an RSS or Atom feed, and returns a function that reads one of the feed's
// entries.
func readXMLFeed(f *Feed, base baseURL, kind feed.Kind, shell []byte) func(raw []byte) Entry {
	head := feed.Root(shell)
	feedScope := scope{base: base}.enterCore(head, kind)
	for child := range head.Children() {
		if child.Is("channel") {
			head = child
			feedScope = feedScope.enterCore(child, kind)
			break
		}
	}

	// A feed describes itself with the same elements as an entry does, so it can be read as one.
	about := readXMLEntry(feedScope, head)
	f.ID = about.GUID
	f.Title = about.Title
	f.Subtitle = PlainText(about.Summary)
	f.Link = about.Link
	f.Language = about.Language
	f.Authors = about.Authors

	feedScope.language = f.Language
	return func(raw []byte) Entry {
		item := feed.Root(raw)
		e := readXMLEntry(feedScope.enterCore(item, kind), item)
		setOnce(&e.GUID, item.Attr("rdf:about"))
		return e
	}
}

// An xmlEntry is an entry that is being read.
type xmlEntry struct {
	Entry
	// fallback holds second-choice values, mostly from extensions. They fill the fields that are left empty at the end.
	fallback Entry
	lat, lon string // from geo:lat and geo:long
}

// readXMLEntry reads the children of item. s is the scope inside item.
func readXMLEntry(s scope, item feed.Element) Entry {
	var x xmlEntry
	for child := range item.Children() {
		x.readChild(s.enter(child), child)
	}
	e := x.Entry
	setOnce(&e.GUID, x.fallback.GUID)
	setOnce(&e.Title, x.fallback.Title)
	setOnce(&e.Link, x.fallback.Link)
	setOnce(&e.Summary, x.fallback.Summary)
	setOnce(&e.Published, x.fallback.Published)
	setOnce(&e.Language, s.language)
	setOnce(&e.Base, s.base.String())
	setOnce(&e.Point, parsePoint(x.lat+" "+x.lon))
	if e.Authors == nil {
		e.Authors = x.fallback.Authors
	}
	if e.Enclosures == nil {
		e.Enclosures = x.fallback.Enclosures
	}
	return e
}

// readChild reads one child of the entry. s is the scope inside that child.
func (x *xmlEntry) readChild(s scope, e feed.Element) {
	name := s.standardName(e)
	switch name {
	case "rss:guid":
		setOnce(&x.GUID, e.Text())
		isPermalink := !strings.EqualFold(e.Attr("isPermaLink"), "false")
		if isPermalink && strings.HasPrefix(x.GUID, "http") {
			setOnce(&x.fallback.Link, s.base.resolve(x.GUID))
		}
	case "atom:id":
		setOnce(&x.GUID, e.Text())
	case "rss:title":
		setOnce(&x.Title, rssPlainText(e.Text()))
	case "atom:title":
		setOnce(&x.Title, PlainText(atomHTML(e)))
	case "rss:link":
		setOnce(&x.Link, s.base.resolve(cmp.Or(e.Text(), e.Attr("href"))))
	case "atom:link":
		x.readLink(s, e)
	case "rss:description":
		setOnce(&x.Summary, rssHTML(e))
	case "atom:summary", "atom:subtitle", "atom:tagline":
		setOnce(&x.Summary, atomHTML(e))
	case "content:encoded":
		setOnce(&x.Content, rssHTML(e))
	case "atom:content":
		setOnce(&x.fallback.Link, s.base.resolve(e.Attr("src")))
		setOnce(&x.Content, atomHTML(e))
		setOnce(&x.Language, s.language)
		setOnce(&x.Base, s.base.String())
	case "rss:pubdate", "atom:published", "atom:issued", "dc:issued":
		setOnce(&x.Published, parseDate(e.Text()))
	case "atom:updated", "atom:modified", "dc:modified":
		setOnce(&x.Updated, parseDate(e.Text()))
	case "rss:language", "dc:language":
		setOnce(&x.Language, parseLanguage(e.Text()))
	case "rss:author", "atom:author", "dc:creator":
		x.addAuthor(readPerson(s, e))
	case "rss:category", "atom:category", "dc:subject":
		category := cmp.Or(e.Attr("term"), e.Text(), e.Attr("label"))
		x.Categories = appendDistinct(x.Categories, rssPlainText(category))
	case "rss:enclosure":
		x.addEnclosure(s.base.resolve(e.Attr("url")), e.Attr("type"), e.Attr("length"))
	case "enc:enclosure":
		x.addEnclosure(s.base.resolve(e.Attr("rdf:resource")), e.Attr("enc:type"), e.Attr("enc:length"))
	case "rss:source":
		x.setSource(Source{URL: s.base.resolve(e.Attr("url")), Title: rssPlainText(e.Text())})
	case "atom:source":
		x.readSource(s, e)
	case "media:group", "geo:point": // These only wrap other elements.
		for child := range e.Children() {
			inner := s.enter(child)
			x.readExtension(inner, inner.standardName(child), child)
		}
	default:
		x.readExtension(s, name, e)
	}
}

// readExtension reads an element that gives a fallback value or the entry's location. name is its standard name.
func (x *xmlEntry) readExtension(s scope, name string, e feed.Element) {
	switch name {
	case "dc:identifier":
		setOnce(&x.fallback.GUID, e.Text())
	case "dc:title", "media:title", "itunes:title":
		setOnce(&x.fallback.Title, rssPlainText(e.Text()))
	case "dc:description", "itunes:summary":
		setOnce(&x.fallback.Summary, rssHTML(e))
	case "media:description":
		setOnce(&x.fallback.Summary, atomHTML(e))
	case "dc:date", "dc:created", "atom:created":
		setOnce(&x.fallback.Published, parseDate(e.Text()))
	case "itunes:author", "rss:managingeditor":
		x.fallback.addAuthor(parsePerson(e.Text()))
	case "media:content":
		x.fallback.addEnclosure(s.base.resolve(e.Attr("url")), e.Attr("type"), e.Attr("fileSize"))
	case "georss:point", "georss:line", "georss:polygon", "georss:box":
		setOnce(&x.Point, parsePoint(e.Text()))
	case "georss:where":
		// This holds a GML shape, whose only text is its positions. A space before each tag keeps them apart.
		positions := PlainText(strings.ReplaceAll(e.Markup(), "<", " <"))
		setOnce(&x.Point, parsePoint(positions))
	case "geo:lat":
		x.lat = e.Text()
	case "geo:long":
		x.lon = e.Text()
	}
}

// readSource reads Atom's <source>. The source's authors apply to an entry that names none (RFC 4287 section 4.2.1).
func (x *xmlEntry) readSource(s scope, e feed.Element) {
	var about xmlEntry
	var self string
	for child := range e.Children() {
		inner := s.enter(child)
		name := inner.standardName(child)
		switch {
		case name == "atom:link" && feed.HasRel(child.Attr("rel"), "self"):
			setOnce(&self, inner.base.resolve(child.Attr("href")))
		case name != "atom:source": // Skipping a nested source limits the recursion.
			about.readChild(inner, child)
		}
	}
	x.setSource(Source{URL: self, ID: asIRI(about.GUID), Title: about.Title, Link: about.Link, Updated: about.Updated})
	if x.fallback.Authors == nil {
		x.fallback.Authors = about.Authors
	}
}

func (x *xmlEntry) setSource(s Source) {
	if s != (Source{}) {
		setOnce(&x.Source, &s)
	}
}

// readLink reads Atom's <link>.
func (x *xmlEntry) readLink(s scope, e feed.Element) {
	href := e.Attr("href")
	rel := cmp.Or(e.Attr("rel"), "alternate")
	mediaType := e.Attr("type")
	if feed.HasRel(rel, "enclosure") {
		x.addEnclosure(s.base.resolve(href), mediaType, e.Attr("length"))
		return
	}
	if !feed.HasRel(rel, "alternate") {
		return
	}
	if mediaType == "" || strings.Contains(strings.ToLower(mediaType), "html") {
		setOnce(&x.Link, s.base.resolve(cmp.Or(href, e.Text())))
	} else {
		setOnce(&x.fallback.Link, s.base.resolve(href))
	}
}

// readPerson reads an author in either Atom's form or RSS's, because each form turns up in the other format's feeds.
func readPerson(s scope, e feed.Element) Person {
	var p Person
	for child := range e.Children() {
		switch {
		case child.Is("name"):
			setOnce(&p.Name, oneLine(child.Text()))
		case child.Is("email"):
			setOnce(&p.Email, parseEmail(child.Text()))
		case child.Is("uri"), child.Is("url"):
			setOnce(&p.URL, s.base.resolve(child.Text()))
		}
	}
	if p == (Person{}) {
		return parsePerson(e.Text())
	}
	return withName(p)
}

// rssHTML returns the HTML in an RSS element. The HTML should be escaped, but some feeds leave it unescaped.
func rssHTML(e feed.Element) string {
	if e.HasChildren() {
		return e.Markup()
	}
	return e.Text()
}

// atomHTML returns an Atom text construct or <content> as HTML (RFC 4287 sections 3.1 and 4.1.3). It returns "" for a
// media type that is neither text nor HTML.
func atomHTML(e feed.Element) string {
	kind := strings.ToLower(e.Attr("type"))
	switch {
	case strings.EqualFold(e.Attr("mode"), "base64"): // Atom 0.3
		return ""
	case strings.Contains(kind, "xhtml") && e.HasChildren():
		return unwrapDiv(e).Markup()
	case strings.Contains(kind, "html"):
		return rssHTML(e)
	case !strings.Contains(kind, "/") || strings.HasPrefix(kind, "text/"):
		return textToHTML(e.Text())
	default:
		return ""
	}
}

// unwrapDiv returns the <div> that wraps all the XHTML in e, or e itself if there is none. That <div> is not part of the
// content (RFC 4287 section 3.1.1.3).
func unwrapDiv(e feed.Element) feed.Element {
	for child := range e.Children() {
		if child.Is("div") && child.Text() == e.Text() {
			return child
		}
		break // Only the first child can be the wrapper.
	}
	return e
}
