package xmpp

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"rsscloud/discovery/entry"
)

const (
	// envelope is the most bytes that a stanza takes besides its items, its node, its id and its recipient.
	envelope = 1024
	// maxText limits the bytes of an item's id, and of the title of an entry that is reduced to its essentials.
	maxText = 256
)

// itemID returns the same id for every version of an entry, so that an edit replaces the item (XEP-0060 section 12.8).
func itemID(e *entry.Entry) string {
	if len(e.ID) <= maxText {
		return e.ID
	}
	return fmt.Sprintf("urn:sha256:%x", sha256.Sum256([]byte(e.ID)))
}

// item returns an entry as an <item>. To fit in room bytes, the entry loses its content, then its summary, and then all but
// its id, title, link and dates. If it is still too large, the item has only its id.
func item(f *entry.Feed, e entry.Entry, room int) string {
	id := itemID(&e)
	if markup, ok := itemIfFits(id, f, e, room); ok {
		return markup
	}
	e.Content = ""
	if markup, ok := itemIfFits(id, f, e, room); ok {
		return markup
	}
	e.Summary = ""
	if markup, ok := itemIfFits(id, f, e, room); ok {
		return markup
	}
	title := strings.ToValidUTF8(e.Title[:min(len(e.Title), maxText)], "")
	essentials := entry.Entry{ID: id, IRI: e.IRI, Title: title, Link: e.Link, Published: e.Published, Updated: e.Updated}
	if markup, ok := itemIfFits(id, &entry.Feed{URL: f.URL}, essentials, room); ok {
		return markup
	}
	return element("item", "", "id", id)
}

// itemIfFits returns an entry as an <item>, and whether that fits in room bytes.
func itemIfFits(id string, f *entry.Feed, e entry.Entry, room int) (string, bool) {
	if len(e.Content)+len(e.Summary) > room {
		return "", false // This saves encoding an entry that can't fit.
	}
	markup := element("item", string(entry.AppendAtomEntry(nil, f, e)), "id", id)
	return markup, len(markup) <= room
}
