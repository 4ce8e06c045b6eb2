package entry

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"rsscloud/discovery/feed"
)

// Shell returns a feed in UTF-8 without its entries, and with only the feed-level elements that Normalise reads.
func Shell(doc feed.Document) []byte {
	return doc.Head("title", "subtitle", "tagline", "description", "id", "link", "language", "author", "authors",
		"creator", "managingeditor", "version", "home_page_url")
}

// Normalise reads a feed from its Shell and the Raw values of some of its entries. It gives one Entry for each value,
// however broken that is. Entries without a date get the time seen. If the feed's Size would exceed MaxSize, Normalise
// returns an empty Feed and false.
func Normalise(feedURL string, kind feed.Kind, shell []byte, raw [][]byte, seen time.Time) (Feed, bool) {
	reader := NewReader(feedURL, kind, shell, seen)
	f := reader.Feed
	f.Entries = make([]Entry, 0, min(len(raw), MaxSize/entryOverhead))
	size := 0
	for _, text := range raw {
		e := reader.Read(text)
		size += f.SizeOf(&e)
		if size > MaxSize {
			return Feed{}, false
		}
		f.Entries = append(f.Entries, e)
	}
	return f, true
}

// A Reader normalises a feed's entries one at a time.
type Reader struct {
	Feed      Feed // without entries
	readEntry func(raw []byte) Entry
}

// NewReader returns a Reader for a feed. Its arguments mean the same as those of Normalise.
func NewReader(feedURL string, kind feed.Kind, shell []byte, seen time.Time) *Reader {
	r := &Reader{Feed: Feed{URL: feedURL, Updated: seen.UTC().Truncate(time.Second)}}
	if kind == feed.JSON {
		r.readEntry = readJSONFeed(&r.Feed, shell)
	} else {
		r.readEntry = readXMLFeed(&r.Feed, kind, shell)
	}
	r.Feed.ID = cmp.Or(asIRI(r.Feed.ID), asIRI(feedURL))
	if r.Feed.ID == "" {
		r.Feed.ID = deriveID(feedURL)
	}
	return r
}

// Read normalises the Raw value of a scanned entry. It keeps no reference to raw.
func (r *Reader) Read(raw []byte) Entry {
	e := r.readEntry(raw)
	r.Feed.fillDefaults(&e)
	return e
}

// fillDefaults fills in what an entry of f lacks.
func (f *Feed) fillDefaults(e *Entry) {
	// An entry that has only one text has it as its content.
	if e.Content == "" || e.Content == e.Summary {
		e.Content = e.Summary
		e.Summary = ""
	}
	if e.Content == "" {
		e.Base = ""
	}
	if len(e.Authors) == 0 {
		e.Authors = f.Authors
	}
	f.assignID(e)
	e.Updated = cmp.Or(e.Updated, e.Published, f.Updated)
}

// assignID sets e.ID. If the entry has no id of its own, assignID derives one from the part of the entry that is least
// likely to be edited.
func (f *Feed) assignID(e *Entry) {
	switch {
	case asIRI(e.GUID) != "":
		e.ID = e.GUID
		e.GUID = ""
	case e.GUID != "": // An id such as "42" is unique only within its feed.
		e.ID = deriveID(f.URL, e.GUID)
	case e.Link != "" && e.Link != f.Link:
		e.ID = e.Link
	case len(e.Enclosures) > 0:
		e.ID = deriveID(f.URL, e.Enclosures[0].URL)
	case e.Title != "" && !e.Published.IsZero():
		e.ID = deriveID(f.URL, e.Title, e.Published.Format(time.RFC3339))
	default:
		e.ID = deriveID(f.URL, e.Title, e.Published.Format(time.RFC3339), e.Content)
	}
}

// deriveID returns a UUID that depends only on parts (RFC 9562, appendix B.2).
func deriveID(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	sum[6] = sum[6]&0x0F | 0x80 // version 8
	sum[8] = sum[8]&0x3F | 0x80 // the RFC's variant
	return fmt.Sprintf("urn:uuid:%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}
