package entry

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	"rsscloud/discovery/feed"
)

// Shell returns a feed in UTF-8 without its entries, and with only the feed-level elements that a Reader reads.
func Shell(doc feed.Document) []byte {
	return doc.Head("title", "subtitle", "tagline", "description", "id", "link", "language", "author", "authors",
		"creator", "managingeditor", "version", "home_page_url")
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
	readEntry func(raw []byte) Entry
}

// NewReader returns a Reader for a feed that the cloud saw at a time.
func NewReader(h Head, seen time.Time) *Reader {
	r := &Reader{Feed: Feed{URL: h.URL, Updated: seen.UTC().Truncate(time.Second)}}
	base := baseOf(cmp.Or(h.FinalURL, h.URL))
	if h.Kind == feed.JSON {
		r.readEntry = readJSONFeed(&r.Feed, base, h.Shell)
	} else {
		r.readEntry = readXMLFeed(&r.Feed, base, h.Kind, h.Shell)
	}
	r.Feed.ID = cmp.Or(asIRI(r.Feed.ID), asIRI(h.URL))
	if r.Feed.ID == "" {
		r.Feed.ID = deriveID(h.URL)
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
	e := r.readEntry(raw)
	// An entry that has only one text has it as its content.
	if e.Content == "" || e.Content == e.Summary {
		e.Content = e.Summary
		e.Summary = ""
	}
	return e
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
	e.Updated = cmp.Or(e.Updated, e.Published, label.FirstSeen.UTC(), f.Updated)
	f.truncate(e)
}

func (r *Reader) setID(e *Entry, label Label) {
	e.ID = label.ID
	if e.ID == "" {
		e.ID = r.IDOf(e)
	}
	switch {
	case label.Copied:
		e.IRI = e.GUID
	case asIRI(e.ID) == "": // An id such as "42" is unique only within its feed.
		e.IRI = deriveID(r.Feed.URL, e.ID)
	}
	if e.GUID != "" && (e.GUID == e.AtomID() || asIRI(e.GUID) != "") {
		e.GUID = ""
	}
}

// IDOf returns the id of a parsed entry that is seen for the first time. If the entry has no id of its own, IDOf derives
// one from the part of the entry that is least likely to be edited.
func (r *Reader) IDOf(e *Entry) string {
	f := &r.Feed
	switch {
	case len(e.GUID) > maxURLLength:
		return deriveID(f.URL, e.GUID)
	case e.GUID != "":
		return e.GUID
	case e.Link != "" && e.Link != f.Link:
		return e.Link
	case len(e.Enclosures) > 0:
		return deriveID(f.URL, e.Enclosures[0].URL)
	case e.Title != "" && !e.Published.IsZero():
		return deriveID(f.URL, e.Title, e.Published.Format(time.RFC3339))
	default:
		return deriveID(f.URL, e.Title, e.Published.Format(time.RFC3339), e.Content)
	}
}

// OtherID returns an id for a parsed entry whose IDOf another entry has. Each attempt gives a different one.
func (r *Reader) OtherID(e *Entry, attempt int) string {
	parts := []string{r.Feed.URL, e.GUID, e.Link, e.Title, e.Published.Format(time.RFC3339), e.Summary, e.Content, strconv.Itoa(attempt)}
	for _, enclosure := range e.Enclosures {
		parts = append(parts, enclosure.URL)
	}
	return deriveID(parts...)
}

// deriveID returns a UUID that depends only on parts (RFC 9562, appendix B.2).
func deriveID(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	sum[6] = sum[6]&0x0F | 0x80 // version 8
	sum[8] = sum[8]&0x3F | 0x80 // the RFC's variant
	return fmt.Sprintf("urn:uuid:%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}
