package feed

import "bytes"

const atomNamespace = "http://www.w3.org/2005/Atom"

// An element is an entry or a feed-level element.
type element struct {
	span
	tag     token
	content []byte
	entry   bool
	leaf    bool   // it is closed, and has no children
	name    []byte // an entry's guid, id or link
}

// A walker visits the children of a feed's root and of its channel.
//
// It pairs tags by name and keeps no stack, so depth costs nothing, and unescaped HTML spoils only the element that
// holds it. Where that leaves an element open to the end of the text, the feed is walked again as broken: then entries
// don't nest, and a feed-level element ends at the next tag.
type walker struct {
	lexer
	element element // the current one

	format        Kind
	broken        bool
	root, channel token  // channel is zero until one is met
	prefix, alias []byte // the prefixes of the feed's own elements
	parent        token  // the element that entries belong in
	parentEnd     int    // the start of its end tag, or 0
	rootEnd       int    // after the root's end tag, or 0
	overran       bool   // the text ended inside an element
}

func newWalker(text []byte, s start, broken bool) walker {
	w := walker{lexer: lexerAt(text, span{s.root, len(text)}), format: s.kind, broken: broken}
	w.lexer.next()
	w.root, w.parent, w.prefix = w.token, w.token, w.prefixOf(&w.token)
	if w.kind == emptyTag {
		w.rootEnd = w.end
	}
	if s.kind == Atom {
		for name, value, rest := w.attrsOf(&w.root).cut(); len(name) > 0; name, value, rest = rest.cut() {
			if hasPrefix(name, "xmlns:") && is(value, atomNamespace) {
				w.alias = name[len("xmlns:"):]
			}
		}
	}
	return w
}

// next moves to the next element, and reports whether there is one.
func (w *walker) next() bool {
	for w.rootEnd == 0 && w.lexer.next() {
		switch {
		case w.kind == endTag:
			if w.nesting(w.nameOf(&w.parent)) < 0 {
				w.parentEnd = w.start
			}
			if w.nesting(w.nameOf(&w.root)) < 0 {
				w.rootEnd = w.end
			}
		case !w.opens():
		case w.format == RSS && !w.hasChannel() && is(w.localOf(&w.token), "channel"):
			w.channel, w.prefix = w.token, w.prefixOf(&w.token)
			if !w.isRDF() { // RSS 1.0's items stand beside the channel
				w.parent = w.token
			}
		default:
			w.element = element{span: w.span, tag: w.token, entry: w.atEntry()}
			if w.kind == startTag {
				w.readContent()
			}
			return true
		}
	}
	return false
}

func (w *walker) hasChannel() bool { return w.channel.end > 0 }
func (w *walker) isRDF() bool      { return is(w.localOf(&w.root), "rdf") }

// own reports whether t is the feed format's element of this name, and not an extension's, such as itunes:title.
func (w *walker) own(t *token, local string) bool {
	if !is(w.localOf(t), local) {
		return false
	}
	prefix := w.prefixOf(t)
	return len(prefix) == 0 || bytes.EqualFold(prefix, w.prefix) || bytes.EqualFold(prefix, w.alias)
}

func (w *walker) atEntry() bool {
	if w.format == Atom {
		return w.own(&w.token, "entry")
	}
	return w.own(&w.token, "item")
}

// readContent reads the current element to its end.
func (w *walker) readContent() {
	e := &w.element
	name, depth, leaf := w.nameOf(&e.tag), 1, true
	var id identity
	for w.lexer.next() {
		if w.broken && w.interrupts() {
			w.unread()
			e.end, e.content, e.name = w.start, w.text[e.tag.end:w.start], id.name()
			return
		}
		if depth += w.nesting(name); depth == 0 {
			e.end, e.content, e.name, e.leaf = w.end, w.text[e.tag.end:w.start], id.name(), leaf
			return
		}
		leaf = leaf && !w.opens()
		if e.entry {
			id.see(w)
		}
	}
	w.overran, e.entry = true, false
}

// interrupts reports whether the current token ends the current element of a broken feed, in place of its end tag.
func (w *walker) interrupts() bool {
	if w.opens() {
		return !w.element.entry || w.atEntry()
	}
	return w.nesting(w.nameOf(&w.parent)) < 0
}

// An identity finds the guid, id and link among an entry's children. Those further down, as in Atom's source, name
// something else.
type identity struct {
	guid, link []byte
	child      token
	depth      int // within child
}

func (id *identity) see(w *walker) {
	switch {
	case id.depth > 0:
		if id.depth += w.nesting(w.nameOf(&id.child)); id.depth == 0 {
			id.take(w, w.text[id.child.end:w.start])
		}
	case w.kind == startTag:
		id.child, id.depth = w.token, 1
	case w.kind == emptyTag:
		id.child = w.token
		id.take(w, nil)
	}
}

func (id *identity) take(w *walker, content []byte) {
	switch {
	case len(id.guid) > 0:
	case w.own(&id.child, "guid"), w.own(&id.child, "id"):
		id.guid = textOf(content)
	case len(id.link) == 0:
		id.link = w.pageLink(&id.child, content)
	}
}

func (id *identity) name() []byte {
	if len(id.guid) > 0 {
		return id.guid
	}
	return id.link
}

// pageLink returns the URL if t links a feed or an entry to its web page.
func (w *walker) pageLink(t *token, content []byte) []byte {
	if !w.own(t, "link") {
		return nil
	}
	if w.format == RSS {
		return textOf(content)
	}
	// RFC 4287 section 4.2.7.2: no rel means alternate.
	a := w.attrsOf(t)
	if rel, media := a.get("rel"), a.get("type"); len(rel) > 0 && !HasRel(string(rel), "alternate") ||
		len(media) > 0 && !hasPrefix(media, "text/html") && !hasPrefix(media, "application/xhtml") {
		return nil
	}
	return a.get("href")
}
