// Package feed scans RSS, Atom and JSON Feed documents into entries and digests. It opens no connection.
//
// It reads feeds as they are served and not as they should be: nothing is validated, and no input is an error.
package feed

import (
	"slices"

	"github.com/zeebo/xxh3"
)

// Kind is a document's format. The numbers are stored.
type Kind uint8

// The kinds.
const (
	None Kind = 0 // no feed
	RSS  Kind = 1 // 0.9x, 1.0 and 2.0
	Atom Kind = 2
	JSON Kind = 3 // JSON Feed
)

// MaxEntries bounds the memory that a scan takes. Any further entries still count in the document's Digest, and With
// keeps them all.
const MaxEntries = 100_000

// A Digest tells whether a document has changed. Of RSS and Atom it covers everything but XML comments, the
// feed-level timestamps, and white space after the root element. Of anything else it covers every byte.
type Digest [16]byte

// An Entry is an RSS item, an Atom entry or a JSON Feed item.
type Entry struct {
	ID     uint64 // hash of its guid, id or link; equal to Digest if it has none, or none that is unique in the document
	Digest uint64 // hash of its whole text, without XML comments
	Raw    []byte // its source text in UTF-8; a slice of the input where that was UTF-8
}

// A Document is a scanned body. It refers to that body, and is valid as long as the body is.
type Document struct {
	Kind   Kind
	Digest Digest
	// The feed's title, home page and rel=self link: unescaped, but not resolved.
	Title, Site, Self string
	Entries           []Entry
	// AdvertSum is a hash of the tags that name clouds and hubs, to tell when Tags is worth calling. It is 0 with none.
	AdvertSum uint64

	schedule schedule
	text     []byte // in UTF-8
	layout   layout
}

// Scan reads body, which was served as contentType. It takes linear time, never fails and never changes body.
func Scan(body []byte, contentType string) Document {
	text, lossy := decode(body, contentType)
	var d Document
	switch start := findStart(text); start.kind {
	case RSS, Atom:
		d = scanXML(text, start)
		// Under a wrong charset, different bytes decode to the same replacement, which would hide an edit.
		if lossy {
			if raw := findStart(body); raw.kind == d.Kind {
				d.Digest = scanXML(body, raw).Digest
			}
		}
	case JSON:
		d = scanJSON(text[start.root:])
	case None:
	}
	if d.Kind == None || d.Kind == JSON {
		d.Digest = xxh3.Hash128(body).Bytes()
	}
	replaceSharedIDs(d.Entries)
	return d
}

// add appends an entry whose guid, id or link is name.
func (d *Document) add(raw, name []byte, digest uint64) {
	e := Entry{ID: digest, Digest: digest, Raw: slices.Clip(raw)}
	if len(name) > 0 {
		e.ID = xxh3.Hash(name)
	}
	if d.Entries == nil {
		d.Entries = make([]Entry, 0, 25) // most feeds hold 10 to 25
	}
	d.Entries = append(d.Entries, e)
}

// replaceSharedIDs identifies entries by their text where a guid does not tell them apart.
func replaceSharedIDs(entries []Entry) {
	ids := make([]uint64, 0, 128)
	for _, e := range entries {
		ids = append(ids, e.ID)
	}
	slices.Sort(ids)
	for i, e := range entries {
		if first, _ := slices.BinarySearch(ids, e.ID); first+1 < len(ids) && ids[first+1] == e.ID {
			entries[i].ID = e.Digest
		}
	}
}

// setOnce keeps the first value that is not empty.
func setOnce(field *string, value []byte) {
	if *field == "" {
		*field = validString(value)
	}
}
