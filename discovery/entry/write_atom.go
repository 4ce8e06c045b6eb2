package entry

import (
	"cmp"
	"time"
)

const atomXMLNS = ` xmlns="http://www.w3.org/2005/Atom"`

// AppendAtom appends f as one Atom <feed> element (RFC 4287), with these entries in place of its own. The element is
// all on one line, and has no XML declaration.
func AppendAtom(dst []byte, f Feed, entries ...Entry) []byte {
	w := xmlWriter(dst)
	w.feed(&f, entries, nil)
	return w
}

// AppendAtomEntry appends an entry of f as an <entry> element that stands alone. If the entry has no source, f is
// written as its source.
func AppendAtomEntry(dst []byte, f *Feed, e Entry) []byte {
	if e.Source == nil {
		e.Source = f.AsSource()
	}
	if len(e.Authors) == 0 {
		e.Authors = f.atomAuthors()
	}
	w := xmlWriter(dst)
	w.entry("<entry"+atomXMLNS, &e, "")
	return w
}

// atomAuthors returns the feed's authors. If it has none, the feed itself is the author, because RFC 4287 sections 4.1.1
// and 4.1.2 require one.
func (f *Feed) atomAuthors() []Person {
	if len(f.Authors) == 0 {
		return []Person{{Name: cmp.Or(f.Title, f.selfLink())}}
	}
	return f.Authors
}

// feed writes a <feed> element. status may be nil.
func (w *xmlWriter) feed(f *Feed, entries []Entry, status *Status) {
	w.raw("<feed" + atomXMLNS)
	w.attr("xml:lang", f.Language)
	w.raw(">")
	if status != nil {
		w.status(status, f.Title)
	}
	w.requiredElements(cmp.Or(f.ID, f.selfLink()), f.Title, f.Updated)
	w.element("subtitle", f.Subtitle)
	w.link(Link{Rel: "self", URL: f.selfLink()}, 0)
	w.link(Link{Rel: "alternate", URL: f.Link}, 0)
	w.element("logo", f.Image)
	w.authors(f.atomAuthors())
	for i := range entries {
		w.entry("<entry", &entries[i], f.Language)
	}
	w.raw("</feed>")
}

// entry writes an <entry> element. tagStart is the beginning of its start tag, to which more attributes may be added.
func (w *xmlWriter) entry(tagStart string, e *Entry, feedLanguage string) {
	w.raw(tagStart)
	if e.Language != feedLanguage {
		w.textBetween(` xml:lang="`, e.Language, `"`) // An empty value undoes the feed's language.
	}
	w.attr("xml:base", e.Base)
	w.raw(">")
	w.requiredElements(e.AtomID(), e.Title, e.Updated)
	w.date("published", e.Published)
	w.link(Link{Rel: "alternate", URL: e.Link}, 0)
	for i := range e.Enclosures {
		file := &e.Enclosures[i]
		w.link(Link{Rel: "enclosure", URL: file.URL, Type: file.Type, Title: file.Title}, file.Length)
	}
	for _, link := range e.Links {
		w.link(link, 0)
	}
	w.authors(e.Authors)
	for _, category := range e.Categories {
		w.raw("<category")
		w.attr("term", category)
		w.raw("/>")
	}
	if e.Summary != "" {
		w.textBetween(`<summary type="html">`, e.Summary, "</summary>")
	}
	if e.Content != "" || e.Link == "" { // RFC 4287 section 4.1.2 requires either content or a link.
		w.textBetween(`<content type="html">`, e.Content, "</content>")
	}
	if e.Point != nil {
		w.point(e.Point)
	}
	if e.Source != nil {
		w.source(e.Source)
	}
	w.media(e)
	w.episode(e)
	if e.Truncated {
		w.raw("<rsscloud:truncated" + ownXMLNS + "/>")
	}
	w.raw("</entry>")
}

func (w *xmlWriter) point(p *Point) {
	position := formatNumber(p.Lat) + " " + formatNumber(p.Lon)
	w.textBetween(`<georss:point xmlns:georss="http://www.georss.org/georss">`, position, "</georss:point>")
}

func (w *xmlWriter) source(s *Source) {
	w.raw("<source>")
	w.element("id", s.ID)
	w.element("title", s.Title)
	w.date("updated", s.Updated)
	w.link(Link{Rel: "self", URL: s.URL}, 0)
	w.link(Link{Rel: "alternate", URL: s.Link}, 0)
	w.raw("</source>")
}

// requiredElements writes the elements that every Atom feed and entry must have, even if they are empty.
func (w *xmlWriter) requiredElements(id, title string, updated time.Time) {
	w.textBetween("<id>", id, "</id>")
	w.textBetween("<title>", title, "</title>")
	w.requiredDate("updated", updated)
}

func (w *xmlWriter) authors(people []Person) {
	for _, p := range people {
		w.textBetween("<author><name>", p.Name, "</name>")
		w.element("email", p.Email)
		w.element("uri", p.URL)
		w.raw("</author>")
	}
}

// link writes a <link> element, unless it has no URL. length is the size of its target, or 0.
func (w *xmlWriter) link(link Link, length int64) {
	if link.URL == "" {
		return
	}
	w.raw("<link")
	w.attr("rel", link.Rel)
	w.attr("href", link.URL)
	w.attr("type", link.Type)
	w.attr("title", link.Title)
	w.attr("hreflang", link.Language)
	w.attr("length", formatCount(length))
	w.raw("/>")
}
