package feed

import "bytes"

type tokenKind uint8

const (
	startTag tokenKind = iota
	emptyTag
	endTag
	comment
	cdata
	instruction
	doctype
	tokenKinds
)

type span struct{ start, end int }

// A token is one piece of markup, as offsets into the text.
type token struct {
	span
	kind                 tokenKind
	name, local, nameEnd int // a tag's name, and the part of it after the prefix
}

// A lexer steps from one piece of XML markup to the next. Markup that is malformed or never closed counts as text, so
// that it can hide nothing from the digest.
type lexer struct {
	token
	text        []byte
	lastComment int              // where the latest comment ended
	unclosed    [tokenKinds]bool // a search for the closer has failed; repeating it would take quadratic time
}

// lexerAt returns a lexer for the given part of text.
func lexerAt(text []byte, part span) lexer {
	return lexer{text: text[:part.end], token: token{span: span{part.start, part.start}}}
}

// next moves to the next token, and reports whether there is one.
func (l *lexer) next() bool {
	for at := l.end; at < len(l.text); at++ {
		if l.text[at] != '<' {
			n := bytes.IndexByte(l.text[at:], '<')
			if n < 0 {
				break
			}
			at += n
		}
		if l.markup(at) {
			l.start = at
			return true
		}
	}
	l.span = span{len(l.text), len(l.text)}
	return false
}

// unread makes next find the current token again.
func (l *lexer) unread() { l.end = l.start }

func (l *lexer) markup(at int) bool {
	rest := l.text[at+1:]
	switch {
	case len(rest) == 0:
		return false
	case rest[0] == '/':
		return l.tag(endTag, at+2)
	case rest[0] == '?':
		return l.until(instruction, at+len("<?"), "?>")
	case rest[0] != '!':
		return l.tag(startTag, at+1)
	case hasPrefix(rest, "!--"):
		if !l.until(comment, at+len("<!--"), "-->") {
			return false
		}
		l.lastComment = l.end
		return true
	case hasPrefix(rest, "![cdata["):
		return l.until(cdata, at+len("<![CDATA["), "]]>")
	default:
		return hasPrefix(rest, "!doctype") && l.doctype(at)
	}
}

func (l *lexer) until(kind tokenKind, from int, closer string) bool {
	if l.unclosed[kind] {
		return false
	}
	n := bytes.Index(l.text[from:], []byte(closer))
	if n < 0 {
		l.unclosed[kind] = true
		return false
	}
	l.kind, l.end = kind, from+n+len(closer)
	return true
}

// tag reads a tag from its name on. XML allows no '<' inside one, which bounds the search for its end.
func (l *lexer) tag(kind tokenKind, name int) bool {
	text, i, local := l.text, name, name
	for ; i < len(text); i++ {
		if c := text[i]; c < 'A' {
			if c == ':' {
				local = i + 1
			} else if c != '-' && c != '.' && (c < '0' || c > '9') {
				break
			}
		}
	}
	if i == name || text[name] < 'A' {
		return false
	}
	l.name, l.local, l.nameEnd = name, local, i
	for quote := byte(0); i < len(text) && text[i] != '<'; i++ {
		switch c := text[i]; {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '>':
			if kind == startTag && text[i-1] == '/' {
				kind = emptyTag
			}
			l.kind, l.end = kind, i+1
			return true
		case c == '"' || c == '\'':
			quote = c
		}
	}
	return false
}

// doctype reads a DOCTYPE with its internal subset, where literals and comments may hold any markup.
func (l *lexer) doctype(at int) bool {
	inSubset := false
	for i := at; i < len(l.text) && !l.unclosed[doctype]; i++ {
		switch c := l.text[i]; {
		case c == '[' || c == ']':
			inSubset = c == '['
		case c == '>' && !inSubset:
			l.kind, l.end = doctype, i+1
			return true
		case c == '"' && l.until(doctype, i+1, `"`),
			c == '\'' && l.until(doctype, i+1, "'"),
			hasPrefix(l.text[i:], "<!--") && l.until(doctype, i+len("<!--"), "-->"),
			hasPrefix(l.text[i:], "<?") && l.until(doctype, i+len("<?"), "?>"):
			i = l.end - 1
		}
	}
	l.unclosed[doctype] = true
	return false
}

func (l *lexer) opens() bool { return l.kind == startTag || l.kind == emptyTag }

func (l *lexer) nameOf(t *token) []byte   { return l.text[t.name:t.nameEnd] }
func (l *lexer) localOf(t *token) []byte  { return l.text[t.local:t.nameEnd] }
func (l *lexer) prefixOf(t *token) []byte { return l.text[t.name:max(t.name, t.local-1)] }
func (l *lexer) attrsOf(t *token) attrs   { return l.text[t.nameEnd : t.end-1] }

// nesting is 1 if the current token starts an element of this name, -1 if it ends one, and otherwise 0.
func (l *lexer) nesting(name []byte) int {
	if l.kind != startTag && l.kind != endTag || l.nameEnd-l.name != len(name) {
		return 0
	}
	if own := l.nameOf(&l.token); !bytes.Equal(own, name) && !bytes.EqualFold(own, name) {
		return 0
	}
	if l.kind == endTag {
		return -1
	}
	return 1
}

// is reports whether text is word, in any letter case.
func is(text []byte, word string) bool {
	return len(text) == len(word) && bytes.EqualFold(text, []byte(word))
}

func hasPrefix(text []byte, word string) bool {
	return len(text) >= len(word) && is(text[:len(word)], word)
}

func blank(text []byte) bool { return len(bytes.TrimSpace(text)) == 0 }
