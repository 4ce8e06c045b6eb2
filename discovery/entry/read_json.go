package entry

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
	"unicode/utf8"
)

// A jsonObject holds the members of a JSON Feed or of one of its items (https://www.jsonfeed.org/version/1.1/).
type jsonObject struct {
	ID          scalar           `json:"id"`
	Title       scalar           `json:"title"`
	Description string           `json:"description"`
	HomePage    string           `json:"home_page_url"`
	URL         string           `json:"url"`
	ExternalURL string           `json:"external_url"`
	Image       string           `json:"image"`
	Banner      string           `json:"banner_image"`
	Icon        string           `json:"icon"`
	Favicon     string           `json:"favicon"`
	Summary     string           `json:"summary"`
	HTML        string           `json:"content_html"`
	Text        string           `json:"content_text"`
	Published   scalar           `json:"date_published"`
	Modified    scalar           `json:"date_modified"`
	Language    string           `json:"language"`
	Tags        []scalar         `json:"tags"`
	Author      jsonAuthor       `json:"author"` // version 1.0
	Authors     []jsonAuthor     `json:"authors"`
	Attachments []jsonAttachment `json:"attachments"`
}

type jsonAttachment struct {
	URL      string `json:"url"`
	Type     string `json:"mime_type"`
	Size     scalar `json:"size_in_bytes"`
	Title    scalar `json:"title"`
	Duration scalar `json:"duration_in_seconds"`
}

type jsonAuthor struct {
	Name string `json:"name"`
	URL  string `json:"url"`
}

// A scalar is a JSON string, or the text of a JSON number. Any other value leaves it empty.
type scalar string

func (s *scalar) UnmarshalJSON(value []byte) error {
	if value[0] == '"' && bytes.IndexByte(value, '\\') < 0 && utf8.Valid(value) { // Most strings need no decoding.
		*s = scalar(value[1 : len(value)-1])
		return nil
	}
	if err := json.Unmarshal(value, (*string)(s)); err == nil {
		return nil
	}
	var number json.Number
	if err := json.Unmarshal(value, &number); err == nil {
		*s = scalar(number)
	}
	return nil
}

func decodeObject(text []byte) jsonObject {
	var object jsonObject
	_ = json.Unmarshal(text, &object) // Unmarshal skips a member of the wrong type, and still reads the others.
	return object
}

// readJSONFeed fills in f from the shell of a JSON Feed, and returns a function that reads one of the feed's items.
func readJSONFeed(f *Feed, base baseURL, shell []byte) func(raw []byte) draft {
	head := decodeObject(shell)
	f.Title = oneLine(string(head.Title))
	f.Subtitle = oneLine(head.Description)
	f.Link = base.resolve(head.HomePage)
	f.Image = cmp.Or(base.resolve(head.Icon), base.resolve(head.Favicon))
	f.Language = parseLanguage(head.Language)
	f.Authors = head.people(base)
	return func(raw []byte) draft { return readJSONItem(raw, base, f.Language) }
}

func readJSONItem(raw []byte, base baseURL, feedLanguage string) draft {
	item := decodeObject(raw)
	var d draft
	d.GUID = strings.TrimSpace(string(item.ID))
	d.Title = oneLine(string(item.Title))
	d.Image = cmp.Or(base.resolve(item.Image), base.resolve(item.Banner))
	d.Language = cmp.Or(parseLanguage(item.Language), feedLanguage)
	d.Authors = item.people(base)
	d.published.set(string(item.Published))
	d.updated.set(string(item.Modified))

	d.summary.set(textToHTML(item.Summary), base)
	d.content.set(strings.TrimSpace(item.HTML), base)
	if d.content.markup == "" {
		d.content.set(textToHTML(item.Text), base)
	}

	external := base.resolve(item.ExternalURL)
	d.Link = cmp.Or(base.resolve(item.URL), external)
	if external != d.Link {
		d.addLink(Link{Rel: "related", URL: external})
	}
	for _, tag := range item.Tags {
		d.Categories = appendDistinct(d.Categories, oneLine(string(tag)))
	}
	for _, attachment := range item.Attachments {
		d.Enclosures = appendEnclosure(d.Enclosures, Enclosure{
			URL:      base.resolve(attachment.URL),
			Type:     parseMediaType(attachment.Type),
			Length:   parseCount(string(attachment.Size)),
			Title:    oneLine(string(attachment.Title)),
			Duration: parseDuration(string(attachment.Duration)),
		})
	}
	return d
}

// people returns the authors of a feed or an item.
func (o *jsonObject) people(base baseURL) []Person {
	authors := o.Authors
	if len(authors) == 0 {
		authors = []jsonAuthor{o.Author}
	}
	var people []Person
	for _, author := range authors {
		person := Person{Name: oneLine(author.Name), URL: base.resolve(author.URL)}
		people = appendDistinct(people, withName(person))
	}
	return people
}
