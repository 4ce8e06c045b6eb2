package feed

import (
	"bytes"
	"html"
)

const (
	space       = " \t\r\n"
	bom         = "\uFEFF"
	replacement = "\uFFFD"
)

// attrs is the text of a tag after its name.
type attrs []byte

// cut returns the first attribute, still escaped, and the others. After the last one, name is empty.
func (a attrs) cut() (name, value []byte, rest attrs) {
	name, value, _ = bytes.Cut(a, []byte("="))
	if value = bytes.TrimSpace(value); len(value) == 0 {
		return nil, nil, nil
	}
	name = bytes.TrimSpace(name)
	name = name[bytes.LastIndexAny(name, space)+1:] // skips attributes without a value
	if value[0] == '"' || value[0] == '\'' {
		value, rest, _ = bytes.Cut(value[1:], value[:1])
		return name, value, rest
	}
	if n := bytes.IndexAny(value, space); n >= 0 {
		return name, value[:n], value[n:]
	}
	return name, value, nil
}

// get returns an attribute's value, unescaped and trimmed, or nil.
func (a attrs) get(want string) []byte {
	for name, value, rest := a.cut(); len(name) > 0; name, value, rest = rest.cut() {
		if is(name, want) {
			if bytes.IndexByte(value, '&') >= 0 {
				value = appendUnescaped(nil, value)
			}
			return bytes.TrimSpace(value)
		}
	}
	return nil
}

// textOf returns the characters in an element's content, unescaped and trimmed. Plain content is not copied.
func textOf(content []byte) []byte {
	if bytes.IndexByte(content, '<') < 0 && bytes.IndexByte(content, '&') < 0 {
		return bytes.TrimSpace(content)
	}
	text := make([]byte, 0, len(content))
	l, at := lexer{text: content}, 0
	for ; l.next(); at = l.end {
		text = appendUnescaped(text, content[at:l.start])
		if l.kind == cdata {
			text = append(text, content[l.start+len("<![CDATA["):l.end-len("]]>")]...)
		}
	}
	return bytes.TrimSpace(appendUnescaped(text, content[at:]))
}

// appendUnescaped knows HTML's entities, which feeds use without declaring them. Unlike HTML it wants the semicolon,
// so that a URL with a bare "&copy=1" survives.
func appendUnescaped(dst, text []byte) []byte {
	for {
		n := bytes.IndexByte(text, '&')
		if n < 0 {
			return append(dst, text...)
		}
		dst, text = append(dst, text[:n]...), text[n:]
		if len(text) > 3 && (text[1] == 'l' || text[1] == 'g') && text[2] == 't' && text[3] == ';' { // fills escaped HTML
			bracket := byte('<')
			if text[1] == 'g' {
				bracket = '>'
			}
			dst, text = append(dst, bracket), text[4:]
			continue
		}
		end := 1 + bytes.IndexAny(text[1:], ";&= ")
		if text[end] == ';' {
			dst, text = append(dst, html.UnescapeString(string(text[:end+1]))...), text[end+1:]
		} else {
			dst, text = append(dst, '&'), text[1:]
		}
	}
}
