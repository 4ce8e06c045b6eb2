package entry

import (
	"cmp"
	"encoding/json"
	"strings"
)

// A jsonObject holds the members of a JSON Feed or of one of its items (https://www.jsonfeed.org/version/1.1/).
type jsonObject struct {
	ID          scalar           `json:"id"`
	Title       scalar           `json:"title"`
	Description string           `json:"description"`
	HomePage    string           `json:"home_page_url"`
	URL         string           `json:"url"`
	ExternalURL string           `json:"external_url"`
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
	URL  string `json:"url"`
	Type string `json:"mime_type"`
	Size scalar `json:"size_in_bytes"`
}

type jsonAuthor struct {
	Name string `json:"name"`
	URL  string `json:"url"`
}

// A scalar is a JSON string, or the text of a JSON number. Any other value leaves it empty.
type scalar string

func (s *scalar) UnmarshalJSON(value []byte) error {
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
func readJSONFeed(f *Feed, base baseURL, shell []byte) func(raw []byte) Entry {
	head := decodeObject(shell)
	f.Title = oneLine(string(head.Title))
	f.Subtitle = oneLine(head.Description)
	f.Link = base.resolve(head.HomePage)
	f.Language = parseLanguage(head.Language)
	f.Authors = head.people(base)
	return func(raw []byte) Entry { return readJSONItem(raw, base, f.Language) }
}

func readJSONItem(raw []byte, base baseURL, feedLanguage string) Entry {
	item := decodeObject(raw)
	e := Entry{
		GUID:      strings.TrimSpace(string(item.ID)),
		Title:     oneLine(string(item.Title)),
		Link:      cmp.Or(base.resolve(item.URL), base.resolve(item.ExternalURL)),
		Summary:   textToHTML(item.Summary),
		Content:   strings.TrimSpace(item.HTML),
		Base:      base.String(),
		Language:  cmp.Or(parseLanguage(item.Language), feedLanguage),
		Published: parseDate(string(item.Published)),
		Updated:   parseDate(string(item.Modified)),
		Authors:   item.people(base),
	}
	if e.Content == "" {
		e.Content = textToHTML(item.Text)
	}
	for _, tag := range item.Tags {
		e.Categories = appendDistinct(e.Categories, oneLine(string(tag)))
	}
	for _, attachment := range item.Attachments {
		e.addEnclosure(base.resolve(attachment.URL), attachment.Type, string(attachment.Size))
	}
	return e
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
