package feed

import (
	"encoding/json"
	"slices"
	"strings"
)

// These keep a head small, whatever the feed holds.
const (
	maxHead     = 16 << 10
	maxHeadPart = 4 << 10
)

// Head returns the document in UTF-8 with no entries, and with only the feed-level elements or members that have one
// of these lower-case names. Outsize ones are left out too.
func (d Document) Head(names ...string) []byte {
	switch d.Kind {
	case RSS, Atom:
		return d.xmlHead(names)
	case JSON:
		return d.jsonHead(names)
	default:
		return nil
	}
}

func (d Document) xmlHead(names []string) []byte {
	var parts []byte
	w := newWalker(d.text, d.layout.start, d.layout.broken)
	for w.next() {
		e := &w.element
		if size := e.end - e.start; !e.entry && size <= maxHeadPart && len(parts)+size <= maxHead &&
			slices.ContainsFunc(names, func(name string) bool { return is(w.localOf(&e.tag), name) }) {
			parts = append(parts, d.text[e.start:e.end]...)
		}
	}
	if w.hasChannel() {
		parts = w.wrap(&w.channel, parts)
	}
	return w.wrap(&w.root, parts)
}

// wrap puts content into an element that starts as t does.
func (l *lexer) wrap(t *token, content []byte) []byte {
	name, a := l.nameOf(t), l.attrsOf(t)
	if t.kind == emptyTag {
		a = a[:len(a)-len("/")]
	}
	if len(a) > maxHeadPart {
		a = nil
	}
	name = name[max(0, len(name)-maxHeadPart):]
	return slices.Concat([]byte("<"), name, a, []byte(">"), content, []byte("</"), name, []byte(">"))
}

func (d Document) jsonHead(names []string) []byte {
	members := map[string]json.RawMessage{}
	eachMember(d.withoutItems(), func(key string, dec *json.Decoder) error {
		if !slices.Contains(names, key) {
			return dec.Decode(&skipped{})
		}
		var value json.RawMessage
		err := dec.Decode(&value)
		if err == nil && len(value) <= maxHeadPart {
			members[key] = json.RawMessage(strings.ToValidUTF8(string(value), replacement))
		}
		return err
	})
	head, _ := json.Marshal(members) // every value has just been read as JSON
	return head
}
