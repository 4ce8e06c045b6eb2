package xmpp

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"rsscloud/discovery/entry"
)

const (
	// envelope is the most that a stanza takes beyond its items, its node, its id and its recipient.
	envelope = 1024
	// maxText bounds each text of an entry that is cut to the bone.
	maxText = 256
)

// itemID is the same for every version of an entry, so that an edit replaces the item (XEP-0060 section 12.8).
func itemID(e *entry.Entry) string {
	if len(e.ID) <= maxText {
		return e.ID
	}
	return fmt.Sprintf("urn:sha256:%x", sha256.Sum256([]byte(e.ID)))
}

// item returns an entry as an <item>. To fit in room, the entry loses its content, then its summary, and then all but
// its id, title, link and dates; failing that, the item has only its id.
func item(f *entry.Feed, e entry.Entry, room int) string {
	id := itemID(&e)
	for _, shed := range [...]func(){
		func() {},
		func() { e.Content = "" },
		func() { e.Summary = "" },
		func() {
			title := strings.ToValidUTF8(e.Title[:min(len(e.Title), maxText)], "")
			e = entry.Entry{ID: id, Title: title, Link: e.Link, Published: e.Published, Updated: e.Updated}
			f = &entry.Feed{URL: f.URL}
		},
	} {
		if shed(); len(e.Content)+len(e.Summary) > room {
			continue
		}
		if markup := element("item", string(entry.AppendAtomEntry(nil, f, e)), "id", id); len(markup) <= room {
			return markup
		}
	}
	return element("item", "", "id", id)
}
