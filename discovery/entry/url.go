package entry

import (
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"
)

// maxURLLength limits the length of a URL, because every relative link repeats its base.
const maxURLLength = 8 << 10

// A baseURL is the URL that relative references are resolved against.
type baseURL struct{ url *url.URL }

// baseOf returns a feed's URL as a base.
func baseOf(feedURL string) baseURL {
	empty := baseURL{&url.URL{}}
	return empty.rebase(feedURL)
}

// rebase returns the base that applies after an xml:base with the value ref. It ignores a ref that is unusable.
func (b baseURL) rebase(ref string) baseURL {
	if u := b.parse(ref); u != nil {
		return baseURL{u}
	}
	return b
}

// resolve returns ref as an absolute URL, or "" if it is unusable.
func (b baseURL) resolve(ref string) string {
	if u := b.parse(ref); u != nil {
		return u.String()
	}
	return ""
}

// parse returns ref as an absolute URL, or nil if it is unusable.
func (b baseURL) parse(ref string) *url.URL {
	ref = strings.TrimSpace(ref)
	if ref == "" || len(ref) > maxURLLength {
		return nil
	}
	u, err := b.url.Parse(escapeURL(ref))
	if err != nil || !u.IsAbs() {
		return nil
	}
	// These schemes would run code in a reader that shows the link.
	if u.Scheme == "javascript" || u.Scheme == "vbscript" || u.Scheme == "data" {
		return nil
	}
	return u
}

func (b baseURL) String() string { return b.url.String() }

// escapeURL percent-encodes the characters that browsers tolerate in a link but RFC 3987 forbids. It drops line breaks
// and tabs, which come from an editor that wrapped the link.
func escapeURL(ref string) string {
	var out []byte
	copied := 0
	for i, c := range ref {
		if isIRIChar(c) || startsWithEscape(ref[i:]) {
			continue
		}
		_, size := utf8.DecodeRuneInString(ref[i:])
		out = append(out, ref[copied:i]...)
		copied = i + size
		if c == '\n' || c == '\r' || c == '\t' {
			continue
		}
		for _, b := range []byte(ref[i:copied]) {
			out = fmt.Appendf(out, "%%%02X", b)
		}
	}
	if copied == 0 {
		return ref
	}
	return string(out) + ref[copied:]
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

// startsWithEscape reports whether s starts with a percent sign and two hexadecimal digits.
func startsWithEscape(s string) bool {
	return len(s) >= 3 && s[0] == '%' && isHex(s[1]) && isHex(s[2])
}

func isHex(c byte) bool { return strings.IndexByte("0123456789abcdefABCDEF", c) >= 0 }

// asIRI returns id if it is a valid Atom id as it stands (RFC 4287 section 4.2.6), and otherwise "".
func asIRI(id string) string {
	u, err := url.Parse(id)
	if err != nil || !u.IsAbs() || escapeURL(id) != id {
		return ""
	}
	return id
}
