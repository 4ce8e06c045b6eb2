package entry

import "strings"

// An htmlScanner steps through the tags of HTML and their attributes, by the rules of HTML's tokenizer. Unlike the
// tokenizer of x/net/html, it tells where an attribute's value stands, and it allocates nothing.
type htmlScanner struct {
	markup string
	at     int

	name     string // of the current tag, as written
	isEndTag bool
	inTag    bool // The tag's closing bracket has not been reached.
}

// An htmlAttr is an attribute, with the offsets of its value, which do not include any quotes.
type htmlAttr struct {
	name       string
	start, end int
}

func isHTMLSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' || c == '\f' }

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

func endsName(c byte) bool { return isHTMLSpace(c) || c == '/' || c == '>' }

// nextTag moves to the next start tag or end tag, and reports whether there is one.
func (s *htmlScanner) nextTag() bool {
	for s.inTag {
		s.nextAttr()
	}
	if !s.isEndTag && holdsRawText(s.name) {
		s.skipRawText()
	}
	for s.skipPast("<") && s.at < len(s.markup) {
		rest := s.markup[s.at:]
		switch {
		case isLetter(rest[0]):
			s.readTagName(false)
			return true
		case rest[0] == '/' && len(rest) > 1 && isLetter(rest[1]):
			s.at++
			s.readTagName(true)
			return true
		case strings.HasPrefix(rest, "!--"):
			s.at++ // The dashes that open a comment may also close it, as in "<!-->".
			s.skipPast("-->")
		case rest[0] == '!', rest[0] == '?', rest[0] == '/':
			s.skipPast(">")
		}
	}
	return false
}

func (s *htmlScanner) readTagName(isEndTag bool) {
	start := s.at
	for s.at < len(s.markup) && !endsName(s.markup[s.at]) {
		s.at++
	}
	s.name = s.markup[start:s.at]
	s.isEndTag = isEndTag
	s.inTag = true
}

// nextAttr returns the current tag's next attribute, and reports whether there is one.
func (s *htmlScanner) nextAttr() (attr htmlAttr, ok bool) {
	for s.at < len(s.markup) && (isHTMLSpace(s.markup[s.at]) || s.markup[s.at] == '/') {
		s.at++
	}
	if s.at == len(s.markup) || s.markup[s.at] == '>' {
		s.inTag = false
		return htmlAttr{}, false
	}

	start := s.at
	s.at++ // A name may start with any character, even an equals sign.
	for s.at < len(s.markup) && !endsName(s.markup[s.at]) && s.markup[s.at] != '=' {
		s.at++
	}
	attr.name = s.markup[start:s.at]
	s.skipSpace()
	if s.at < len(s.markup) && s.markup[s.at] == '=' {
		s.at++
		s.skipSpace()
		attr.start, attr.end = s.readValue()
	}
	return attr, true
}

// readValue reads an attribute's value. A value whose quote is never closed counts as empty.
func (s *htmlScanner) readValue() (start, end int) {
	if s.at < len(s.markup) && (s.markup[s.at] == '"' || s.markup[s.at] == '\'') {
		quote := s.markup[s.at : s.at+1]
		s.at++
		start = s.at
		if !s.skipPast(quote) {
			return start, start
		}
		return start, s.at - 1
	}
	start = s.at
	for s.at < len(s.markup) && !isHTMLSpace(s.markup[s.at]) && s.markup[s.at] != '>' {
		s.at++
	}
	return start, s.at
}

func (s *htmlScanner) skipSpace() {
	for s.at < len(s.markup) && isHTMLSpace(s.markup[s.at]) {
		s.at++
	}
}

// skipPast moves past the next occurrence of text, or else to the end. It reports whether there is one.
func (s *htmlScanner) skipPast(text string) bool {
	n := strings.Index(s.markup[s.at:], text)
	if n < 0 {
		s.at = len(s.markup)
		return false
	}
	s.at += n + len(text)
	return true
}

// skipRawText moves to the end tag of the current element.
func (s *htmlScanner) skipRawText() {
	for s.skipPast("</") {
		end := s.at + len(s.name)
		if end < len(s.markup) && strings.EqualFold(s.markup[s.at:end], s.name) && endsName(s.markup[end]) {
			s.at -= len("</")
			return
		}
	}
}

// holdsRawText reports whether what looks like a tag inside an element is only text. <noscript> is not among these,
// because readers run no scripts, and so show the pictures in it.
func holdsRawText(name string) bool {
	return isAnyOf(name, "script", "style", "textarea", "xmp")
}

// isAnyOf reports whether name is one of names, in any letter case.
func isAnyOf(name string, names ...string) bool {
	for _, other := range names {
		if len(name) == len(other) && strings.EqualFold(name, other) {
			return true
		}
	}
	return false
}
