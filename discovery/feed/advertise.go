package feed

import (
	"bytes"
	"encoding/json"
	"errors"
	"html"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	declaration = `<?xml version="1.0" encoding="UTF-8"?>`
	jsonType    = "application/feed+json; charset=utf-8"
)

// Links say where a feed is, and where its changes are announced.
type Links struct {
	Self, Hub string
	Cloud     string   // where to register over REST
	CloudTags []string // the elements that say the same in RSS
}

// Fault says why the document is not fit to be published, or is nil. Scan forgives all of this in what others serve.
func (d Document) Fault() error {
	switch {
	case d.Kind == None:
		return errors.New("it is not RSS, Atom or JSON Feed")
	case !utf8.Valid(d.text):
		return errors.New("it is not valid UTF-8; name its encoding in its XML declaration or in Content-Type")
	case d.Kind == JSON:
		if err := json.Unmarshal(d.text, &skipped{}); err != nil {
			return errors.New("its JSON is broken: " + err.Error())
		}
		return nil
	}
	w := newWalker(d.text, d.layout.start, false)
	for more := true; more; {
		more = w.next() && !w.overran
	}
	switch {
	case w.overran:
		return errors.New("it is cut short or broken: a <" + tagName(&w, &w.element.tag) + "> is never closed")
	case w.rootEnd == 0:
		return errors.New("it is cut short or broken: its <" + tagName(&w, &w.root) + "> is never closed")
	case d.Kind == RSS && !w.hasChannel():
		return errors.New("it has no <channel>")
	}
	return nil
}

func tagName(w *walker, t *token) string {
	name := w.nameOf(t)
	return validString(name[:min(len(name), 64)])
}

// Advertising returns the document in UTF-8 with these links in place of its own, and its true Content-Type. The
// document must have no Fault. Doing it again changes nothing.
func (d Document) Advertising(l Links) (body []byte, contentType string) {
	if d.Kind == JSON {
		return d.jsonAdvertising(l), jsonType
	}
	w := newWalker(d.text, d.layout.start, d.layout.broken)
	var stale []span
	for w.next() {
		if e := &w.element; w.atAdvert() {
			stale = append(stale, span{len(bytes.TrimRight(d.text[:e.start], space)), e.end})
		}
	}
	parent := w.root
	if w.hasChannel() {
		parent = w.channel
	}
	place, tags := span{parent.end, parent.end}, w.advertTags(l)
	if parent.kind == emptyTag {
		place.start, tags = parent.end-len("/>"), ">"+tags+"</"+string(w.nameOf(&parent))+">"
	}
	first, _ := slices.BinarySearchFunc(stale, place.start, func(s span, at int) int { return s.start - at })
	at := d.layout.start.prolog
	body = append(make([]byte, 0, len(declaration)+len(d.text)+len(tags)), declaration...)
	for i, cut := range slices.Insert(stale, first, place) {
		if body, at = appendLong(body, d.text[at:cut.start]), cut.end; i == first {
			body = append(body, tags...)
		}
	}
	return append(appendLong(body, d.text[at:d.layout.end]), '\n'), xmlType(d.Kind)
}

// appendLong appends in steps. A copy can't be preempted, and one of many megabytes into fresh pages holds up every
// goroutine if the collector is waiting for it.
func appendLong(dst, text []byte) []byte {
	for step := range slices.Chunk(text, 256<<10) {
		dst = append(dst, step...)
		runtime.Gosched()
	}
	return dst
}

// atAdvert reports whether the current element names a cloud, a hub or the feed's own URL.
func (w *walker) atAdvert() bool {
	t := &w.element.tag
	if is(w.localOf(t), "link") {
		rel := string(w.attrsOf(t).get("rel"))
		return HasRel(rel, "hub") || HasRel(rel, "self")
	}
	return is(w.localOf(t), "cloud")
}

func (w *walker) advertTags(l Links) string {
	link := `<atom:link xmlns:atom="` + atomNamespace + `"`
	if w.format == Atom && len(w.prefix) == 0 {
		link = "<link"
	}
	var tags strings.Builder
	for _, tag := range l.CloudTags {
		if w.format == Atom || w.isRDF() {
			tag = strings.Replace(tag, "<cloud ", `<cloud xmlns="" `, 1) // their own namespaces have no such element
		}
		tags.WriteString("\n" + tag)
	}
	tags.WriteString("\n" + link + ` rel="hub" href="` + html.EscapeString(l.Hub) + `"/>`)
	tags.WriteString("\n" + link + ` rel="self" href="` + html.EscapeString(l.Self) + `"/>`)
	return tags.String()
}

func (d Document) jsonAdvertising(l Links) []byte {
	type hub struct {
		Type string `json:"type"`
		URL  string `json:"url"`
	}
	members, _ := json.Marshal(struct { // strings always encode
		Self string `json:"feed_url"`
		Hubs []hub  `json:"hubs"`
	}{l.Self, []hub{{"WebSub", l.Hub}, {"rssCloud", l.Cloud}}})
	return d.withMembers(members[1:len(members)-1], "feed_url", "hubs")
}

// withMembers returns a JSON Feed with these members in place of those with some lower-case names. They follow its
// version, which should come first.
func (d Document) withMembers(members []byte, names ...string) []byte {
	var kept [][]byte
	from := int64(len("{"))
	eachMember(d.text, func(key string, dec *json.Decoder) error {
		if err := dec.Decode(&skipped{}); err != nil {
			return err
		}
		if !slices.Contains(names, key) {
			kept = append(kept, bytes.TrimLeft(d.text[from:dec.InputOffset()], ","+space))
		}
		from = dec.InputOffset()
		return nil
	})
	kept = slices.Insert(kept, min(1, len(kept)), members)
	return slices.Concat([]byte("{\n  "), bytes.Join(kept, []byte(",\n  ")), []byte("\n}\n"))
}

// WithAny is With for JSON Feed too.
func (d Document) WithAny(entries [][]byte) (body []byte, contentType string) {
	if d.Kind != JSON {
		return d.With(entries)
	}
	return d.withMembers(slices.Concat([]byte(`"items": [`), bytes.Join(entries, []byte(",")), []byte("]")), "items"), jsonType
}

func xmlType(k Kind) string {
	if k == Atom {
		return "application/atom+xml; charset=utf-8"
	}
	return "application/rss+xml; charset=utf-8"
}
