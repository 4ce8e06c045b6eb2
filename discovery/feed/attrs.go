package feed

import "bytes"

// attrs is the text of a tag after its name, which holds its attributes.
type attrs []byte

// all yields the name and the value of each attribute. The values are still escaped.
func (a attrs) all(yield func(name, value []byte) bool) {
	for {
		name, value, rest := a.cut()
		if len(name) == 0 {
			return
		}
		if !yield(name, value) {
			return
		}
		a = rest
	}
}

// cut returns the first attribute and the text after it. The name is empty if there is no attribute.
func (a attrs) cut() (name, value []byte, rest attrs) {
	name, value, _ = bytes.Cut(a, []byte("="))
	value = bytes.TrimSpace(value)
	if len(value) == 0 {
		return nil, nil, nil
	}
	name = bytes.TrimSpace(name)
	name = name[bytes.LastIndexAny(name, whitespace)+1:] // Skip any attributes that have no value.

	if value[0] == '"' || value[0] == '\'' {
		quote := value[:1]
		value, rest, _ = bytes.Cut(value[1:], quote)
		return name, value, rest
	}
	if end := bytes.IndexAny(value, whitespace); end >= 0 {
		return name, value[:end], value[end:]
	}
	return name, value, nil
}

// get returns an attribute's value, unescaped and trimmed, or nil.
func (a attrs) get(want string) []byte {
	for name, value := range a.all {
		if !equalFold(name, want) {
			continue
		}
		if bytes.IndexByte(value, '&') >= 0 {
			value = appendUnescaped(nil, value)
		}
		return bytes.TrimSpace(value)
	}
	return nil
}

// getString is get for a value that is handed to callers, and so must be valid UTF-8.
func (a attrs) getString(want string) string { return validString(a.get(want)) }

// hasRel reports whether the rel attribute holds the given link relation.
func (a attrs) hasRel(rel string) bool { return HasRel(string(a.get("rel")), rel) }
