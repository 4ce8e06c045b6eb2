package feed

import "bytes"

// maxPreamble is how much stray output may come before a feed.
const maxPreamble = 64 << 10

// A start says where a feed begins, and what it seems to be.
type start struct {
	kind     Kind
	prolog   int    // after the XML declaration and any stray output
	root     int    // the root element, or JSON's brace
	encoding []byte // as declared
}

// findStart looks past what servers print before a feed: blank lines, and PHP's warnings as text or HTML. A feed that
// stands inside another element, such as a sample on a page, does not count.
func findStart(text []byte) start {
	if isJSONArray(text) {
		return start{}
	}
	var s start
	l := lexer{text: text}
	depth, stray := 0, false
	for at := 0; !stray || at < maxPreamble; at = l.end {
		more := l.next()
		if between := text[at:l.start]; !blank(between) {
			if n := braceAtLineStart(between); n >= 0 && depth == 0 {
				return start{kind: JSON, root: at + n}
			}
			s.prolog, stray = l.start, true
		}
		if !more {
			break
		}
		markup := text[l.start:l.end]
		switch l.kind {
		case instruction:
			if hasPrefix(markup, "<?xml") && markup[len("<?xml")] <= ' ' {
				s.prolog, s.encoding, stray = l.end, attrs(markup).get("encoding"), false
			}
		case startTag, emptyTag:
			name := l.localOf(&l.token)
			// Prose that mentions a bare <feed> is no feed.
			if kind := kindOfRoot(name); kind != None && depth == 0 && (!stray || !blank(l.attrsOf(&l.token))) {
				s.kind, s.root = kind, l.start
				return s
			}
			if is(name, "html") {
				return start{}
			}
			if l.kind == startTag && !is(name, "br") && !is(name, "hr") {
				depth++
			}
			s.prolog, stray = l.end, true
		case endTag, cdata:
			if l.kind == endTag && depth > 0 {
				depth--
			}
			s.prolog, stray = l.end, true
		default:
		}
	}
	return start{encoding: s.encoding}
}

func kindOfRoot(name []byte) Kind {
	switch {
	case is(name, "rss"), is(name, "rdf"):
		return RSS
	case is(name, "feed"):
		return Atom
	default:
		return None
	}
}

// isJSONArray tells an array, whose strings may hold markup, from a warning that starts with a date in brackets.
func isJSONArray(text []byte) bool {
	rest, ok := bytes.CutPrefix(bytes.TrimSpace(text), []byte("["))
	if !ok {
		return false
	}
	rest = bytes.TrimLeft(rest, space+"[")
	return hasPrefix(rest, "{") || hasPrefix(rest, `"`)
}

func braceAtLineStart(text []byte) int {
	at := 0
	for line := range bytes.Lines(text) {
		if hasPrefix(bytes.TrimLeft(line, space+bom), "{") {
			return at + bytes.IndexByte(line, '{')
		}
		at += len(line)
	}
	return -1
}
