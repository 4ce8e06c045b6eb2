package feed

import "bytes"

const atomNamespace = "http://www.w3.org/2005/Atom"

// A feedChild is a child of a feed's root or of its channel: either an entry or a feed-level element.
type feedChild struct {
	span
	tag     token // its start tag or empty tag
	content []byte
	isEntry bool
	isLeaf  bool   // it has an end tag, and no children
	id      []byte // an entry's guid, id or link
}

// A walker visits the children of a feed's root and of its channel.
//
// It pairs tags by name and keeps no stack. Deep nesting therefore costs nothing, and unescaped HTML spoils only the
// element that holds it. If an element is still open at the end of the text, scanXML walks the feed again in recovery
// mode. In that mode an entry ends where the next one starts, and a feed-level element ends at the next start tag.
type walker struct {
	lexer
	child    feedChild // the current one
	counters counterFinder
	skip     []span // the runs of entries to pass over, in order

	format      Kind
	recovery    bool // the walker is in recovery mode
	root        token
	channel     token  // zero until the walker meets a channel
	corePrefix  []byte // the prefix of the channel, or of the root if there is no channel
	atomPrefix  []byte // the prefix that the root of an Atom feed binds to Atom's namespace
	parent      token  // the element that entries belong in
	parentEnd   int    // the offset of the parent's end tag, or 0 until the walker meets it
	rootEnd     int    // the offset after the root's end tag, or 0 until the walker meets it
	endedInside bool   // the text ended inside a child
}

func newWalker(text []byte, start feedStart, recovery bool) walker {
	w := walker{lexer: lexerAt(text, span{start.root, len(text)}), format: start.kind, recovery: recovery}
	w.lexer.next()
	w.root = w.token
	w.parent = w.token
	w.corePrefix = w.prefixOf(&w.root)
	if w.root.kind == emptyTag {
		w.rootEnd = w.root.end
	}
	if w.format == Atom {
		for name, value := range w.attrsOf(&w.root).all {
			if hasPrefixFold(name, "xmlns:") && equalFold(value, atomNamespace) {
				w.atomPrefix = name[len("xmlns:"):]
			}
		}
	}
	return w
}

// walk returns a walker that visits the same feed-level elements as the scan of d did. It passes over the Entries, which
// are nearly all of a feed.
func (d Document) walk() walker {
	w := newWalker(d.text, d.layout.start, d.layout.recovery)
	if len(d.Entries) > 0 {
		w.skip = d.layout.entryRuns
	}
	return w
}

// next moves to the next child, and reports whether there is one.
func (w *walker) next() bool {
	for w.rootEnd == 0 && w.lexer.next() {
		switch {
		case w.kind == endTag:
			if w.closes(&w.parent) {
				w.parentEnd = w.start
			}
			if w.closes(&w.root) {
				w.rootEnd = w.end
			}
		case !w.opensElement():
			continue
		case len(w.skip) > 0 && w.skip[0].start == w.start:
			w.end = w.skip[0].end
			w.skip = w.skip[1:]
		case w.format == RSS && !w.hasChannel() && equalFold(w.localNameOf(&w.token), "channel"):
			w.channel = w.token
			w.corePrefix = w.prefixOf(&w.channel)
			if !w.isRDF() { // In RSS 1.0 the items are beside the channel, and not inside it.
				w.parent = w.channel
			}
		default:
			w.counters.reset()
			w.child = feedChild{span: w.span, tag: w.token, isEntry: w.atEntryTag()}
			if w.kind == startTag {
				w.readContent()
			}
			return true
		}
	}
	return false
}

func (w *walker) hasChannel() bool { return w.channel.end > 0 }
func (w *walker) isRDF() bool      { return equalFold(w.localNameOf(&w.root), "rdf") }

// childIs reports whether the current child has this local name, whatever its prefix.
func (w *walker) childIs(localName string) bool {
	return equalFold(w.localNameOf(&w.child.tag), localName)
}

// isCore reports whether t has this local name and belongs to the feed's own format, and not to an extension as
// itunes:title does.
func (w *walker) isCore(t *token, localName string) bool {
	if !equalFold(w.localNameOf(t), localName) {
		return false
	}
	prefix := w.prefixOf(t)
	return len(prefix) == 0 || bytes.EqualFold(prefix, w.corePrefix) || bytes.EqualFold(prefix, w.atomPrefix)
}

// atEntryTag reports whether the current token has the name of an entry.
func (w *walker) atEntryTag() bool {
	if w.format == Atom {
		return w.isCore(&w.token, "entry")
	}
	return w.isCore(&w.token, "item") || equalFold(w.localNameOf(&w.token), "liveItem")
}

// readContent reads the current child from after its start tag to its end.
func (w *walker) readContent() {
	child := &w.child
	name := w.nameOf(&child.tag)
	depth := 1
	isLeaf := true
	var finder idFinder
	for w.lexer.next() {
		if w.recovery && w.impliesEndTag() {
			w.unread()
			w.endChild(finder.id())
			return
		}
		depth += w.depthChange(name)
		if depth == 0 {
			w.endChild(finder.id())
			child.isLeaf = isLeaf
			return
		}
		if w.opensElement() {
			isLeaf = false
		}
		if child.isEntry {
			finder.readToken(w)
			w.counters.readToken(&w.lexer)
		}
	}
	w.endedInside = true
	child.isEntry = false
}

// endChild ends the current child at the current token, which is its end tag or, after unread, is empty.
func (w *walker) endChild(id []byte) {
	w.child.end = w.end
	w.child.content = w.text[w.child.tag.end:w.start]
	w.child.id = id
}

// impliesEndTag reports whether, in recovery mode, the current token ends the current child in place of its end tag.
func (w *walker) impliesEndTag() bool {
	if w.opensElement() {
		return !w.child.isEntry || w.atEntryTag()
	}
	return w.closes(&w.parent)
}

// pageLink returns the URL in the element with this tag and content, if the element links a feed or an entry to its web
// page. Otherwise it returns nil.
func (w *walker) pageLink(tag *token, content []byte) []byte {
	if !w.isCore(tag, "link") {
		return nil
	}
	if w.format == RSS {
		return textOf(content)
	}
	a := w.attrsOf(tag)
	// A link without rel is an alternate link (RFC 4287 section 4.2.7.2).
	if rel := a.get("rel"); len(rel) > 0 && !HasRel(string(rel), "alternate") {
		return nil
	}
	mediaType := a.get("type")
	if len(mediaType) > 0 && !hasPrefixFold(mediaType, "text/html") && !hasPrefixFold(mediaType, "application/xhtml") {
		return nil
	}
	return a.get("href")
}
