package feed

import (
	"bytes"
	"fmt"
	"mime"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

const (
	byteOrderMark   = "\uFEFF"
	replacementChar = "\uFFFD"
)

// ToUTF8 converts an XML, JSON or plain text document to UTF-8, without a byte order mark. It never guesses: the encoding
// is the one named by the byte order mark, or else by contentType, or else by the XML declaration, and otherwise it is
// UTF-8 (RFC 7303 section 3.2). A body in UTF-8 is neither copied nor validated.
func ToUTF8(body []byte, contentType string) []byte {
	text, _ := decode(body, contentType)
	return text
}

// decode is ToUTF8 that also reports whether the conversion gave replacement characters.
func decode(body []byte, contentType string) (text []byte, lossy bool) {
	enc, name := namedEncoding(body, contentType)
	if name == "utf-8" {
		return bytes.TrimPrefix(body, []byte(byteOrderMark)), false
	}
	text, _ = enc.NewDecoder().Bytes(body) // These decoders never fail. They replace the bytes that they cannot read.
	return text, bytes.Contains(text, []byte(replacementChar))
}

// namedEncoding returns the encoding that a document names, in the order that ToUTF8 describes. It skips an unknown name.
func namedEncoding(body []byte, contentType string) (enc encoding.Encoding, name string) {
	if bytes.HasPrefix(body, []byte(byteOrderMark)) {
		return unicode.UTF8, "utf-8"
	}
	if bytes.HasPrefix(body, []byte("\xFF\xFE")) || bytes.HasPrefix(body, []byte("\xFE\xFF")) {
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM), "utf-16"
	}

	enc, name = charset.Lookup(headerLabel(contentType))
	if enc != nil {
		return enc, name
	}

	// A declaration that could be read as ASCII is not in UTF-16, although .NET's StringWriter declares that it is.
	enc, name = charset.Lookup(string(findStart(body).encoding))
	if enc != nil && !isUTF16(name) {
		return enc, name
	}
	return unicode.UTF8, "utf-8"
}

// headerLabel returns the charset parameter of a Content-Type, or "".
func headerLabel(contentType string) string {
	if !strings.Contains(contentType, ";") {
		return ""
	}
	_, params, _ := mime.ParseMediaType(contentType)
	return params["charset"]
}

func isUTF16(name string) bool { return strings.HasPrefix(name, "utf-16") }

// CharsetWarning returns a clause for people if the charset of contentType and the XML declaration name different
// encodings, and otherwise "". Either label may be the wrong one, so the clause names both and says which ToUTF8 uses.
// While the labels agree, it reads only the start of the body.
func CharsetWarning(body []byte, contentType string) string {
	header := headerLabel(contentType)
	if header == "" {
		return ""
	}
	declared := declaredLabel(body, contentType)
	if declared == "" || sameEncoding(header, declared) {
		return ""
	}

	_, used := namedEncoding(body, contentType)
	switch { // Name it as the publisher does: the library calls ISO-8859-1 windows-1252.
	case sameEncoding(used, header):
		used = header
	case sameEncoding(used, declared):
		used = declared
	}
	warning := fmt.Sprintf("its Content-Type names the charset %.40q, but its XML declaration names %.40q; it was read as %.40q",
		header, declared, used)
	if text, lossy := decode(body, contentType); lossy || !utf8.Valid(text) {
		warning += ", and some bytes did not decode"
	}
	return warning
}

// declaredLabel returns the encoding in a document's XML declaration, or "".
func declaredLabel(body []byte, contentType string) string {
	start := body[:min(len(body), 256)]
	if bytes.IndexByte(start, 0) >= 0 { // In UTF-16, the declaration itself must be decoded.
		body = ToUTF8(start, contentType)
	}
	return string(findStart(body).encoding)
}

// sameEncoding reports whether two labels are aliases. The label UTF-16 leaves the byte order open.
func sameEncoding(a, b string) bool {
	if strings.EqualFold(a, b) {
		return true
	}
	_, nameA := charset.Lookup(a)
	_, nameB := charset.Lookup(b)
	return nameA != "" && nameA == nameB || isUTF16(nameA) && isUTF16(nameB)
}

// validString returns text as a string, with a replacement character for each run of bytes that is not UTF-8.
func validString(text []byte) string { return strings.ToValidUTF8(string(text), replacementChar) }
