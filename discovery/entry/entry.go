// Package entry gives the entries of RSS 0.9x, 1.0 and 2.0, Atom and JSON Feed one shape, and writes them as Atom. It
// opens no connection.
//
// Titles and names are plain text. Summaries and contents are HTML, as the publisher wrote it: it is not sanitised.
// Links are absolute.
package entry

import (
	"cmp"
	"time"

	"rsscloud/discovery/feed"
)

// A Feed is a feed's description, with some of its entries.
type Feed struct {
	URL      string    `json:"url"`
	ID       string    `json:"id"` // an IRI
	Title    string    `json:"title"`
	Subtitle string    `json:"subtitle,omitempty"`
	Link     string    `json:"link,omitempty"` // its home page
	Language string    `json:"language,omitempty"`
	Authors  []Person  `json:"authors,omitempty"`
	Updated  time.Time `json:"updated"` // when the cloud saw it
	Entries  []Entry   `json:"entries"`
}

// An Entry is an RSS item, an Atom entry or a JSON Feed item.
type Entry struct {
	ID         string      `json:"id"`             // an IRI: the entry's own, or one that is made up the same way each time
	GUID       string      `json:"guid,omitempty"` // its own id, where that is no IRI
	Title      string      `json:"title"`
	Link       string      `json:"link,omitempty"`
	Summary    string      `json:"summary,omitempty"`
	Content    string      `json:"content,omitempty"`
	Base       string      `json:"base,omitempty"` // what relative links in Summary and Content resolve against
	Language   string      `json:"language,omitempty"`
	Published  time.Time   `json:"published,omitzero"`
	Updated    time.Time   `json:"updated"`           // failing that Published, or else when the cloud saw it
	Authors    []Person    `json:"authors,omitempty"` // the feed's, if it names none
	Categories []string    `json:"categories,omitempty"`
	Enclosures []Enclosure `json:"enclosures,omitempty"`
	Point      *Point      `json:"point,omitempty"`
	Source     *Source     `json:"source,omitempty"`
}

// A Source is the feed that an entry was copied from.
type Source struct {
	URL     string    `json:"url,omitempty"`
	ID      string    `json:"id,omitempty"`
	Title   string    `json:"title,omitempty"`
	Link    string    `json:"link,omitempty"` // its home page
	Updated time.Time `json:"updated,omitzero"`
}

// AsSource describes f to the readers of another feed that holds its entries.
func (f *Feed) AsSource() *Source {
	return &Source{URL: escapeURL(f.URL), ID: f.ID, Title: f.Title, Link: f.Link, Updated: f.Updated}
}

// A Person is an author.
type Person struct {
	Name  string `json:"name"`
	Email string `json:"email,omitempty"`
	URL   string `json:"url,omitempty"`
}

// An Enclosure is a file that comes with an entry.
type Enclosure struct {
	URL    string `json:"url"`
	Type   string `json:"type,omitempty"`
	Length int64  `json:"length,omitempty"` // in bytes
}

// A Point is a place in WGS 84 degrees. A line, box or polygon is given as the middle of its bounds.
type Point struct {
	Lat float64 `json:"lat"`
	Lon float64 `json:"lon"`
}

// Shell returns the feed without its entries, in UTF-8, and cut down to what Normalise reads.
func Shell(doc feed.Document) []byte {
	return doc.Head("title", "subtitle", "tagline", "description", "id", "link", "language", "author", "authors",
		"creator", "managingeditor", "version", "home_page_url")
}

// Normalise reads entries, the Raw values of a scan, of the feed that shell came from. It gives one Entry for each,
// however broken. Those that have no date are dated seen. If they would pass MaxSize, it gives none, and false.
func Normalise(feedURL string, kind feed.Kind, shell []byte, raw [][]byte, seen time.Time) (Feed, bool) {
	r := NewReader(feedURL, kind, shell, seen)
	f, size := r.Feed, 0
	f.Entries = make([]Entry, 0, min(len(raw), MaxSize/markupSize))
	for _, text := range raw {
		e := r.Read(text)
		if size += f.SizeOf(&e); size > MaxSize {
			return Feed{}, false
		}
		f.Entries = append(f.Entries, e)
	}
	return f, true
}

// A Reader normalises a feed's entries one at a time.
type Reader struct {
	Feed Feed // without entries
	read func([]byte) Entry
}

// NewReader takes its arguments as Normalise does.
func NewReader(feedURL string, kind feed.Kind, shell []byte, seen time.Time) *Reader {
	r := &Reader{Feed: Feed{URL: feedURL, Updated: seen.UTC().Truncate(time.Second)}}
	if kind == feed.JSON {
		r.read = readJSONFeed(&r.Feed, shell)
	} else {
		r.read = readXMLFeed(&r.Feed, kind, shell)
	}
	if r.Feed.ID = cmp.Or(asIRI(r.Feed.ID), asIRI(feedURL)); r.Feed.ID == "" {
		r.Feed.ID = madeUpID(feedURL)
	}
	return r
}

// Read normalises the Raw value of a scan, and keeps no reference to it.
func (r *Reader) Read(raw []byte) Entry {
	e := r.read(raw)
	r.Feed.complete(&e)
	return e
}

// complete fills in what an entry lacks.
func (f *Feed) complete(e *Entry) {
	if e.Content == "" || e.Content == e.Summary {
		e.Content, e.Summary = e.Summary, ""
	}
	if e.Content == "" {
		e.Base = ""
	}
	if len(e.Authors) == 0 {
		e.Authors = f.Authors
	}
	f.identify(e)
	e.Updated = cmp.Or(e.Updated, e.Published, f.Updated)
}

// identify makes up a missing id from the part of the entry that is least likely to be edited.
func (f *Feed) identify(e *Entry) {
	switch {
	case asIRI(e.GUID) != "":
		e.ID, e.GUID = e.GUID, ""
	case e.GUID != "": // such as "42", which other feeds use too
		e.ID = madeUpID(f.URL, e.GUID)
	case e.Link != "" && e.Link != f.Link:
		e.ID = e.Link
	case len(e.Enclosures) > 0:
		e.ID = madeUpID(f.URL, e.Enclosures[0].URL)
	case e.Title != "" && !e.Published.IsZero():
		e.ID = madeUpID(f.URL, e.Title, e.Published.Format(time.RFC3339))
	default:
		e.ID = madeUpID(f.URL, e.Title, e.Published.Format(time.RFC3339), e.Content)
	}
}
