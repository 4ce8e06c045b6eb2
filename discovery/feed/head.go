package feed

import (
	"encoding/json"
	"slices"
)

// These limits keep the result of Head small, whatever the feed holds.
const (
	maxHeadSize     = 16 << 10
	maxHeadPartSize = 4 << 10 // of one element or member
)

// Head returns the document in UTF-8 without its entries. It keeps only the feed-level elements or members that have
// one of these names, which must be in lower case, and it leaves out any that are too large.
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
	var head []byte
	w := d.walk()
	for w.next() {
		child := &w.child
		size := child.end - child.start
		fits := size <= maxHeadPartSize && len(head)+size <= maxHeadSize
		if !child.isEntry && fits && slices.ContainsFunc(names, w.childIs) {
			head = append(head, d.text[child.start:child.end]...)
		}
	}
	if w.hasChannel() {
		head = w.wrap(&w.channel, head)
	}
	return w.wrap(&w.root, head)
}

// wrap returns an element with the name and attributes of t and the given content. It drops attributes that are too
// long, and keeps only the end of a name that is.
func (l *lexer) wrap(t *token, content []byte) []byte {
	a := l.attrsOf(t)
	if t.kind == emptyTag {
		a = a[:len(a)-len("/")]
	}
	if len(a) > maxHeadPartSize {
		a = nil
	}
	name := l.nameOf(t)
	name = name[max(0, len(name)-maxHeadPartSize):]
	return slices.Concat([]byte("<"), name, a, []byte(">"), content, []byte("</"), name, []byte(">"))
}

func (d Document) jsonHead(names []string) []byte {
	members := map[string]json.RawMessage{}
	eachMember(d.withoutItems(), func(key string, dec *json.Decoder) error {
		if !slices.Contains(names, key) {
			return skipValue(dec)
		}
		var value json.RawMessage
		if err := dec.Decode(&value); err != nil {
			return err
		}
		if len(value) <= maxHeadPartSize {
			members[key] = json.RawMessage(validString(value))
		}
		return nil
	})
	head, _ := json.Marshal(members) // This cannot fail, because every value has just been read as JSON.
	return head
}
