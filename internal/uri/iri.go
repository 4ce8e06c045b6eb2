package uri

import (
	"strings"
	"unicode/utf8"
)

// EscapeIRI percent-encodes the characters that browsers tolerate in a link but RFC 3987 forbids. It drops line breaks
// and tabs, which come from an editor that wrapped the link.
func EscapeIRI(ref string) string {
	var out strings.Builder
	copied := 0
	for i, c := range ref {
		if isIRIChar(c) {
			continue
		}
		if _, isEscape := leadingEscape(ref[i:]); isEscape {
			continue
		}
		_, size := utf8.DecodeRuneInString(ref[i:])
		out.WriteString(ref[copied:i])
		copied = i + size
		if c == '\n' || c == '\r' || c == '\t' {
			continue
		}
		for _, b := range []byte(ref[i:copied]) {
			writeEscape(&out, b)
		}
	}
	if copied == 0 {
		return ref
	}
	out.WriteString(ref[copied:])
	return out.String()
}

// isIRIChar reports whether c may appear in an IRI by itself. A percent sign may not: it has to start an escape.
func isIRIChar(c rune) bool {
	switch c {
	case '%', '<', '>', '"', '{', '}', '|', '\\', '^', '`':
		return false
	default:
		return (c > ' ' && c < 0x7F) || (c >= 0xA0 && c < 0xFFF0) || c > 0xFFFF
	}
}
