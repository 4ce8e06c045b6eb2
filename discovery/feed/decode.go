package feed

import (
	"bytes"
	"mime"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// Text returns any document in UTF-8, decoded as a feed would be.
func Text(body []byte, contentType string) []byte {
	text, _ := decode(body, contentType)
	return text
}

// decode returns body in UTF-8, without copying one that already is. RFC 7303 section 3.2 gives the order: byte
// order mark, Content-Type, XML declaration, UTF-8.
func decode(body []byte, contentType string) (text []byte, lossy bool) {
	if text, ok := bytes.CutPrefix(body, []byte(bom)); ok {
		return text, false
	}
	enc, name := encodingOf(body, contentType)
	if enc == nil || name == "utf-8" {
		return body, false
	}
	text, _ = enc.NewDecoder().Bytes(body) // these decoders replace what they can't read, and don't fail
	return text, bytes.Contains(text, []byte(replacement))
}

func encodingOf(body []byte, contentType string) (enc encoding.Encoding, name string) {
	if bytes.HasPrefix(body, []byte("\xFF\xFE")) || bytes.HasPrefix(body, []byte("\xFE\xFF")) {
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM), "utf-16"
	}
	if strings.Contains(contentType, ";") {
		_, params, _ := mime.ParseMediaType(contentType)
		if enc, name = charset.Lookup(params["charset"]); enc != nil {
			return enc, name
		}
	}
	// A declaration that could be read as ASCII is not in UTF-16, though .NET's StringWriter says so.
	if enc, name = charset.Lookup(string(findStart(body).encoding)); strings.HasPrefix(name, "utf-16") {
		return nil, ""
	}
	return enc, name
}

func validString(text []byte) string { return strings.ToValidUTF8(string(text), replacement) }
