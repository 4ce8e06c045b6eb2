// Package uri respells URLs without changing what they name.
package uri

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Escape percent-encodes the bytes that may not stand in a URI (RFC 3986, section 2), and leaves the rest alone.
// The result is safe in a request line, and between quotes or angle brackets in a header.
func Escape(s string) string { return escape(s, illegal) }

// EscapeUnprintable percent-encodes only the bytes that would break a request line.
func EscapeUnprintable(s string) string { return escape(s, unprintable) }

func escape(s string, needsEscape func(rune) bool) string {
	if !strings.ContainsFunc(s, needsEscape) {
		return s
	}
	var out []byte
	for _, b := range []byte(s) {
		if needsEscape(rune(b)) {
			out = fmt.Appendf(out, "%%%02X", b)
		} else {
			out = append(out, b)
		}
	}
	return string(out)
}

func unprintable(r rune) bool { return r <= ' ' || r > '~' }

func illegal(r rune) bool {
	return unprintable(r) || r == '"' || r == '<' || r == '>' || r == '\\'
}

// DecodeUnreserved decodes the percent-encoded characters that never needed it (RFC 3986, section 6.2.2.2).
func DecodeUnreserved(s string) string {
	if !strings.Contains(s, "%") {
		return s
	}
	out := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		b := s[i]
		if b == '%' && i+2 < len(s) {
			if n, err := strconv.ParseUint(s[i+1:i+3], 16, 8); err == nil && unreserved(byte(n)) {
				b, i = byte(n), i+2
			}
		}
		out = append(out, b)
	}
	return string(out)
}

func unreserved(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || strings.IndexByte("-._~", b) >= 0
}

// EscapeStrayPercents escapes each percent sign that does not start an escape, as in "/100%/".
func EscapeStrayPercents(s string) string {
	return percentOrEscape.ReplaceAllStringFunc(s, func(match string) string {
		if match == "%" {
			return "%25"
		}
		return match
	})
}

var percentOrEscape = regexp.MustCompile(`%([[:xdigit:]]{2})?`)
