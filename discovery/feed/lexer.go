package feed

import "bytes"

type tokenKind uint8

const (
	startTag    tokenKind = iota // <a>
	emptyTag                     // <a/>
	endTag                       // </a>
	comment                      // <!-- a -->
	cdata                        // <![CDATA[a]]>
	instruction                  // <?a?>
	doctype                      // <!DOCTYPE a>
	numTokenKinds
)

// A span is a range of offsets into a text. It includes start and excludes end.
type span struct{ start, end int }

// A token is one piece of markup, given as offsets into the text.
type token struct {
	span
	kind tokenKind
	// These offsets are set only for a tag. Its local name is the part of its name after the prefix.
	nameStart, localStart, nameEnd int
}

// A lexer steps from one piece of XML markup to the next. Markup that is malformed or never closed counts as text, so
// that it cannot hide anything from the digest.
type lexer struct {
	token // the current one

	text           []byte
	lastCommentEnd int
	// unclosed notes each kind of token whose closing delimiter was searched for and not found. Repeating that search
	// would take quadratic time.
	unclosed [numTokenKinds]bool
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
		if l.readMarkup(at) {
			l.start = at
			return true
		}
	}
	l.span = span{len(l.text), len(l.text)}
	return false
}

// unread makes the next call of next find the current token again.
func (l *lexer) unread() { l.end = l.start }

// readMarkup reads the token that starts with the '<' at the given offset, and reports whether there is a valid one.
func (l *lexer) readMarkup(at int) bool {
	rest := l.text[at+1:]
	switch {
	case len(rest) == 0:
		return false
	case rest[0] == '/':
		return l.readTag(endTag, at+len("</"))
	case rest[0] == '?':
		return l.readUntil(instruction, at+len("<?"), "?>")
	case rest[0] != '!':
		return l.readTag(startTag, at+len("<"))
	case hasPrefixFold(rest, "!--"):
		if !l.readUntil(comment, at+len("<!--"), "-->") {
			return false
		}
		l.lastCommentEnd = l.end
		return true
	case hasPrefixFold(rest, "![cdata["):
		return l.readUntil(cdata, at+len("<![CDATA["), "]]>")
	case hasPrefixFold(rest, "!doctype"):
		return l.readDoctype(at)
	default:
		return false
	}
}

// readUntil ends the token after the first closer at or after the offset from, and reports whether there is one.
func (l *lexer) readUntil(kind tokenKind, from int, closer string) bool {
	if l.unclosed[kind] {
		return false
	}
	n := bytes.Index(l.text[from:], []byte(closer))
	if n < 0 {
		l.unclosed[kind] = true
		return false
	}
	l.kind = kind
	l.end = from + n + len(closer)
	return true
}

// readTag reads a tag from its name on, and reports whether it is valid.
func (l *lexer) readTag(kind tokenKind, nameStart int) bool {
	text := l.text

	// Read the name. For speed, every byte from 'A' up counts as a letter.
	localStart := nameStart
	i := nameStart
	for ; i < len(text); i++ {
		c := text[i]
		if c >= 'A' {
			continue
		}
		if c == ':' {
			localStart = i + 1
		} else if c != '-' && c != '.' && (c < '0' || c > '9') {
			break
		}
	}
	if i == nameStart || text[nameStart] < 'A' {
		return false
	}
	l.nameStart = nameStart
	l.localStart = localStart
	l.nameEnd = i

	// Find the '>' that is outside quotes. XML allows no '<' inside a tag, so the search stops at one.
	var openQuote byte
	for ; i < len(text) && text[i] != '<'; i++ {
		c := text[i]
		switch {
		case openQuote != 0:
			if c == openQuote {
				openQuote = 0
			}
		case c == '>':
			if kind == startTag && text[i-1] == '/' {
				kind = emptyTag
			}
			l.kind = kind
			l.end = i + 1
			return true
		case c == '"' || c == '\'':
			openQuote = c
		}
	}
	return false
}

// readDoctype reads a DOCTYPE with its internal subset, which is the part in square brackets.
func (l *lexer) readDoctype(at int) bool {
	inSubset := false
	for i := at; i < len(l.text) && !l.unclosed[doctype]; i++ {
		switch l.text[i] {
		case '[':
			inSubset = true
		case ']':
			inSubset = false
		case '>':
			if !inSubset {
				l.kind = doctype
				l.end = i + 1
				return true
			}
		case '"', '\'', '<':
			if l.skipDoctypeLiteral(i) {
				i = l.end - 1
			}
		}
	}
	l.unclosed[doctype] = true
	return false
}

// skipDoctypeLiteral sets l.end after the quoted string, comment or instruction at the given offset in a DOCTYPE, and
// reports whether there is one. These may hold any markup.
func (l *lexer) skipDoctypeLiteral(at int) bool {
	rest := l.text[at:]
	switch {
	case rest[0] == '"':
		return l.readUntil(doctype, at+1, `"`)
	case rest[0] == '\'':
		return l.readUntil(doctype, at+1, "'")
	case hasPrefixFold(rest, "<!--"):
		return l.readUntil(doctype, at+len("<!--"), "-->")
	case hasPrefixFold(rest, "<?"):
		return l.readUntil(doctype, at+len("<?"), "?>")
	default:
		return false
	}
}

// opensElement reports whether the current token is a start tag or an empty tag.
func (l *lexer) opensElement() bool { return l.kind == startTag || l.kind == emptyTag }

// cdataText returns the text inside the current token, which must be a CDATA section.
func (l *lexer) cdataText() []byte { return l.text[l.start+len("<![CDATA[") : l.end-len("]]>")] }

func (l *lexer) nameOf(t *token) []byte      { return l.text[t.nameStart:t.nameEnd] }
func (l *lexer) localNameOf(t *token) []byte { return l.text[t.localStart:t.nameEnd] }
func (l *lexer) prefixOf(t *token) []byte {
	return l.text[t.nameStart:max(t.nameStart, t.localStart-1)]
}
func (l *lexer) attrsOf(t *token) attrs { return l.text[t.nameEnd : t.end-1] }

// endTagOf returns the end tag that would close t.
func (l *lexer) endTagOf(t *token) string { return "</" + string(l.nameOf(t)) + ">" }

// depthChange returns 1 if the current token starts an element with this name, -1 if it ends one, and otherwise 0.
func (l *lexer) depthChange(name []byte) int {
	if l.kind != startTag && l.kind != endTag {
		return 0
	}
	if l.nameEnd-l.nameStart != len(name) {
		return 0
	}
	current := l.nameOf(&l.token)
	if !bytes.Equal(current, name) && !bytes.EqualFold(current, name) { // Equal is faster, and nearly always enough.
		return 0
	}
	if l.kind == endTag {
		return -1
	}
	return 1
}

// closes reports whether the current token is an end tag with the same name as t.
func (l *lexer) closes(t *token) bool { return l.depthChange(l.nameOf(t)) < 0 }

// seekEndTag moves to the end tag that pairs with t, and reports whether there is one.
func (l *lexer) seekEndTag(t *token) bool {
	name := l.nameOf(t)
	depth := 1
	for l.next() {
		depth += l.depthChange(name)
		if depth == 0 {
			return true
		}
	}
	return false
}

// seekTag moves to the next tag of any kind, and reports whether there is one.
func (l *lexer) seekTag() bool {
	for l.next() {
		if l.opensElement() || l.kind == endTag {
			return true
		}
	}
	return false
}
