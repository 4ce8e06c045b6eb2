package entry

import (
	"cmp"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"
)

// statusSize is about what a status and a feed's description take.
const statusSize = 512

// A Status is Superfeedr's account of how a feed is fetched. What is zero is left out.
type Status struct {
	Feed                            string // its URL
	Code                            int    // the last HTTP status
	Message                         string
	LastFetch, LastParse, NextFetch time.Time
	Period                          time.Duration
}

// Date is when the entry was published, or failing that updated.
func (e *Entry) Date() time.Time { return cmp.Or(e.Published, e.Updated) }

// AppendSuperfeedrAtom appends f as an Atom document that starts with a status.
func AppendSuperfeedrAtom(dst []byte, f *Feed, s Status) []byte {
	w := writer(slices.Grow(dst, statusSize+f.Size()*5/4))
	w.raw(`<?xml version="1.0" encoding="UTF-8"?>`)
	w.feed(f, f.Entries, &s)
	return w
}

func (w *writer) status(s *Status, title string) {
	w.raw(`<status xmlns="http://superfeedr.com/xmpp-pubsub-ext"`)
	w.attr("feed", s.Feed)
	w.raw("><http")
	if s.Code != 0 {
		w.attr("code", strconv.Itoa(s.Code))
	}
	w.enclose(">", s.Message, "</http>")
	w.date("next_fetch", s.NextFetch)
	w.date("last_fetch", s.LastFetch)
	w.date("last_parse", s.LastParse)
	if s.Period > 0 {
		w.element("period", strconv.Itoa(int(s.Period.Seconds())))
	}
	w.element("title", title)
	w.raw("</status>")
}

// AppendSuperfeedrJSON appends f in Superfeedr's JSON schema.
func AppendSuperfeedrJSON(dst []byte, f *Feed, s Status) []byte {
	w := jsonWriter(append(slices.Grow(dst, statusSize+2*f.Size()), '{')) // most entries' text is written twice
	w.key("status")
	w = AppendStatusJSON(w, s, f.Title)
	w.text("id", f.ID)
	w.key("title").quote(f.Title)
	w.text("subtitle", f.Subtitle)
	w.time("updated", f.Updated)
	w.text("permalinkUrl", f.Link)
	w.links(f.Title, f.Link, escapeURL(f.URL), nil)
	w.key("items").raw("[")
	for i := range f.Entries {
		w.item(&f.Entries[i])
	}
	w.raw("]}")
	return w
}

// AppendStatusJSON appends the status of a feed with this title as a JSON object.
func AppendStatusJSON(dst []byte, s Status, title string) []byte {
	w := jsonWriter(append(dst, '{'))
	w.text("feed", s.Feed)
	w.text("title", title)
	w.number("code", int64(s.Code))
	w.text("http", s.Message)
	w.time("lastFetch", s.LastFetch)
	w.time("lastParse", s.LastParse)
	w.time("nextFetch", s.NextFetch)
	w.number("period", int64(s.Period.Seconds()))
	w.raw("}")
	return w
}

// A jsonWriter is within an object or an array. It writes straight from the entries, where encoding/json would need a
// copy of each in the schema's shape.
type jsonWriter []byte

func (w *jsonWriter) item(e *Entry) {
	w.next().raw("{")
	w.text("id", cmp.Or(e.GUID, e.ID)) // readers match it with the ids that they have from the feed itself
	w.key("title").quote(e.Title)
	w.time("published", e.Date())
	w.time("updated", e.Updated)
	w.text("permalinkUrl", e.Link)
	w.texts(e)
	w.text("language", e.Language)
	w.links(e.Title, e.Link, "", e.Enclosures)
	if len(e.Categories) > 0 {
		w.key("categories").raw("[")
		for _, term := range e.Categories {
			w.next().quote(term)
		}
		w.raw("]")
	}
	if len(e.Authors) > 0 {
		p := e.Authors[0]
		w.key("actor").raw("{")
		w.text("displayName", p.Name)
		w.text("id", cmp.Or(p.URL, p.Email, p.Name))
		w.text("permalinkUrl", p.URL)
		w.raw("}")
	}
	if p := e.Point; p != nil { // latitude first, unlike GeoJSON
		w.key("geo").raw(`{"type":"point","coordinates":[`)
		*w = append(strconv.AppendFloat(*w, p.Lat, 'f', -1, 64), ',')
		*w = append(strconv.AppendFloat(*w, p.Lon, 'f', -1, 64), "]}"...)
	}
	if s := e.Source; s != nil {
		w.key("source").raw("{")
		w.text("id", cmp.Or(s.ID, s.URL))
		w.text("title", s.Title)
		w.time("updated", s.Updated)
		w.text("permalinkUrl", s.Link)
		w.links(s.Title, s.Link, s.URL, nil)
		w.raw("}")
	}
	w.raw("}")
}

// texts gives an entry's only text as both, since an RSS description is Superfeedr's summary. It is escaped once.
func (w *jsonWriter) texts(e *Entry) {
	if e.Summary != "" || e.Content == "" {
		w.text("summary", e.Summary)
		w.text("content", e.Content)
		return
	}
	start := len(*w.key("summary"))
	w.quote(e.Content)
	quoted := (*w)[start:]
	w.key("content")
	*w = append(*w, quoted...)
}

func (w *jsonWriter) links(title, page, self string, enclosures []Enclosure) {
	w.key("standardLinks").raw("{")
	w.rel("alternate", title, Enclosure{URL: page, Type: "text/html"})
	w.rel("self", title, Enclosure{URL: self})
	w.rel("enclosure", "", enclosures...)
	w.raw("}")
}

func (w *jsonWriter) rel(name, title string, links ...Enclosure) {
	if len(links) == 0 || links[0].URL == "" {
		return
	}
	w.key(name).raw("[")
	for _, to := range links {
		w.next().raw("{")
		w.text("href", to.URL)
		w.text("type", to.Type)
		w.text("title", title)
		w.number("length", to.Length)
		w.raw("}")
	}
	w.raw("]")
}

func (w *jsonWriter) raw(syntax string) { *w = append(*w, syntax...) }

// next starts a member or an element.
func (w *jsonWriter) next() *jsonWriter {
	if last := (*w)[len(*w)-1]; last != '{' && last != '[' {
		w.raw(",")
	}
	return w
}

func (w *jsonWriter) key(name string) *jsonWriter {
	w.next()
	*w = append(append(append(*w, '"'), name...), `":`...)
	return w
}

func (w *jsonWriter) text(name, value string) {
	if value != "" {
		w.key(name).quote(value)
	}
}

func (w *jsonWriter) number(name string, n int64) {
	if n != 0 {
		w.key(name)
		*w = strconv.AppendInt(*w, n, 10)
	}
}

func (w *jsonWriter) time(name string, t time.Time) {
	if !t.IsZero() {
		w.key(name)
		*w = strconv.AppendInt(*w, t.Unix(), 10)
	}
}

// quote writes a string (RFC 8259 section 7). Bytes that are no UTF-8 become U+FFFD.
func (w *jsonWriter) quote(text string) {
	if !utf8.ValidString(text) {
		text = string([]rune(text))
	}
	out, copied := append(*w, '"'), 0
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		out, copied = append(append(out, text[copied:i]...), '\\'), i+1
		switch {
		case c == '\n':
			out = append(out, 'n')
		case c < ' ':
			out = append(out, 'u', '0', '0', '0'+c>>4, "0123456789abcdef"[c&0xF])
		default:
			out = append(out, c)
		}
	}
	*w = append(append(out, text[copied:]...), '"')
}
