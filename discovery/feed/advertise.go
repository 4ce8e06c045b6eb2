package feed

import (
	"bytes"
	"encoding/json"
	"html"
	"runtime"
	"slices"
	"strings"
)

// Links say where a feed is, and where its changes are announced.
type Links struct {
	Self, Hub string
	Cloud     string   // the URL to register at over REST, for a JSON Feed
	CloudTags []string // the XML elements that name the same cloud, for RSS and Atom
}

// WithLinks returns the document in UTF-8 with these links in place of its own, and the Content-Type of its format.
// The document must pass Validate. Applying the same links to the result changes nothing.
func (d Document) WithLinks(l Links) (body []byte, contentType string) {
	if d.Kind == JSON {
		return d.jsonWithLinks(l), d.Kind.contentType()
	}
	return d.xmlWithLinks(l), d.Kind.contentType()
}

func (d Document) xmlWithLinks(l Links) []byte {
	// Cut out the feed's own adverts, each with the white space before it.
	var cuts []span
	w := d.walk()
	for w.next() {
		if w.atAdvert() {
			before := bytes.TrimRight(d.text[:w.child.start], whitespace)
			cuts = append(cuts, span{len(before), w.child.end})
		}
	}

	// The new tags go at the start of the channel, or of the root if there is no channel.
	parent := w.root
	if w.hasChannel() {
		parent = w.channel
	}
	place := span{parent.end, parent.end}
	tags := w.advertTags(l)
	if parent.kind == emptyTag {
		place.start -= len("/>")
		tags = ">" + tags + w.endTagOf(&parent)
	}
	placeIndex, _ := slices.BinarySearchFunc(cuts, place.start, func(s span, at int) int { return s.start - at })
	cuts = slices.Insert(cuts, placeIndex, place)

	body := make([]byte, 0, len(xmlDeclaration)+len(d.text)+len(tags))
	body = append(body, xmlDeclaration...)
	from := d.layout.start.prolog
	for i, cut := range cuts {
		body = appendInChunks(body, d.text[from:cut.start])
		if i == placeIndex {
			body = append(body, tags...)
		}
		from = cut.end
	}
	body = appendInChunks(body, d.text[from:d.layout.end])
	return append(body, '\n')
}

// appendInChunks appends text to dst, and yields to the scheduler between chunks. A copy cannot be preempted, so one of
// many megabytes into fresh pages would hold up every goroutine while the garbage collector waits for it.
func appendInChunks(dst, text []byte) []byte {
	for chunk := range slices.Chunk(text, 256<<10) {
		dst = append(dst, chunk...)
		runtime.Gosched()
	}
	return dst
}

// atAdvert reports whether the current child names a cloud, a hub or the feed's own URL.
func (w *walker) atAdvert() bool {
	if w.childIs("link") {
		a := w.attrsOf(&w.child.tag)
		return a.hasRel("hub") || a.hasRel("self")
	}
	return w.childIs("cloud")
}

// advertTags returns the XML elements that advertise l in this feed, each on a new line.
func (w *walker) advertTags(l Links) string {
	var tags strings.Builder
	for _, tag := range l.CloudTags {
		if w.format == Atom || w.isRDF() { // The default namespace of these formats has no cloud element.
			tag = strings.Replace(tag, "<cloud ", `<cloud xmlns="" `, 1)
		}
		tags.WriteString("\n" + tag)
	}

	linkStart := `<atom:link xmlns:atom="` + atomNamespace + `"`
	if w.format == Atom && len(w.corePrefix) == 0 {
		linkStart = "<link"
	}
	tags.WriteString("\n" + linkStart + ` rel="hub" href="` + html.EscapeString(l.Hub) + `"/>`)
	tags.WriteString("\n" + linkStart + ` rel="self" href="` + html.EscapeString(l.Self) + `"/>`)
	return tags.String()
}

func (d Document) jsonWithLinks(l Links) []byte {
	advert := struct {
		Self string    `json:"feed_url"`
		Hubs []jsonHub `json:"hubs"`
	}{
		Self: l.Self,
		Hubs: []jsonHub{{Type: "WebSub", URL: l.Hub}, {Type: "rssCloud", URL: l.Cloud}},
	}
	object, _ := json.Marshal(advert) // Strings always encode.
	members := object[len("{") : len(object)-len("}")]
	return d.replaceMembers(members, "feed_url", "hubs")
}
