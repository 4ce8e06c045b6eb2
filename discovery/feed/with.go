package feed

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"
)

const xmlDeclaration = `<?xml version="1.0" encoding="UTF-8"?>`

// WithEntries returns the feed in UTF-8 with these entries in place of its own, and the Content-Type of its format.
// Feed-level elements stay where they are, and stray output around the document is dropped. RSS or Atom that is cut short
// ends after its entries. For a document that is not a feed, WithEntries returns nothing.
func (d Document) WithEntries(entries [][]byte) (body []byte, contentType string) {
	switch d.Kind {
	case RSS, Atom:
		return d.xmlWithEntries(entries), d.Kind.contentType()
	case JSON:
		items := slices.Concat([]byte(`"items": [`), bytes.Join(entries, []byte(",")), []byte("]"))
		return d.replaceMembers(items, "items"), d.Kind.contentType()
	default:
		return nil, ""
	}
}

func (d Document) xmlWithEntries(entries [][]byte) []byte {
	layout := d.layout
	parts := make([][]byte, 0, len(entries)+len(layout.entryRuns)+4)
	parts = append(parts, []byte(xmlDeclaration))
	from := layout.start.prolog
	for i, run := range layout.entryRuns {
		parts = append(parts, d.text[from:run.start])
		if i == 0 {
			parts = append(parts, []byte(layout.beforeEntries))
			parts = append(parts, entries...)
			parts = append(parts, []byte(layout.afterEntries))
		}
		from = run.end
	}
	if d.CutShort {
		parts = append(parts, []byte(layout.endTags))
	} else {
		parts = append(parts, d.text[from:layout.end])
	}

	body := bytes.Join(parts, nil)
	if !utf8.Valid(body) { // ToValidUTF8 would copy even a valid body.
		body = bytes.ToValidUTF8(body, []byte(replacementChar))
	}
	return body
}

// WithNamespacesOf returns d with those namespace declarations of other that d lacks, so that d can hold other's entries.
func (d Document) WithNamespacesOf(other Document) Document {
	if d.Kind != other.Kind || !d.Kind.isXML() {
		return d
	}
	declared := map[string]bool{}
	_, rootNameEnd := d.newDeclarations(declared)
	missing, _ := other.newDeclarations(declared)
	if len(missing) == 0 {
		return d
	}
	text := slices.Concat(d.text[:rootNameEnd], missing, d.text[rootNameEnd:])
	return Scan(text, d.Kind.contentType())
}

// newDeclarations returns the xmlns:prefix attributes of the channel and the root that are not yet in declared, and
// adds their names to it. It also returns the offset after the root's name, where attributes can be inserted.
func (d Document) newDeclarations(declared map[string]bool) (attributes []byte, rootNameEnd int) {
	w := d.walk()
	w.next()         // This passes the channel's start tag, if there is one.
	var tags []attrs // The channel comes first, because its declarations override the root's.
	if w.hasChannel() {
		tags = append(tags, w.attrsOf(&w.channel))
	}
	tags = append(tags, w.attrsOf(&w.root))

	for _, a := range tags {
		for name, value := range a.all {
			if len(declared) >= maxNamespaces {
				break
			}
			if !bytes.HasPrefix(name, []byte("xmlns:")) || declared[string(name)] {
				continue
			}
			declared[string(name)] = true
			escaped := bytes.ReplaceAll(value, []byte(`"`), []byte("&quot;"))
			attributes = fmt.Appendf(attributes, ` %s="%s"`, name, escaped)
		}
	}
	return attributes, w.root.nameEnd
}
