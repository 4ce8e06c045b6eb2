package feed

import (
	"bytes"
	"html"
	"strings"
)

const whitespace = " \t\r\n"

// equalFold reports whether text is word, in any letter case.
func equalFold(text []byte, word string) bool {
	return len(text) == len(word) && bytes.EqualFold(text, []byte(word))
}

// hasPrefixFold reports whether text starts with prefix, in any letter case.
func hasPrefixFold(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && equalFold(text[:len(prefix)], prefix)
}

func isBlank(text []byte) bool { return len(bytes.TrimSpace(text)) == 0 }

// textOf returns the characters in an element's content, unescaped and trimmed. It copies the content only if that
// holds a character reference, or markup other than one CDATA section.
func textOf(content []byte) []byte {
	if bytes.IndexByte(content, '<') < 0 && bytes.IndexByte(content, '&') < 0 {
		return bytes.TrimSpace(content)
	}
	l := lexer{text: content}
	more := l.next()
	if more && l.kind == cdata && l.start == 0 && l.end == len(content) {
		return bytes.TrimSpace(l.cdataText())
	}
	text := make([]byte, 0, len(content))
	copied := 0
	for ; more; more = l.next() {
		text = appendUnescaped(text, content[copied:l.start])
		if l.kind == cdata {
			text = append(text, l.cdataText()...)
		}
		copied = l.end
	}
	text = appendUnescaped(text, content[copied:])
	return bytes.TrimSpace(text)
}

// appendUnescaped appends text to dst with its character references replaced. It knows HTML's entities, because feeds
// use them without declaring them. Unlike HTML it requires the semicolon, so that "&copy=1" in a URL stays as it is.
func appendUnescaped(dst, text []byte) []byte {
	for {
		ampersand := bytes.IndexByte(text, '&')
		if ampersand < 0 {
			return append(dst, text...)
		}
		dst = append(dst, text[:ampersand]...)
		text = text[ampersand:]

		// Escaped HTML is full of these references, so they have a fast path.
		if len(text) >= 4 && string(text[:4]) == "&lt;" {
			dst = append(dst, '<')
			text = text[4:]
			continue
		}
		if len(text) >= 4 && string(text[:4]) == "&gt;" {
			dst = append(dst, '>')
			text = text[4:]
			continue
		}

		if len(text) >= 5 && string(text[:5]) == "&amp;" {
			dst = append(dst, '&')
			text = text[5:]
			continue
		}
		if len(text) >= 6 && string(text[:6]) == "&quot;" {
			dst = append(dst, '"')
			text = text[6:]
			continue
		}

		characters, length := leadingReference(text)
		dst = append(dst, characters...)
		text = text[length:]
	}
}

// leadingReference reads the character reference at the start of text, and returns what it stands for and its length.
// An ampersand that starts no reference stands for itself.
func leadingReference(text []byte) (characters string, length int) {
	end := 1 + bytes.IndexAny(text[1:], ";&= ")
	if text[end] != ';' {
		return "&", 1
	}
	characters = html.UnescapeString(string(text[:end+1]))
	// The semicolon is left over if the name is unknown, or only starts with a known one, as "&region;" does.
	if len(characters) > 1 && strings.HasSuffix(characters, ";") {
		return "&", 1
	}
	return characters, end + 1
}

// Unescape replaces the character references in text, and leaves every other ampersand as it is written.
func Unescape(text string) string {
	if !strings.Contains(text, "&") {
		return text
	}
	return string(appendUnescaped(make([]byte, 0, len(text)), []byte(text)))
}

// normaliseLineEnds turns every line end into a line feed, as XML 1.0 section 2.11 requires of parsers.
func normaliseLineEnds(text []byte) []byte {
	if bytes.IndexByte(text, '\r') < 0 {
		return text
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
}
