package entry

import (
	"cmp"
	"sync"
	"time"

	"rsscloud/discovery/feed"
	"rsscloud/internal/uri"
)

// Shell returns a feed in UTF-8 without its entries, and with only the feed-level elements that a Reader reads.
func Shell(doc feed.Document) []byte {
	return doc.Head("title", "subtitle", "tagline", "description", "id", "link", "language", "author", "authors",
		"creator", "managingeditor", "version", "home_page_url", "summary", "image", "logo", "icon", "favicon", "thumbnail")
}

// A Head is all that is needed to read a feed's entries, apart from the entries themselves.
type Head struct {
	URL      string // by which the feed is known
	FinalURL string // from which it came, if that was after a redirect
	Kind     feed.Kind
	Shell    []byte
}

// A Label is what is known of an entry from earlier copies of its feed. Any field may be zero.
type Label struct {
	ID        string
	Change    Change
	FirstSeen time.Time // stands in for a date that the entry lacks
	// Copied says that the entry is another feed's, written as Atom, so that its own id is already its IRI.
	Copied bool
}

// A Reader normalises a feed's entries one at a time.
type Reader struct {
	Feed      Feed // without entries
	readDraft func(raw []byte) draft
	// unredirected returns a Reader that resolves links against the feed's own URL. It is nil if this Reader does so.
	unredirected func() *Reader
}

// NewReader returns a Reader for a feed that the cloud saw at a time.
func NewReader(h Head, seen time.Time) *Reader {
	r := &Reader{Feed: Feed{URL: h.URL, Updated: seen.UTC().Truncate(time.Second)}}
	base := baseOf(cmp.Or(h.FinalURL, h.URL))
	if h.Kind == feed.JSON {
		r.readDraft = readJSONFeed(&r.Feed, base, h.Shell)
	} else {
		r.readDraft = readXMLFeed(&r.Feed, base, h.Kind, h.Shell)
	}
	r.Feed.ID = cmp.Or(asIRI(r.Feed.ID), asIRI(uri.WithoutLogin(h.URL)))
	if r.Feed.ID == "" {
		r.Feed.ID = deriveID(h.URL)
	}
	if h.FinalURL != "" && h.FinalURL != h.URL {
		head := Head{URL: h.URL, Kind: h.Kind, Shell: h.Shell}
		r.unredirected = sync.OnceValue(func() *Reader { return NewReader(head, seen) })
	}
	return r
}

// Read normalises the Raw value of a scanned entry, however broken that is. It keeps no reference to raw.
func (r *Reader) Read(raw []byte, label Label) Entry {
	e := r.Parse(raw)
	r.Complete(&e, label)
	return e
}

// Parse is the first half of Read. It returns only what the entry itself says, with its own id as the GUID.
func (r *Reader) Parse(raw []byte) Entry {
	d := r.readDraft(raw)
	if d.GUID == "" {
		d.DerivedID = r.derivedIDOf(&d, raw)
	}
	d.finish()
	return d.Entry
}

// Complete is the second half of Read. It fills in what a parsed entry lacks, from its label and its feed.
func (r *Reader) Complete(e *Entry, label Label) {
	f := &r.Feed
	if e.Content == "" {
		e.Base = ""
	}
	if len(e.Authors) == 0 {
		e.Authors = f.Authors
	}
	r.setID(e, label)
	e.Change = label.Change
	if e.BadDate != "" {
		e.Published = cmp.Or(e.Published, label.FirstSeen.UTC())
	}
	e.Updated = cmp.Or(e.Updated, e.Published, label.FirstSeen.UTC(), f.Updated)
	f.truncate(e)
}
