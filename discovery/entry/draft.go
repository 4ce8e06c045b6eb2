package entry

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// maxBadDateLength limits how much of an unreadable date is kept to be quoted.
const maxBadDateLength = 100

// A draft is an entry as its format gives it. Its texts and dates are still as they were written, and the descriptions
// of its media are still HTML.
type draft struct {
	Entry
	summary, content   writtenHTML
	published, updated writtenDate
	created            writtenDate // stands in for published
}

// A writtenHTML is a summary or a content, with the base for its relative URLs.
type writtenHTML struct {
	markup string
	base   baseURL
}

// set takes the first text that is not empty.
func (h *writtenHTML) set(markup string, base baseURL) {
	if h.markup == "" {
		*h = writtenHTML{markup, base}
	}
}

// A writtenDate is a date with its text. If the text is unreadable, the time is zero.
type writtenDate struct {
	text string
	time time.Time
}

// set takes the first date that is readable, or else the first that is not empty.
func (d *writtenDate) set(text string) {
	text = strings.TrimSpace(text)
	if !d.time.IsZero() {
		return
	}
	d.time = parseDate(text)
	if d.text == "" || !d.time.IsZero() {
		d.text = text
	}
}

// finish makes the draft's Entry whole. It does all that is the same for every format.
func (d *draft) finish() {
	d.Published = cmp.Or(d.published.time, d.created.time)
	d.Updated = d.updated.time
	if d.Published.IsZero() {
		d.noteIfBad(d.published)
		d.noteIfBad(d.created)
	}
	d.noteIfBad(d.updated)

	d.Links = slices.DeleteFunc(d.Links, func(link Link) bool { return link.Rel == "alternate" && link.URL == d.Link })
	if len(d.Links) == 0 {
		d.Links = nil
	}
	d.finishMedia()

	// An entry that has only one text has it as its content.
	if d.content.markup == "" {
		d.content = d.summary
		d.summary = writtenHTML{}
	}
	d.Base = d.content.base.text
	d.Content = resolveHTML(d.content.markup, d.content.base)
	if d.summary.markup != d.content.markup {
		d.Summary = resolveHTML(d.summary.markup, d.summary.base)
	}
	if d.Summary == d.Content {
		d.Summary = ""
	}
}

func (d *draft) noteIfBad(date writtenDate) {
	if date.text != "" && date.time.IsZero() {
		setOnce(&d.BadDate, clip(date.text, maxBadDateLength))
	}
}

// finishMedia makes the descriptions of the media plain text, and fills in what the entry says only of its enclosures.
func (d *draft) finishMedia() {
	d.Caption = d.plainDescription(d.Caption)
	for i := range d.Enclosures {
		file := &d.Enclosures[i]
		file.Description = d.plainDescription(file.Description)
		setOnce(&d.Image, file.Image)
		setOnce(&d.Duration, file.Duration)
		if file.Rating == adult {
			setOnce(&d.Rating, adult)
		}
	}
	for i := range d.Enclosures {
		if file := &d.Enclosures[i]; file.Medium == "image" || strings.HasPrefix(file.Type, "image/") {
			setOnce(&d.Image, file.URL)
		}
	}
}

// plainDescription returns a description as plain text, or "" if it only repeats the entry's text.
func (d *draft) plainDescription(markup string) string {
	if markup == "" || markup == d.summary.markup || markup == d.content.markup {
		return ""
	}
	return PlainText(markup)
}

// addLink adds a link, unless it has no URL or the entry has it already.
func (d *draft) addLink(link Link) {
	if link.URL == "" {
		return
	}
	if link.Rel == "replies" {
		link.Title = "" // Publishers put a counter there, such as "3 Comments".
	}
	d.Links = appendDistinct(d.Links, link)
}

// appendEnclosure adds a file to a list, unless it has no URL. It merges files that have the same URL, because feeds
// often name one file in both their format's own element and Media RSS's.
func appendEnclosure(files []Enclosure, file Enclosure) []Enclosure {
	if file.URL == "" {
		return files
	}
	for i := range files {
		if files[i].URL == file.URL {
			files[i].fillFrom(&file)
			return files
		}
	}
	return appendDistinct(files, file)
}

// fillFrom copies the values that e lacks from other.
func (e *Enclosure) fillFrom(other *Enclosure) {
	setOnce(&e.Type, other.Type)
	setOnce(&e.Length, other.Length)
	setOnce(&e.Medium, other.Medium)
	setOnce(&e.Title, other.Title)
	setOnce(&e.Description, other.Description)
	setOnce(&e.Image, other.Image)
	setOnce(&e.Duration, other.Duration)
	setOnce(&e.Width, other.Width)
	setOnce(&e.Height, other.Height)
	setOnce(&e.Rating, other.Rating)
}
