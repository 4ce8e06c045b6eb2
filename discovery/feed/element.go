package feed

import (
	"bytes"
	"fmt"
	"html"
	"iter"
	"strings"
	"unicode/utf8"
)

// maxUnclosed limits how often Children searches in vain for an end tag. Each such search reads to the end of the
// parent, so without a limit they would take quadratic time.
const maxUnclosed = 8

// An Element is a view of one XML element. It tolerates the same faults as Scan. The zero Element is empty.
type Element struct {
	Prefix, Local []byte // the two parts of its name, as written

	attrs   attrs
	content []byte
	// attrBits has the bit of each attribute's name. Readers mostly ask for attributes that are absent, and this answers
	// them without a search.
	attrBits    uint64
	hasXMLAttrs bool
}

// attrBit returns one of 64 bits for an attribute's name, which is the same in any letter case.
func attrBit[T string | []byte](name T) uint64 {
	const lowerCase = 0x20
	return 1 << ((int(name[0]|lowerCase) + 7*len(name)) % 64)
}

// Root returns the first element of text, such as an Entry's Raw. The element's content is all the rest of the text, so
// it does not matter whether the element is closed.
func Root(text []byte) Element {
	l := lexer{text: text}
	for l.next() {
		if !l.opensElement() {
			continue
		}
		root := l.elementOf(&l.token)
		if l.kind == startTag {
			root.content = text[l.end:]
		}
		return root
	}
	return Element{}
}

// elementOf returns the element that t opens, without its content.
func (l *lexer) elementOf(t *token) Element {
	e := Element{Prefix: l.prefixOf(t), Local: l.localNameOf(t), attrs: l.attrsOf(t)}
	if len(e.attrs) == 0 {
		return e
	}
	for name := range e.attrs.all {
		e.attrBits |= attrBit(name)
		if hasPrefixFold(name, "xml") {
			e.hasXMLAttrs = true
		}
	}
	return e
}

// Children yields the elements directly inside e. A child that is never closed ends at the next tag.
func (e Element) Children() iter.Seq[Element] {
	return func(yield func(Element) bool) {
		unclosed := 0
		l := lexer{text: e.content}
		for l.next() {
			if !l.opensElement() {
				continue
			}
			tag := l.token
			child := l.elementOf(&tag)
			if tag.kind == startTag {
				closed := unclosed < maxUnclosed && l.seekEndTag(&tag)
				if !closed {
					unclosed++
					l.token = tag
					l.seekTag()
				}
				child.content = l.text[tag.end:l.start]
				l.unread() // The tag that ended this child may start the next one.
			}
			if !yield(child) {
				return
			}
		}
	}
}

// HasChildren reports whether e holds an element.
func (e Element) HasChildren() bool {
	l := lexer{text: e.content}
	for l.next() {
		if l.opensElement() {
			return true
		}
	}
	return false
}

// Is reports whether e has this local name, in any letter case.
func (e Element) Is(local string) bool { return equalFold(e.Local, local) }

// Attr returns an attribute's value, unescaped and trimmed, or "".
func (e Element) Attr(name string) string {
	if e.attrBits&attrBit(name) == 0 {
		return ""
	}
	return e.attrs.getString(name)
}

// HasAttr reports whether e has an attribute, even an empty one.
func (e Element) HasAttr(want string) bool {
	for name := range e.attrs.all {
		if equalFold(name, want) {
			return true
		}
	}
	return false
}

// HasXMLAttrs reports whether e has any of XML's own attributes, such as xmlns or xml:base. Few elements do.
func (e Element) HasXMLAttrs() bool { return e.hasXMLAttrs }

// Namespaces yields each prefix that e declares, with its namespace. The prefix of the default namespace is "".
func (e Element) Namespaces() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for name, value := range e.attrs.all {
			if !hasPrefixFold(name, "xmlns") {
				continue
			}
			prefix := strings.TrimPrefix(string(name[len("xmlns"):]), ":")
			if !yield(prefix, string(value)) {
				return
			}
		}
	}
}

// Text returns the characters in e and its children, unescaped and trimmed.
func (e Element) Text() string {
	text := textOf(normaliseLineEnds(e.content))
	if utf8.Valid(text) { // For a long text this is much faster than validString.
		return string(text)
	}
	return validString(text)
}

// Markup returns the content of e as HTML. It is for XHTML, and for HTML that a feed failed to escape.
func (e Element) Markup() string {
	out := make([]byte, 0, len(e.content))
	l := lexer{text: normaliseLineEnds(e.content)}
	copied := 0
	for l.next() {
		out = append(out, l.text[copied:l.start]...)
		switch l.kind {
		case cdata:
			out = append(out, html.EscapeString(string(l.cdataText()))...)
		case startTag, emptyTag, endTag:
			// Copy the tag without its prefix, because HTML has no prefixes.
			out = append(out, l.text[l.start:l.nameStart]...)
			out = append(out, l.text[l.localStart:l.end]...)
			if name := l.localNameOf(&l.token); l.kind == emptyTag && !isVoid(name) {
				// HTML ignores the slash, so an <iframe/> would swallow all that follows it.
				out = fmt.Appendf(out[:len(out)-len("/>")], "></%s>", name)
			}
		default:
		}
		copied = l.end
	}
	out = append(out, l.text[copied:]...)
	return validString(bytes.TrimSpace(out))
}

// isVoid reports whether an HTML element never has an end tag.
func isVoid(name []byte) bool {
	switch string(bytes.ToLower(name)) {
	case "area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param", "source", "track", "wbr":
		return true
	default:
		return false
	}
}
