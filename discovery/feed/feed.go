// Package feed scans RSS, Atom and JSON Feed documents into entries and digests. It opens no connection.
//
// Feeds are often malformed, so scanning validates nothing and never returns an error.
//
// Scan is the place to start. It converts the body to UTF-8 (decode.go) and finds where the feed begins (start.go).
// For RSS and Atom, a lexer then finds the tags (lexer.go), a walker groups them into entries and feed-level elements
// (walker.go), and scanXML hashes those (xml.go). JSON Feed is read in json.go.
package feed

import (
	"slices"

	"github.com/zeebo/xxh3"
)

// Kind is a document's format. The numbers are stored in the database, so they must not change.
type Kind uint8

// The kinds.
const (
	None Kind = 0 // not a feed
	RSS  Kind = 1 // 0.9x, 1.0 and 2.0
	Atom Kind = 2
	JSON Kind = 3 // JSON Feed
)

func (k Kind) isXML() bool { return k == RSS || k == Atom }

// contentType returns the Content-Type of a feed of this kind in UTF-8.
func (k Kind) contentType() string {
	switch k {
	case Atom:
		return "application/atom+xml; charset=utf-8"
	case JSON:
		return "application/feed+json; charset=utf-8"
	default:
		return "application/rss+xml; charset=utf-8"
	}
}

// MaxEntries limits the length of Document.Entries, and so the memory that a scan takes. Any further entries still
// count in the document's Digest, and WithEntries keeps them all.
const MaxEntries = 100_000

// A Digest is a hash that tells whether a document has changed. For RSS and Atom it covers everything but XML comments,
// the feed-level timestamps, and white space after the root element. For anything else it covers every byte.
type Digest [16]byte

// An Entry is an RSS item, a podcast's live item, an Atom entry or a JSON Feed item.
type Entry struct {
	// ID is a hash of the entry's guid, id or link. It equals Digest if the entry has none of these, or shares it with
	// another entry of the document.
	ID uint64
	// Digest is a hash of the entry's text, without XML comments and without counters of views and comments.
	Digest uint64
	// FullDigest is the Digest with the counters.
	FullDigest uint64
	// Raw is the entry's source text in UTF-8. If the body was in UTF-8, Raw is a slice of it.
	Raw []byte
}

// A Document is a scanned body. It refers to that body, so the body must not change while the Document is in use.
type Document struct {
	Kind   Kind
	Digest Digest
	// Title, Site and Self are the feed's title, home page and rel=self link. They are unescaped, but not resolved.
	Title, Site, Self string
	Entries           []Entry
	// CutShort says that the document stops before its root closes. An entry in which it stops is not among the Entries.
	CutShort bool
	// AdvertSum is a hash of the tags that name clouds and hubs, or 0 if there are none. While it stays the same, a
	// caller need not call Tags again.
	AdvertSum uint64

	schedule schedule
	text     []byte // in UTF-8
	layout   layout
}

// Scan reads body, which was served as contentType. It takes linear time, never fails and never changes body.
func Scan(body []byte, contentType string) Document {
	text, lossy := decode(body, contentType)
	start := findStart(text)

	var d Document
	switch start.kind {
	case RSS, Atom:
		d = scanXML(text, start)
		if lossy {
			d.digestUndecoded(body)
		}
	case JSON:
		d = scanJSON(text[start.root:])
	case None:
	}
	if !d.Kind.isXML() {
		d.Digest = xxh3.Hash128(body).Bytes()
	}
	replaceSharedIDs(d.Entries)
	return d
}

// digestUndecoded takes the digest from the bytes as they were served. If a feed names the wrong charset, different
// bytes decode to the same replacement character, and a digest of the decoded text would miss an edit to them.
func (d *Document) digestUndecoded(body []byte) {
	start := findStart(body)
	if start.kind == d.Kind {
		d.Digest = scanXML(body, start).Digest
	}
}

// addEntry appends an entry that lacks only its ID. id is its guid, id or link, and may be empty.
func (d *Document) addEntry(e Entry, id []byte) {
	e.Raw = slices.Clip(e.Raw)
	e.ID = e.Digest
	if len(id) > 0 {
		e.ID = xxh3.Hash(id)
	}
	if d.Entries == nil {
		d.Entries = make([]Entry, 0, 25) // Most feeds hold 10 to 25 entries.
	}
	d.Entries = append(d.Entries, e)
}

// replaceSharedIDs makes the Digest the ID of every entry that shares its ID with another, so that they can be told
// apart.
func replaceSharedIDs(entries []Entry) {
	ids := make([]uint64, 0, 128)
	for _, e := range entries {
		ids = append(ids, e.ID)
	}
	slices.Sort(ids)
	for i, e := range entries {
		first, _ := slices.BinarySearch(ids, e.ID)
		isShared := first+1 < len(ids) && ids[first+1] == e.ID
		if isShared {
			entries[i].ID = e.Digest
		}
	}
}
