package feed

import (
	"bytes"
	"encoding/binary"

	"github.com/zeebo/xxh3"
)

// scanXML reads an RSS or Atom feed.
func scanXML(text []byte, start feedStart) Document {
	d, needsRecovery := walkXML(text, start, false)
	if needsRecovery {
		d, _ = walkXML(text, start, true)
	}
	return d
}

// walkXML reads a feed in one pass. If the text ends inside an element and recovery is false, it returns no document
// and asks for a pass in the walker's recovery mode.
func walkXML(text []byte, start feedStart, recovery bool) (d Document, needsRecovery bool) {
	d = Document{Kind: start.kind, text: text, layout: layout{start: start, recovery: recovery}}
	w := newWalker(text, start, recovery)
	w.lastCommentEnd = start.root // The walker skips the prolog, which may hold comments.

	var sum xxh3.Hasher
	hashed := 0 // the offset up to which the text has been added to sum, or left out on purpose
	for w.next() {
		child := &w.child
		switch {
		case child.isEntry && len(d.Entries) < MaxEntries:
			w.hashInto(&sum, span{hashed, child.start})
			hashed = child.end
			// The document's digest takes in the entry's digest in place of its text, so that each byte is hashed once.
			e := w.entry()
			var buffer [8]byte
			_, _ = sum.Write(binary.BigEndian.AppendUint64(buffer[:0], e.FullDigest))
			d.addEntry(e, child.id)
			d.layout.addEntry(text, child.span)
		case w.atTimestamp():
			w.hashInto(&sum, span{hashed, child.start})
			hashed = child.end
		default:
			d.readFeedElement(&w)
		}
	}
	if w.endedInside && !recovery {
		return Document{}, true
	}
	if w.isRDF() && !w.hasChannel() { // It is some other RDF document.
		return Document{}, false
	}

	d.CutShort = w.rootEnd == 0
	d.layout.finish(&w)
	w.hashInto(&sum, span{hashed, d.layout.end})
	// White space after the root does not count, because page caches add a comment on a line of its own to some replies.
	withoutComments(text, span{d.layout.end, len(text)}, func(part []byte) {
		_, _ = sum.Write(bytes.TrimSpace(part))
	})
	d.Digest = sum.Sum128().Bytes()
	return d, false
}

// entry returns the current child as an Entry without an ID.
func (w *walker) entry() Entry {
	whole := w.child.span
	e := Entry{FullDigest: w.hashOf(whole), Raw: w.text[whole.start:whole.end]}
	e.Digest = e.FullDigest
	if len(w.counters.spans) == 0 {
		return e
	}
	e.Digest = 0
	from := whole.start
	for _, counter := range append(w.counters.spans, span{whole.end, whole.end}) {
		e.Digest = xxh3.HashSeed(w.text[from:counter.start], e.Digest)
		from = counter.end
	}
	return e
}

// readFeedElement takes the title, the links and the schedule from the current feed-level element.
func (d *Document) readFeedElement(w *walker) {
	child := &w.child
	switch {
	case w.isCore(&child.tag, "title"):
		setOnce(&d.Title, textOf(child.content))
	case w.childIs("link"):
		setOnce(&d.Site, w.pageLink(&child.tag, child.content))
		a := w.attrsOf(&child.tag)
		if a.hasRel("self") {
			setOnce(&d.Self, a.get("href"))
		}
		if a.hasRel("hub") {
			d.addToAdvertSum(child.span)
		}
	case w.childIs("cloud"):
		d.addToAdvertSum(child.span)
	default:
		d.schedule.read(w)
	}
}

func (d *Document) addToAdvertSum(element span) {
	d.AdvertSum = xxh3.HashSeed(d.text[element.start:element.end], d.AdvertSum)
}

// setOnce sets a field if it is still empty.
func setOnce(field *string, value []byte) {
	if *field == "" {
		*field = validString(value)
	}
}

// atTimestamp reports whether the current child is one of the dates that generators set to the time of the request.
func (w *walker) atTimestamp() bool {
	tag := &w.child.tag
	if !w.child.isLeaf && tag.kind != emptyTag {
		return false
	}
	if w.childIs("date") { // Only one with a prefix counts, such as dc:date.
		return tag.localStart > tag.nameStart
	}
	return w.childIs("lastBuildDate") || w.childIs("pubDate") || w.childIs("updated")
}

// hashInto adds a part of the text to sum, without its comments. The lexer must already have passed that part.
func (l *lexer) hashInto(sum *xxh3.Hasher, part span) {
	if l.lastCommentEnd <= part.start {
		_, _ = sum.Write(l.text[part.start:part.end])
		return
	}
	withoutComments(l.text, part, func(text []byte) { _, _ = sum.Write(text) })
}

// hashOf returns the hash of a part of the text, without its comments. The lexer must already have passed that part.
func (l *lexer) hashOf(part span) uint64 {
	if l.lastCommentEnd <= part.start {
		return xxh3.Hash(l.text[part.start:part.end])
	}
	var sum xxh3.Hasher
	l.hashInto(&sum, part)
	return sum.Sum64()
}

// withoutComments calls use with each piece of the given part of text that lies between comments.
func withoutComments(text []byte, part span, use func([]byte)) {
	l := lexerAt(text, part)
	from := part.start
	for l.next() {
		if l.kind == comment {
			use(text[from:l.start])
			from = l.end
		}
	}
	use(text[from:part.end])
}
