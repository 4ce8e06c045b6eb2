package feed

import (
	"bytes"
	"encoding/binary"

	"github.com/zeebo/xxh3"
)

func scanXML(text []byte, s start) Document {
	d, ok := walkXML(text, s, false)
	if !ok {
		d, _ = walkXML(text, s, true)
	}
	return d
}

// walkXML gives up on a feed that has to be walked as broken.
func walkXML(text []byte, s start, broken bool) (d Document, ok bool) {
	d = Document{Kind: s.kind, text: text, layout: layout{start: s, broken: broken}}
	w := newWalker(text, s, broken)
	w.lastComment = s.root // the prolog may hold some
	// An entry enters the document's digest as its own digest, so that each byte is hashed once.
	var sum xxh3.Hasher
	hashed := 0
	for w.next() {
		e := &w.element
		switch {
		case e.entry && len(d.Entries) < MaxEntries:
			w.hash(&sum, span{hashed, e.start})
			hashed = e.end
			digest := w.digest(e.span)
			var b [8]byte
			_, _ = sum.Write(binary.BigEndian.AppendUint64(b[:0], digest))
			d.add(text[e.start:e.end], e.name, digest)
			d.layout.addEntry(text, e.span)
		case w.atTimestamp():
			w.hash(&sum, span{hashed, e.start})
			hashed = e.end
		default:
			d.describe(&w)
		}
	}
	if w.overran && !broken || w.isRDF() && !w.hasChannel() {
		return Document{}, !w.overran
	}
	d.layout.finish(&w)
	w.hash(&sum, span{hashed, d.layout.end})
	// Page caches append a comment on a line of its own, and only to some replies.
	withoutComments(text, span{d.layout.end, len(text)}, func(part []byte) { _, _ = sum.Write(bytes.TrimSpace(part)) })
	d.Digest = sum.Sum128().Bytes()
	return d, true
}

// describe takes the title and the links from a feed-level element.
func (d *Document) describe(w *walker) {
	e := &w.element
	switch {
	case w.own(&e.tag, "title"):
		setOnce(&d.Title, textOf(e.content))
	case is(w.localOf(&e.tag), "link"):
		setOnce(&d.Site, w.pageLink(&e.tag, e.content))
		if a := w.attrsOf(&e.tag); HasRel(string(a.get("rel")), "self") {
			setOnce(&d.Self, a.get("href"))
		}
		if HasRel(string(w.attrsOf(&e.tag).get("rel")), "hub") {
			d.AdvertSum = xxh3.HashSeed(w.text[e.start:e.end], d.AdvertSum)
		}
	case is(w.localOf(&e.tag), "cloud"):
		d.AdvertSum = xxh3.HashSeed(w.text[e.start:e.end], d.AdvertSum)
	default:
		d.schedule.read(w)
	}
}

// atTimestamp reports whether the current element is one that generators set to the time of the request.
func (w *walker) atTimestamp() bool {
	t := &w.element.tag
	name := w.localOf(t)
	return (w.element.leaf || t.kind == emptyTag) &&
		(is(name, "lastBuildDate") || is(name, "pubDate") || is(name, "updated") || is(name, "date") && t.local > t.name)
}

// hash adds a part that has been read to sum.
func (l *lexer) hash(sum *xxh3.Hasher, part span) {
	if l.lastComment <= part.start {
		_, _ = sum.Write(l.text[part.start:part.end])
		return
	}
	withoutComments(l.text, part, func(text []byte) { _, _ = sum.Write(text) })
}

func (l *lexer) digest(part span) uint64 {
	if l.lastComment <= part.start {
		return xxh3.Hash(l.text[part.start:part.end])
	}
	var sum xxh3.Hasher
	l.hash(&sum, part)
	return sum.Sum64()
}

// withoutComments calls use with each stretch of the given part that lies between comments.
func withoutComments(text []byte, part span, use func([]byte)) {
	for l := lexerAt(text, part); l.next(); {
		if l.kind == comment {
			use(text[part.start:l.start])
			part.start = l.end
		}
	}
	use(text[part.start:part.end])
}
