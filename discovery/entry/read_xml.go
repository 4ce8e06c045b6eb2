package entry

import (
	"cmp"
	"strings"

	"rsscloud/discovery/feed"
)

// readXMLFeed fills in f from the shell of an RSS or Atom feed, and returns a function that reads one of the feed's
// entries.
func readXMLFeed(f *Feed, base baseURL, kind feed.Kind, shell []byte) func(raw []byte) draft {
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
	var about xmlEntry
	about.read(feedScope, head)
	f.ID = about.GUID
	f.Title = about.Title
	f.Subtitle = PlainText(about.summary.markup)
	f.Link = about.Link
	f.Image = about.Image
	f.Language = about.Language
	f.Authors = about.Authors

	feedScope.language = f.Language
	return func(raw []byte) draft {
		item := feed.Root(raw)
		var x xmlEntry
		if item.Is("liveItem") { // Its prefix is an extension's, but its children are those of any item.
			x.readLive(item)
			x.read(feedScope.enter(item), item)
		} else {
			x.read(feedScope.enterCore(item, kind), item)
		}
		setOnce(&x.GUID, item.Attr("rdf:about"))
		return x.draft
	}
}

// An xmlEntry is an entry that is being read.
type xmlEntry struct {
	draft
	fallback fallbacks
	// media holds the files that extensions name. They come after the format's own, wherever they stand.
	media           []Enclosure
	contentLanguage string
	lat, lon        string // from geo:lat and geo:long
}

// fallbacks are second-choice values, mostly from extensions. They fill the fields that are left empty at the end.
type fallbacks struct {
	guid, title, link string
	summary, subtitle writtenHTML
	image, icon       string
	authors           []Person
}

// read reads the children of item. s is the scope inside item.
func (x *xmlEntry) read(s scope, item feed.Element) {
	for child := range item.Children() {
		x.readChild(s.enter(child), child)
	}
	setOnce(&x.GUID, x.fallback.guid)
	setOnce(&x.Title, x.fallback.title)
	setOnce(&x.Link, x.fallback.link)
	setOnce(&x.Image, cmp.Or(x.fallback.image, x.fallback.icon))
	x.summary.set(x.fallback.summary.markup, x.fallback.summary.base)
	if x.content.markup == "" {
		x.summary.set(x.fallback.subtitle.markup, x.fallback.subtitle.base)
		x.contentLanguage = s.language
	}
	setOnce(&x.Language, x.contentLanguage)
	if x.lat != "" {
		setOnce(&x.Point, parsePoint(x.lat+" "+x.lon))
	}
	if x.Authors == nil {
		x.Authors = x.fallback.authors
	}
	for _, file := range x.media {
		x.Enclosures = appendEnclosure(x.Enclosures, file)
	}
}

// readChild reads one child of the entry. s is the scope inside that child.
func (x *xmlEntry) readChild(s scope, e feed.Element) {
	name := s.standardName(e)
	switch name {
	case "rss:guid":
		setOnce(&x.GUID, e.Text())
		isPermalink := !strings.EqualFold(e.Attr("isPermaLink"), "false")
		if isPermalink && strings.HasPrefix(x.GUID, "http") {
			setOnce(&x.fallback.link, s.base.resolve(x.GUID))
		}
	case "atom:id":
		setOnce(&x.GUID, e.Text())
	case "rss:title":
		setOnce(&x.Title, rssPlainText(e.Text()))
	case "atom:title":
		setOnce(&x.Title, PlainText(atomHTML(s, e).markup))
	case "rss:link":
		setOnce(&x.Link, s.base.resolve(cmp.Or(e.Text(), e.Attr("href"))))
	case "atom:link":
		x.readLink(s, e)
	case "rss:description":
		x.summary.set(rssHTML(e), s.base)
	case "atom:summary", "atom:subtitle", "atom:tagline":
		text := atomHTML(s, e)
		x.summary.set(text.markup, text.base)
	case "content:encoded", "rss:fullitem", "rss:body", "xhtml:body":
		x.setContent(s, writtenHTML{rssHTML(e), s.base})
	case "atom:content":
		setOnce(&x.fallback.link, s.base.resolve(e.Attr("src")))
		x.setContent(s, atomHTML(s, e))
	case "rss:pubdate", "atom:published", "atom:issued", "dc:issued":
		x.published.set(e.Text())
	case "atom:updated", "atom:modified", "dc:modified":
		x.updated.set(e.Text())
	case "rss:language", "dc:language":
		setOnce(&x.Language, parseLanguage(e.Text()))
	case "rss:author", "atom:author", "dc:creator", "dc:author":
		x.Authors = appendPerson(x.Authors, readPerson(s, e))
	case "rss:category", "atom:category", "dc:subject":
		x.addCategory(cmp.Or(e.Attr("term"), e.Text(), e.Attr("label")))
	case "rss:enclosure":
		x.Enclosures = appendEnclosure(x.Enclosures, readFile(s, e, "url", "type", "length"))
	case "enc:enclosure":
		x.Enclosures = appendEnclosure(x.Enclosures, readFile(s, e, "rdf:resource", "enc:type", "enc:length"))
	case "rss:image", "atom:logo":
		setOnce(&x.fallback.image, s.base.resolve(imageURL(e)))
	case "atom:icon":
		setOnce(&x.fallback.icon, s.base.resolve(e.Text()))
	case "rss:source":
		x.setSource(Source{URL: s.base.resolve(e.Attr("url")), Title: rssPlainText(e.Text())})
	case "atom:source":
		x.readSource(s, e)
	case "media:group":
		x.readMediaGroup(s, e)
	case "media:description":
		setOnce(&x.Caption, x.readMediaDescription(s, e))
	case "geo:point": // This only wraps other elements.
		for child := range e.Children() {
			inner := s.enter(child)
			x.readExtension(inner, inner.standardName(child), child)
		}
	default:
		x.readExtension(s, name, e)
	}
}

// readExtension reads an element that neither RSS nor Atom requires a reader to know. name is its standard name.
func (x *xmlEntry) readExtension(s scope, name string, e feed.Element) {
	switch name {
	case "dc:identifier":
		setOnce(&x.fallback.guid, e.Text())
	case "dc:title", "media:title", "itunes:title":
		setOnce(&x.fallback.title, rssPlainText(e.Text()))
	case "dc:description", "itunes:summary":
		x.fallback.summary.set(rssHTML(e), s.base)
	case "itunes:subtitle", "rss:summary":
		x.fallback.subtitle.set(rssHTML(e), s.base)
	case "dc:date", "dc:created", "atom:created":
		x.created.set(e.Text())
	case "itunes:author", "rss:managingeditor":
		x.fallback.authors = appendPerson(x.fallback.authors, parsePerson(e.Text()))
	case "rss:comments":
		ref := e.Text()
		if _, isCount := parseNumber(ref); !isCount { // Some feeds give the number of comments in place of their URL.
			x.addLink(Link{Rel: "replies", URL: s.base.resolve(ref), Type: "text/html"})
		}
	case "wfw:commentrss":
		x.addLink(Link{Rel: "replies", URL: s.base.resolve(e.Text()), Type: "application/rss+xml"})
	case "thr:in-reply-to":
		x.addLink(readLinkAttrs(s, e, "in-reply-to", cmp.Or(e.Attr("href"), asIRI(e.Attr("ref")))))
	case "cc:license", "creativecommons:license":
		x.addLink(Link{Rel: "license", URL: s.base.resolve(cmp.Or(e.Attr("rdf:resource"), e.Text()))})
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
	case "rsscloud:truncated":
		x.Truncated = true
	default:
		if strings.HasPrefix(name, "media:") {
			x.readMedia(s, name, e)
		} else {
			x.readPodcast(s, name, e)
		}
	}
}

// setContent takes the first content that is not empty. s is the scope inside its element.
func (x *xmlEntry) setContent(s scope, content writtenHTML) {
	if x.content.markup == "" {
		x.content = content
		x.contentLanguage = s.language
	}
}

func (x *xmlEntry) addCategory(term string) {
	x.Categories = appendDistinct(x.Categories, rssPlainText(term))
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
	x.setSource(Source{URL: self, ID: asIRI(about.GUID), Title: about.Title, Link: about.Link, Updated: about.updated.time})
	if x.fallback.authors == nil {
		x.fallback.authors = about.Authors
	}
}

func (x *xmlEntry) setSource(s Source) {
	if x.Source == nil && s != (Source{}) {
		x.Source = new(s)
	}
}

// maxRelLength limits a link's relation, which is a word or a URL.
const maxRelLength = 256

// readLink reads Atom's <link>. It accepts a list of relations, as HTML has them.
func (x *xmlEntry) readLink(s scope, e feed.Element) {
	rels := cmp.Or(e.Attr("rel"), "alternate")
	switch {
	case feed.HasRel(rels, "enclosure"):
		x.Enclosures = appendEnclosure(x.Enclosures, readFile(s, e, "href", "type", "length"))
	case feed.HasRel(rels, "alternate"):
		x.readAlternate(s, e)
	case len(rels) <= maxRelLength:
		for rel := range strings.FieldsSeq(rels) {
			x.addLink(readLinkAttrs(s, e, standardRel(rel), e.Attr("href")))
		}
	}
}

// standardRel returns the usual spelling of a link relation (RFC 4287 section 4.2.7.2).
func standardRel(rel string) string {
	rel = strings.TrimPrefix(rel, "http://www.iana.org/assignments/relation/")
	if strings.Contains(rel, ":") {
		return rel
	}
	rel = strings.ToLower(rel)
	if rel == "" || rel == "enclosure" || rel == "alternate" { // These were misspelled, or they would not have got here.
		return "related"
	}
	return rel
}

// readAlternate reads a link to a version of the entry. The first web page among them is the entry's Link.
func (x *xmlEntry) readAlternate(s scope, e feed.Element) {
	mediaType := e.Attr("type")
	isPage := mediaType == "" || strings.Contains(strings.ToLower(mediaType), "html")
	if isPage && x.Link == "" {
		x.Link = s.base.resolve(cmp.Or(e.Attr("href"), e.Text()))
		return
	}
	link := readLinkAttrs(s, e, "alternate", e.Attr("href"))
	setOnce(&x.fallback.link, link.URL)
	x.addLink(link)
}

// readLinkAttrs returns a link to ref, with what the attributes of e say about it.
func readLinkAttrs(s scope, e feed.Element, rel, ref string) Link {
	return Link{
		Rel:      rel,
		URL:      s.base.resolve(ref),
		Type:     parseMediaType(e.Attr("type")),
		Title:    oneLine(e.Attr("title")),
		Language: parseLanguage(cmp.Or(e.Attr("hreflang"), e.Attr("language"), e.Attr("lang"))),
	}
}

// readFile reads an enclosure from the attributes of e that have these names.
func readFile(s scope, e feed.Element, urlAttr, typeAttr, lengthAttr string) Enclosure {
	return Enclosure{
		URL:    s.base.resolve(e.Attr(urlAttr)),
		Type:   parseMediaType(e.Attr(typeAttr)),
		Length: parseCount(e.Attr(lengthAttr)),
		Title:  oneLine(e.Attr("title")),
	}
}

// imageURL returns the unresolved URL in an element that names an image, in whichever place the element has it.
func imageURL(e feed.Element) string {
	if ref := cmp.Or(e.Attr("href"), e.Attr("url"), e.Attr("rdf:resource")); ref != "" {
		return ref
	}
	if !e.HasChildren() {
		return e.Text()
	}
	for child := range e.Children() {
		if child.Is("url") {
			return child.Text()
		}
	}
	return ""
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
		case child.Is("uri"), child.Is("url"), child.Is("homepage"):
			setOnce(&p.URL, s.enter(child).base.resolve(child.Text()))
		}
	}
	if p == (Person{}) {
		return parsePerson(e.Text())
	}
	return withName(p)
}
