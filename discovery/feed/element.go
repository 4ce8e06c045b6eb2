package feed

import (
	"bytes"
	"html"
	"iter"
	"strings"
)

// maxUnclosed bounds the searches for an end tag that fail among one element's children. Each reads to the end.
const maxUnclosed = 8

// An Element is a view of one XML element, as tolerant as Scan. The zero Element is empty.
type Element struct {
	Prefix, Local []byte // its name as written

	attrs   attrs
	content []byte
}

// Root returns the first element of text, such as an Entry's Raw. One that is never closed takes all the rest.
func Root(text []byte) Element {
	for l := (lexer{text: text}); l.next(); {
		if l.opens() {
			e := l.elementOf(&l.token)
			if l.kind == startTag {
				e.content = text[l.end:]
			}
			return e
		}
	}
	return Element{}
}

func (l *lexer) elementOf(t *token) Element {
	return Element{Prefix: l.prefixOf(t), Local: l.localOf(t), attrs: l.attrsOf(t)}
}

// Children yields the elements directly inside e. One that is never closed ends at the next tag.
func (e Element) Children() iter.Seq[Element] {
	return func(yield func(Element) bool) {
		unclosed := 0
		for l := (lexer{text: e.content}); l.next(); {
			if !l.opens() {
				continue
			}
			tag := l.token
			child := l.elementOf(&tag)
			if tag.kind == startTag {
				if unclosed >= maxUnclosed || !l.seekEnd(&tag) {
					unclosed++
					l.token = tag
					l.seekTag()
				}
				child.content = l.text[tag.end:l.start]
				l.unread()
			}
			if !yield(child) {
				return
			}
		}
	}
}

// seekEnd moves to the end tag that pairs with t, and reports whether there is one.
func (l *lexer) seekEnd(t *token) bool {
	for depth, name := 1, l.nameOf(t); l.next(); {
		if depth += l.nesting(name); depth == 0 {
			return true
		}
	}
	return false
}

// seekTag moves to the next tag, and reports whether there is one.
func (l *lexer) seekTag() bool {
	for l.next() {
		if l.opens() || l.kind == endTag {
			return true
		}
	}
	return false
}

// Is reports whether e has this local name, in any letter case.
func (e Element) Is(local string) bool { return is(e.Local, local) }

// Attr returns an attribute's value, unescaped and trimmed, or "".
func (e Element) Attr(name string) string { return validString(e.attrs.get(name)) }

// Namespaces yields the prefixes that e declares, "" for the default one, each with its namespace.
func (e Element) Namespaces() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for name, value, rest := e.attrs.cut(); len(name) > 0; name, value, rest = rest.cut() {
			if hasPrefix(name, "xmlns") && !yield(strings.TrimPrefix(string(name[len("xmlns"):]), ":"), string(value)) {
				return
			}
		}
	}
}

// Text returns the characters in e and its children, unescaped and trimmed.
func (e Element) Text() string { return validString(textOf(withLineFeeds(e.content))) }

// withLineFeeds makes every line end alike, as XML 1.0 section 2.11 has parsers do.
func withLineFeeds(text []byte) []byte {
	if bytes.IndexByte(text, '\r') < 0 {
		return text
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
}

// HasChildren reports whether e holds an element.
func (e Element) HasChildren() bool {
	for l := (lexer{text: e.content}); l.seekTag(); {
		if l.opens() {
			return true
		}
	}
	return false
}

// Markup returns what e holds as HTML, for XHTML and for HTML that a feed failed to escape.
func (e Element) Markup() string {
	out := make([]byte, 0, len(e.content))
	l, at := lexer{text: withLineFeeds(e.content)}, 0
	for ; l.next(); at = l.end {
		out = append(out, l.text[at:l.start]...)
		switch l.kind {
		case cdata:
			out = append(out, html.EscapeString(string(l.text[l.start+len("<![CDATA["):l.end-len("]]>")]))...)
		case startTag, emptyTag, endTag: // HTML knows no prefixes
			out = append(append(out, l.text[l.start:l.name]...), l.text[l.local:l.end]...)
		default:
		}
	}
	return validString(bytes.TrimSpace(append(out, l.text[at:]...)))
}
