package entry

import (
	"cmp"
	"strings"

	"rsscloud/discovery/feed"
)

// readXMLFeed fills in f from the shell of an RSS or Atom feed, and returns the reader of its entries.
func readXMLFeed(f *Feed, kind feed.Kind, shell []byte) func([]byte) Entry {
	head := feed.Root(shell)
	outer := scope{base: baseOf(f.URL)}.own(head, kind)
	for child := range head.Children() {
		if child.Is("channel") {
			head, outer = child, outer.own(child, kind)
			break
		}
	}
	// A feed describes itself in the words that an entry does.
	about := readXML(outer, head)
	f.ID, f.Title, f.Subtitle, f.Link = about.GUID, about.Title, PlainText(about.Summary), about.Link
	f.Language, f.Authors = about.Language, about.Authors
	outer.language = f.Language
	return func(raw []byte) Entry {
		item := feed.Root(raw)
		e := readXML(outer.own(item, kind), item)
		first(&e.GUID, item.Attr("rdf:about"))
		return e
	}
}

// An xmlEntry is an entry that is being read.
type xmlEntry struct {
	Entry
	spare    Entry // from extensions, for what the entry's own elements leave empty
	lat, lon string
}

func readXML(s scope, item feed.Element) Entry {
	var x xmlEntry
	for child := range item.Children() {
		x.read(s.enter(child), child)
	}
	e := x.Entry
	first(&e.GUID, x.spare.GUID)
	first(&e.Title, x.spare.Title)
	first(&e.Link, x.spare.Link)
	first(&e.Summary, x.spare.Summary)
	first(&e.Published, x.spare.Published)
	first(&e.Language, s.language)
	first(&e.Base, s.base.String())
	first(&e.Point, pointOf(x.lat+" "+x.lon))
	if e.Authors == nil {
		e.Authors = x.spare.Authors
	}
	if e.Enclosures == nil {
		e.Enclosures = x.spare.Enclosures
	}
	return e
}

func (x *xmlEntry) read(s scope, e feed.Element) {
	switch name := s.name(e); name {
	case "rss:guid":
		first(&x.GUID, e.Text())
		if !strings.EqualFold(e.Attr("isPermaLink"), "false") && strings.HasPrefix(x.GUID, "http") {
			first(&x.spare.Link, s.base.resolve(x.GUID))
		}
	case "atom:id":
		first(&x.GUID, e.Text())
	case "rss:title":
		first(&x.Title, looseText(e.Text()))
	case "atom:title":
		first(&x.Title, PlainText(atomHTML(e)))
	case "rss:link":
		first(&x.Link, s.base.resolve(cmp.Or(e.Text(), e.Attr("href"))))
	case "atom:link":
		x.readLink(s, e)
	case "rss:description":
		first(&x.Summary, rssHTML(e))
	case "atom:summary", "atom:subtitle", "atom:tagline":
		first(&x.Summary, atomHTML(e))
	case "content:encoded":
		first(&x.Content, rssHTML(e))
	case "atom:content":
		first(&x.spare.Link, s.base.resolve(e.Attr("src")))
		first(&x.Content, atomHTML(e))
		first(&x.Language, s.language)
		first(&x.Base, s.base.String())
	case "rss:pubdate", "atom:published", "atom:issued", "dc:issued":
		first(&x.Published, dateOf(e.Text()))
	case "atom:updated", "atom:modified", "dc:modified":
		first(&x.Updated, dateOf(e.Text()))
	case "rss:language", "dc:language":
		first(&x.Language, language(e.Text()))
	case "rss:author", "atom:author", "dc:creator":
		x.addAuthor(s.person(e))
	case "rss:category", "atom:category", "dc:subject":
		x.Categories = add(x.Categories, looseText(cmp.Or(e.Attr("term"), e.Text(), e.Attr("label"))))
	case "rss:enclosure":
		x.Enclosures = s.base.addEnclosure(x.Enclosures, e.Attr("url"), e.Attr("type"), e.Attr("length"))
	case "enc:enclosure":
		x.Enclosures = s.base.addEnclosure(x.Enclosures, e.Attr("rdf:resource"), e.Attr("enc:type"), e.Attr("enc:length"))
	case "rss:source":
		x.setSource(Source{URL: s.base.resolve(e.Attr("url")), Title: looseText(e.Text())})
	case "atom:source":
		x.readSource(s, e)
	case "media:group", "geo:point":
		for child := range e.Children() {
			inner := s.enter(child)
			x.readExtension(inner, inner.name(child), child)
		}
	default:
		x.readExtension(s, name, e)
	}
}

func (x *xmlEntry) readExtension(s scope, name string, e feed.Element) {
	switch name {
	case "dc:identifier":
		first(&x.spare.GUID, e.Text())
	case "dc:title", "media:title", "itunes:title":
		first(&x.spare.Title, looseText(e.Text()))
	case "dc:description", "itunes:summary":
		first(&x.spare.Summary, rssHTML(e))
	case "media:description":
		first(&x.spare.Summary, atomHTML(e))
	case "dc:date", "dc:created", "atom:created":
		first(&x.spare.Published, dateOf(e.Text()))
	case "itunes:author", "rss:managingeditor":
		x.spare.addAuthor(personOf(e.Text()))
	case "media:content":
		x.spare.Enclosures = s.base.addEnclosure(x.spare.Enclosures, e.Attr("url"), e.Attr("type"), e.Attr("fileSize"))
	case "georss:point", "georss:line", "georss:polygon", "georss:box":
		first(&x.Point, pointOf(e.Text()))
	case "georss:where": // a GML shape, whose only text is its positions
		first(&x.Point, pointOf(PlainText(strings.ReplaceAll(e.Markup(), "<", " <"))))
	case "geo:lat":
		x.lat = e.Text()
	case "geo:long":
		x.lon = e.Text()
	}
}

// readSource also takes the source's authors for an entry that names none (RFC 4287 section 4.2.1).
func (x *xmlEntry) readSource(s scope, e feed.Element) {
	var about xmlEntry
	var self string
	for child := range e.Children() {
		inner := s.enter(child)
		switch name := inner.name(child); {
		case name == "atom:link" && feed.HasRel(child.Attr("rel"), "self"):
			first(&self, inner.base.resolve(child.Attr("href")))
		case name != "atom:source":
			about.read(inner, child)
		}
	}
	x.setSource(Source{URL: self, ID: asIRI(about.GUID), Title: about.Title, Link: about.Link, Updated: about.Updated})
	if x.spare.Authors == nil {
		x.spare.Authors = about.Authors
	}
}

func (x *xmlEntry) setSource(s Source) {
	if s != (Source{}) {
		first(&x.Source, &s)
	}
}

func (x *xmlEntry) readLink(s scope, e feed.Element) {
	href, rel, media := e.Attr("href"), cmp.Or(e.Attr("rel"), "alternate"), e.Attr("type")
	switch {
	case feed.HasRel(rel, "enclosure"):
		x.Enclosures = s.base.addEnclosure(x.Enclosures, href, media, e.Attr("length"))
	case !feed.HasRel(rel, "alternate"):
	case media == "" || strings.Contains(strings.ToLower(media), "html"):
		first(&x.Link, s.base.resolve(cmp.Or(href, e.Text())))
	default:
		first(&x.spare.Link, s.base.resolve(href))
	}
}

// addAuthor counts once a person whom both RSS and Dublin Core name.
func (e *Entry) addAuthor(p Person) {
	for i := range e.Authors {
		if known := &e.Authors[i]; known.Name == p.Name {
			first(&known.Email, p.Email)
			first(&known.URL, p.URL)
			return
		}
	}
	e.Authors = add(e.Authors, p)
}

// person reads either Atom's form or RSS's, since each turns up in the other's feeds.
func (s scope) person(e feed.Element) Person {
	var p Person
	for child := range e.Children() {
		switch {
		case child.Is("name"):
			first(&p.Name, oneLine(child.Text()))
		case child.Is("email"):
			first(&p.Email, email(child.Text()))
		case child.Is("uri"), child.Is("url"):
			first(&p.URL, s.base.resolve(child.Text()))
		}
	}
	if p == (Person{}) {
		return personOf(e.Text())
	}
	return named(p)
}

// rssHTML reads HTML that is escaped, as it should be, or stands bare.
func rssHTML(e feed.Element) string {
	if e.HasChildren() {
		return e.Markup()
	}
	return e.Text()
}

// atomHTML reads a text construct or content (RFC 4287 sections 3.1 and 4.1.3). Other media types give nothing.
func atomHTML(e feed.Element) string {
	switch kind := strings.ToLower(e.Attr("type")); {
	case strings.EqualFold(e.Attr("mode"), "base64"): // Atom 0.3
		return ""
	case strings.Contains(kind, "xhtml") && e.HasChildren():
		return unwrapped(e).Markup()
	case strings.Contains(kind, "html"):
		return rssHTML(e)
	case !strings.Contains(kind, "/") || strings.HasPrefix(kind, "text/"):
		return textToHTML.Replace(e.Text())
	default:
		return ""
	}
}

// unwrapped returns the <div> around XHTML, which is no part of it (RFC 4287 section 3.1.1.3), or e if it lacks one.
func unwrapped(e feed.Element) feed.Element {
	for child := range e.Children() {
		if child.Is("div") && child.Text() == e.Text() {
			return child
		}
		break
	}
	return e
}
