package entry

import (
	"cmp"
	"strconv"
	"time"

	"rsscloud/internal/uri"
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
		return []Person{{Name: cmp.Or(f.Title, f.URL)}}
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
	w.requiredElements(cmp.Or(f.ID, f.URL), f.Title, f.Updated)
	w.element("subtitle", f.Subtitle)
	w.link("self", Enclosure{URL: uri.EscapeIRI(f.URL)})
	w.link("alternate", Enclosure{URL: f.Link})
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
		w.attr("xml:lang", e.Language)
	}
	w.attr("xml:base", e.Base)
	w.raw(">")
	w.requiredElements(e.AtomID(), e.Title, e.Updated)
	w.date("published", e.Published)
	w.link("alternate", Enclosure{URL: e.Link})
	for _, enclosure := range e.Enclosures {
		w.link("enclosure", enclosure)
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
	w.raw("</entry>")
}

func (w *xmlWriter) point(p *Point) {
	lat := strconv.FormatFloat(p.Lat, 'f', -1, 64)
	lon := strconv.FormatFloat(p.Lon, 'f', -1, 64)
	w.textBetween(`<georss:point xmlns:georss="http://www.georss.org/georss">`, lat+" "+lon, "</georss:point>")
}

func (w *xmlWriter) source(s *Source) {
	w.raw("<source>")
	w.element("id", s.ID)
	w.element("title", s.Title)
	w.date("updated", s.Updated)
	w.link("self", Enclosure{URL: s.URL})
	w.link("alternate", Enclosure{URL: s.Link})
	w.raw("</source>")
}

// requiredElements writes the elements that every Atom feed and entry must have, even if they are empty.
func (w *xmlWriter) requiredElements(id, title string, updated time.Time) {
	w.textBetween("<id>", id, "</id>")
	w.textBetween("<title>", title, "</title>")
	w.textBetween("<updated>", updated.UTC().Format(time.RFC3339), "</updated>")
}

func (w *xmlWriter) authors(people []Person) {
	for _, p := range people {
		w.textBetween("<author><name>", p.Name, "</name>")
		w.element("email", p.Email)
		w.element("uri", p.URL)
		w.raw("</author>")
	}
}

// link writes a <link> element, unless the target has no URL.
func (w *xmlWriter) link(rel string, target Enclosure) {
	if target.URL == "" {
		return
	}
	w.raw("<link")
	w.attr("rel", rel)
	w.attr("href", target.URL)
	w.attr("type", target.Type)
	if target.Length > 0 {
		w.attr("length", strconv.FormatInt(target.Length, 10))
	}
	w.raw("/>")
}
