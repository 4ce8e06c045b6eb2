// Package uri adds and removes percent-escapes in URLs, without changing what the URLs name.
package uri

import (
	"strconv"
	"strings"
)

// escapeLength is the length of a percent-escape such as "%2F".
const escapeLength = 3

// IsUnreserved reports whether a byte never needs an escape (RFC 3986, section 2.3).
func IsUnreserved(b byte) bool {
	return 'a' <= b && b <= 'z' || '0' <= b && b <= '9' || 'A' <= b && b <= 'Z' ||
		b == '-' || b == '.' || b == '_' || b == '~'
}

func isUnprintable(r rune) bool { return r <= ' ' || r > '~' }

func isIllegal(r rune) bool {
	return isUnprintable(r) || r == '"' || r == '<' || r == '>' || r == '\\'
}

// Escape percent-encodes the bytes that may not stand in a URI (RFC 3986, section 2), and leaves the rest alone.
// The result is safe in a request line, and between quotes or angle brackets in a header.
func Escape(s string) string { return escapeIf(s, isIllegal) }

// EscapeUnprintable percent-encodes only the bytes that would break a request line.
func EscapeUnprintable(s string) string { return escapeIf(s, isUnprintable) }

func escapeIf(s string, needsEscape func(rune) bool) string {
	if !strings.ContainsFunc(s, needsEscape) {
		return s
	}
	var out strings.Builder
	out.Grow(len(s))
	for _, b := range []byte(s) {
		if needsEscape(rune(b)) {
			writeEscape(&out, b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}

// EscapeStrayPercents escapes each percent sign that does not start an escape, as in "/100%/".
func EscapeStrayPercents(s string) string {
	if !strings.Contains(s, "%") {
		return s
	}
	var out strings.Builder
	out.Grow(len(s))
	for i, b := range []byte(s) {
		_, isEscape := leadingEscape(s[i:])
		if b == '%' && !isEscape {
			writeEscape(&out, b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}

// DecodeUnreserved decodes the percent-encoded characters that never needed it (RFC 3986, section 6.2.2.2).
func DecodeUnreserved(s string) string {
	if !strings.Contains(s, "%") {
		return s
	}
	var out strings.Builder
	out.Grow(len(s))
	for s != "" {
		if decoded, ok := leadingEscape(s); ok && IsUnreserved(decoded) {
			out.WriteByte(decoded)
			s = s[escapeLength:]
		} else {
			out.WriteByte(s[0])
			s = s[1:]
		}
	}
	return out.String()
}

// NormalizeEscapes gives a path or a query its canonical escapes (RFC 3986, section 6.2.2). It decodes unreserved
// characters, escapes unprintable bytes and stray percent signs, and writes every escape in upper case.
func NormalizeEscapes(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r == '%' || isUnprintable(r) }) {
		return s
	}
	var out strings.Builder
	out.Grow(len(s))
	for i := 0; i < len(s); i++ {
		b := s[i]
		needsEscape := b == '%' || isUnprintable(rune(b))
		if b == '%' {
			if decoded, ok := leadingEscape(s[i:]); ok {
				b = decoded
				needsEscape = !IsUnreserved(decoded)
				i += escapeLength - 1
			}
		}
		if needsEscape {
			writeEscape(&out, b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}

// leadingEscape decodes the percent-escape at the start of s. It reports false if s does not start with one.
func leadingEscape(s string) (decoded byte, ok bool) {
	if len(s) < escapeLength || s[0] != '%' {
		return 0, false
	}
	n, err := strconv.ParseUint(s[1:escapeLength], 16, 8)
	return byte(n), err == nil
}

func writeEscape(out *strings.Builder, b byte) {
	const digits = "0123456789ABCDEF"
	out.Write([]byte{'%', digits[b>>4], digits[b&15]})
}
