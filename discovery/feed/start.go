package feed

import "bytes"

// maxStrayOutput limits how far into a body findStart looks once it has met something that is not part of a feed.
const maxStrayOutput = 64 << 10

// A feedStart says where in a text a feed begins, and what kind it seems to be.
type feedStart struct {
	kind     Kind
	prolog   int    // the offset after the XML declaration and any stray output
	root     int    // the offset of the root element, or of JSON's opening brace
	encoding []byte // the encoding that the XML declaration names
}

// findStart finds the start of a feed. It skips the stray output that servers print before one: blank lines, and PHP's
// warnings as text or HTML. A feed inside another element, such as a sample on a page, does not count.
func findStart(text []byte) feedStart {
	if isJSONArray(text) {
		return feedStart{}
	}
	var start feedStart
	l := lexer{text: text}
	depth := 0          // how many stray elements are open
	afterStray := false // there was stray output, and no XML declaration has followed it
	for !afterStray || l.end < maxStrayOutput {
		previousEnd := l.end
		found := l.next()

		if between := text[previousEnd:l.start]; !isBlank(between) {
			brace := braceAtLineStart(between)
			if brace >= 0 && depth == 0 {
				return feedStart{kind: JSON, root: previousEnd + brace}
			}
			start.prolog = l.start
			afterStray = true
		}
		if !found {
			break
		}

		switch l.kind {
		case comment, doctype:
			continue
		case instruction:
			if markup := text[l.start:l.end]; isXMLDeclaration(markup) {
				start.prolog = l.end
				start.encoding = attrs(markup).get("encoding")
				afterStray = false
			}
			continue
		case startTag, emptyTag:
			name := l.localNameOf(&l.token)
			kind := kindOfRoot(name)
			// A tag without attributes that follows stray output is probably prose that mentions <feed>.
			isProse := afterStray && isBlank(l.attrsOf(&l.token))
			if kind != None && depth == 0 && !isProse {
				start.kind = kind
				start.root = l.start
				return start
			}
			if equalFold(name, "html") {
				return feedStart{}
			}
			if l.kind == startTag && !equalFold(name, "br") && !equalFold(name, "hr") {
				depth++
			}
		case endTag:
			depth = max(depth-1, 0)
		default:
		}

		// The token is stray output.
		start.prolog = l.end
		afterStray = true
	}
	return feedStart{encoding: start.encoding}
}

// isXMLDeclaration tells the declaration from other processing instructions, such as <?xml-stylesheet?>.
func isXMLDeclaration(markup []byte) bool {
	return hasPrefixFold(markup, "<?xml") && markup[len("<?xml")] <= ' '
}

// kindOfRoot returns the kind of feed whose root element has this local name.
func kindOfRoot(name []byte) Kind {
	switch {
	case equalFold(name, "rss"), equalFold(name, "rdf"):
		return RSS
	case equalFold(name, "feed"):
		return Atom
	default:
		return None
	}
}

// isJSONArray reports whether text is an array of objects or strings, in which markup must not be taken for a feed.
// A PHP warning that starts with a date in square brackets is not one.
func isJSONArray(text []byte) bool {
	rest, ok := bytes.CutPrefix(bytes.TrimSpace(text), []byte("["))
	if !ok {
		return false
	}
	rest = bytes.TrimLeft(rest, whitespace+"[")
	return hasPrefixFold(rest, "{") || hasPrefixFold(rest, `"`)
}

// braceAtLineStart returns the offset of the first '{' that starts a line of text, or -1.
func braceAtLineStart(text []byte) int {
	lineStart := 0
	for line := range bytes.Lines(text) {
		if hasPrefixFold(bytes.TrimLeft(line, whitespace+byteOrderMark), "{") {
			return lineStart + bytes.IndexByte(line, '{')
		}
		lineStart += len(line)
	}
	return -1
}
