package feed

import (
	"bytes"
	"mime"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

const (
	byteOrderMark   = "\uFEFF"
	replacementChar = "\uFFFD"
)

// Text converts an XML, JSON or plain text document to UTF-8, without a byte order mark. It never guesses: the encoding
// is the one named by the byte order mark, or else by contentType, or else by the XML declaration, and otherwise it is
// UTF-8 (RFC 7303 section 3.2). A body in UTF-8 is neither copied nor validated.
func Text(body []byte, contentType string) []byte {
	text, _ := decode(body, contentType)
	return text
}

// decode is Text that also reports whether the conversion gave replacement characters.
func decode(body []byte, contentType string) (text []byte, lossy bool) {
	enc, name := namedEncoding(body, contentType)
	if name == "utf-8" {
		return bytes.TrimPrefix(body, []byte(byteOrderMark)), false
	}
	text, _ = enc.NewDecoder().Bytes(body) // These decoders never fail. They replace the bytes that they cannot read.
	return text, bytes.Contains(text, []byte(replacementChar))
}

// namedEncoding returns the encoding that a document names, in the order that Text describes. It skips an unknown name.
func namedEncoding(body []byte, contentType string) (enc encoding.Encoding, name string) {
	if bytes.HasPrefix(body, []byte(byteOrderMark)) {
		return unicode.UTF8, "utf-8"
	}
	if bytes.HasPrefix(body, []byte("\xFF\xFE")) || bytes.HasPrefix(body, []byte("\xFE\xFF")) {
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM), "utf-16"
	}

	if strings.Contains(contentType, ";") {
		_, params, _ := mime.ParseMediaType(contentType)
		enc, name = charset.Lookup(params["charset"])
		if enc != nil {
			return enc, name
		}
	}

	// A declaration that could be read as ASCII is not in UTF-16, although .NET's StringWriter declares that it is.
	enc, name = charset.Lookup(string(findStart(body).encoding))
	if enc != nil && !strings.HasPrefix(name, "utf-16") {
		return enc, name
	}
	return unicode.UTF8, "utf-8"
}

// validString returns text as a string, with a replacement character for each run of bytes that is not UTF-8.
func validString(text []byte) string { return strings.ToValidUTF8(string(text), replacementChar) }
