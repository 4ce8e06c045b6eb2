// Package entry converts the entries of RSS 0.9x, 1.0 and 2.0, Atom and JSON Feed to one shape, and writes them as Atom
// or as Superfeedr's JSON. It opens no connection.
//
// Titles and names are plain text. Summaries and contents are HTML as the publisher wrote it, and are not sanitised.
// Links are absolute, also inside HTML.
package entry

import (
	"cmp"
	"time"

	"rsscloud/internal/uri"
)

// A Feed is a feed's description, with some of its entries.
type Feed struct {
	URL      string    `json:"url"`
	ID       string    `json:"id"` // an IRI
	Title    string    `json:"title"`
	Subtitle string    `json:"subtitle,omitempty"`
	Link     string    `json:"link,omitempty"`  // its home page
	Image    string    `json:"image,omitempty"` // the URL of its cover, logo or icon
	Language string    `json:"language,omitempty"`
	Authors  []Person  `json:"authors,omitempty"`
	Updated  time.Time `json:"updated"` // when the cloud saw the feed
	Entries  []Entry   `json:"entries"`
}

// selfLink returns the feed's URL in the form in which it may be shown as a link.
func (f *Feed) selfLink() string { return uri.EscapeIRI(uri.WithoutLogin(f.URL)) }

// An Entry is an RSS item, an Atom entry or a JSON Feed item.
type Entry struct {
	// ID is the same on every route. It is the entry's own id when it was first seen, or else one derived from the entry.
	ID string `json:"id"`
	// IRI is the id in Atom, if the ID can't be that.
	IRI  string `json:"-"`
	GUID string `json:"guid,omitempty"` // the entry's own id, if that is not an IRI
	// DerivedID stands in for the GUID of a parsed entry that has none. Complete clears it.
	DerivedID string `json:"-"`
	Change    Change `json:"change,omitempty"`
	// Truncated says that the entry was larger than MaxSize, and has lost its text.
	Truncated bool `json:"truncated,omitempty"`
	// BadDate is a date of the entry that is unreadable or ambiguous, as the feed has it.
	BadDate string `json:"-"`

	Title      string      `json:"title"`
	Link       string      `json:"link,omitempty"`
	Summary    string      `json:"summary,omitempty"`
	Content    string      `json:"content,omitempty"`
	Base       string      `json:"base,omitempty"` // what relative URLs in Content were resolved against
	Language   string      `json:"language,omitempty"`
	Published  time.Time   `json:"published,omitzero"`
	Updated    time.Time   `json:"updated"`           // if the entry does not say: Published, or else when the cloud saw it
	Authors    []Person    `json:"authors,omitempty"` // the feed's authors, if the entry names none
	Categories []string    `json:"categories,omitempty"`
	Enclosures []Enclosure `json:"enclosures,omitempty"`
	Point      *Point      `json:"point,omitempty"`
	Source     *Source     `json:"source,omitempty"`
	Links      []Link      `json:"links,omitempty"` // all but Link and Enclosures

	Image    string `json:"image,omitempty"`    // a URL
	Duration int64  `json:"duration,omitempty"` // in seconds
	Caption  string `json:"caption,omitempty"`  // describes the entry's media as a whole, if its text does not
	Rating   string `json:"rating,omitempty"`   // the audience: "adult", "nonadult", or a value such as "pg-13"

	Season      int64     `json:"season,omitempty"`
	SeasonName  string    `json:"seasonName,omitempty"`
	Episode     float64   `json:"episode,omitempty"`     // may have a fraction, as for a bonus between two episodes
	EpisodeType string    `json:"episodeType,omitempty"` // "full", "trailer" or "bonus"
	Chapters    []Chapter `json:"chapters,omitempty"`    // Chapters that are in a file of their own are among the Links.
	Live        *Live     `json:"live,omitempty"`
}

// A Change says what an entry is to a reader who is told of it. An entry that is merely retrieved has none.
type Change string

// The changes.
const (
	New    Change = "new"
	Edited Change = "edited"
)

// AtomID returns the entry's id as an IRI.
func (e *Entry) AtomID() string { return cmp.Or(e.IRI, e.ID) }

// Date returns when the entry was published or, if that is unknown, when it was updated.
func (e *Entry) Date() time.Time { return cmp.Or(e.Published, e.Updated) }

// A Source is the feed that an entry was copied from.
type Source struct {
	URL     string    `json:"url,omitempty"`
	ID      string    `json:"id,omitempty"`
	Title   string    `json:"title,omitempty"`
	Link    string    `json:"link,omitempty"` // its home page
	Updated time.Time `json:"updated,omitzero"`
}

// AsSource returns f as the Source of those of its entries that are copied into another feed.
func (f *Feed) AsSource() *Source {
	return &Source{URL: f.selfLink(), ID: f.ID, Title: f.Title, Link: f.Link, Updated: f.Updated}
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

	Medium      string `json:"medium,omitempty"` // such as "image" or "video", which some feeds give in place of a type
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"` // plain text, such as a picture's alternative text
	Image       string `json:"image,omitempty"`       // the URL of a thumbnail
	Duration    int64  `json:"duration,omitempty"`    // in seconds
	Width       int64  `json:"width,omitempty"`       // in pixels
	Height      int64  `json:"height,omitempty"`
	Rating      string `json:"rating,omitempty"` // as for an Entry
}

// A Link leads to something that belongs with an entry, such as its comments or its transcript.
type Link struct {
	Rel      string `json:"rel"` // a link relation, such as "replies"
	URL      string `json:"url"`
	Type     string `json:"type,omitempty"`
	Title    string `json:"title,omitempty"`
	Language string `json:"language,omitempty"`
}

// A Chapter is a part of an episode.
type Chapter struct {
	Start float64 `json:"start"` // in seconds
	Title string  `json:"title"`
	URL   string  `json:"url,omitempty"`
	Image string  `json:"image,omitempty"`
}

// Live says when an entry is broadcast. The stream is the entry's enclosure.
type Live struct {
	Status string    `json:"status"` // "pending", "live" or "ended"
	Start  time.Time `json:"start,omitzero"`
	End    time.Time `json:"end,omitzero"`
}

// A Point is a place in WGS 84 degrees. A line, box or polygon is given as the middle of its bounds.
type Point struct {
	Lat float64 `json:"lat"`
	Lon float64 `json:"lon"`
}
