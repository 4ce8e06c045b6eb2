package entry

import (
	"cmp"
	"strconv"
	"time"
	"unicode/utf8"
)

// AppendAtom appends f as one Atom <feed> element (RFC 4287), with these entries in place of its own. It is all on one
// line, and has no XML declaration.
func AppendAtom(dst []byte, f Feed, entries ...Entry) []byte {
	w := writer(dst)
	w.feed(&f, entries, nil)
	return w
}

// AppendAtomEntry appends an entry of f as an <entry> element that stands alone, with f as its source if it has no other.
func AppendAtomEntry(dst []byte, f *Feed, e Entry) []byte {
	if e.Source == nil {
		e.Source = f.AsSource()
	}
	if len(e.Authors) == 0 {
		e.Authors = f.someAuthors()
	}
	w := writer(dst)
	w.entry("<entry"+atomNamespace, &e, "")
	return w
}

const atomNamespace = ` xmlns="http://www.w3.org/2005/Atom"`

// someAuthors is never empty, as sections 4.1.1 and 4.1.2 require.
func (f *Feed) someAuthors() []Person {
	if len(f.Authors) == 0 {
		return []Person{{Name: cmp.Or(f.Title, f.URL)}}
	}
	return f.Authors
}

type writer []byte

func (w *writer) feed(f *Feed, entries []Entry, status *Status) {
	w.raw("<feed" + atomNamespace)
	w.attr("xml:lang", f.Language)
	w.raw(">")
	if status != nil {
		w.status(status, f.Title)
	}
	w.required(cmp.Or(f.ID, f.URL), f.Title, f.Updated)
	w.element("subtitle", f.Subtitle)
	w.link("self", Enclosure{URL: escapeURL(f.URL)})
	w.link("alternate", Enclosure{URL: f.Link})
	w.authors(f.someAuthors())
	for i := range entries {
		w.entry("<entry", &entries[i], f.Language)
	}
	w.raw("</feed>")
}

func (w *writer) entry(start string, e *Entry, feedLanguage string) {
	w.raw(start)
	if e.Language != feedLanguage {
		w.attr("xml:lang", e.Language)
	}
	w.attr("xml:base", e.Base)
	w.raw(">")
	w.required(e.ID, e.Title, e.Updated)
	w.date("published", e.Published)
	w.link("alternate", Enclosure{URL: e.Link})
	for _, enclosure := range e.Enclosures {
		w.link("enclosure", enclosure)
	}
	w.authors(e.Authors)
	for _, term := range e.Categories {
		w.raw("<category")
		w.attr("term", term)
		w.raw("/>")
	}
	if e.Summary != "" {
		w.enclose(`<summary type="html">`, e.Summary, "</summary>")
	}
	if e.Content != "" || e.Link == "" { // section 4.1.2: one of the two is required
		w.enclose(`<content type="html">`, e.Content, "</content>")
	}
	if p := e.Point; p != nil {
		w.enclose(`<georss:point xmlns:georss="http://www.georss.org/georss">`,
			strconv.FormatFloat(p.Lat, 'f', -1, 64)+" "+strconv.FormatFloat(p.Lon, 'f', -1, 64), "</georss:point>")
	}
	if e.Source != nil {
		w.source(e.Source)
	}
	w.raw("</entry>")
}

func (w *writer) source(s *Source) {
	w.raw("<source>")
	w.element("id", s.ID)
	w.element("title", s.Title)
	w.date("updated", s.Updated)
	w.link("self", Enclosure{URL: s.URL})
	w.link("alternate", Enclosure{URL: s.Link})
	w.raw("</source>")
}

// required writes what every feed and entry must have.
func (w *writer) required(id, title string, updated time.Time) {
	w.enclose("<id>", id, "</id>")
	w.enclose("<title>", title, "</title>")
	w.enclose("<updated>", updated.UTC().Format(time.RFC3339), "</updated>")
}

func (w *writer) authors(people []Person) {
	for _, p := range people {
		w.enclose("<author><name>", p.Name, "</name>")
		w.element("email", p.Email)
		w.element("uri", p.URL)
		w.raw("</author>")
	}
}

func (w *writer) link(rel string, to Enclosure) {
	if to.URL == "" {
		return
	}
	w.raw("<link")
	w.attr("rel", rel)
	w.attr("href", to.URL)
	w.attr("type", to.Type)
	if to.Length > 0 {
		w.attr("length", strconv.FormatInt(to.Length, 10))
	}
	w.raw("/>")
}

func (w *writer) date(name string, t time.Time) {
	if !t.IsZero() {
		w.element(name, t.UTC().Format(time.RFC3339))
	}
}

func (w *writer) element(name, text string) {
	if text != "" {
		w.enclose("<"+name+">", text, "</"+name+">")
	}
}

func (w *writer) attr(name, value string) {
	if value != "" {
		w.enclose(" "+name+`="`, value, `"`)
	}
}

func (w *writer) raw(markup string) { *w = append(*w, markup...) }

// enclose writes text between two pieces of markup. Characters that XML 1.0 forbids become U+FFFD.
func (w *writer) enclose(before, text, after string) {
	out, copied := append(*w, before...), 0
	for i, c := range text {
		var escape string
		switch {
		case c > '>' && c < utf8.RuneError:
			continue
		case c == '<':
			escape = "&lt;"
		case c == '>':
			escape = "&gt;"
		case c == '&':
			escape = "&amp;"
		case c == '"':
			escape = "&#34;"
		case c == '\n', c == '\r', c == '\t':
			escape = "&#" + strconv.Itoa(int(c)) + ";"
		case c < ' ', c >= utf8.RuneError && c <= 0xFFFF:
			escape = "\uFFFD"
		default:
			continue
		}
		_, size := utf8.DecodeRuneInString(text[i:])
		out = append(append(out, text[copied:i]...), escape...)
		copied = i + size
	}
	*w = append(append(out, text[copied:]...), after...)
}
