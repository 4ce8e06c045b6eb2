package entry

import (
	"cmp"
	"encoding/json"
	"strings"
)

// A jsonObject holds the members of a JSON Feed or of an item: https://www.jsonfeed.org/version/1.1/.
type jsonObject struct {
	ID          scalar       `json:"id"`
	Title       scalar       `json:"title"`
	Description string       `json:"description"`
	HomePage    string       `json:"home_page_url"`
	URL         string       `json:"url"`
	ExternalURL string       `json:"external_url"`
	Summary     string       `json:"summary"`
	HTML        string       `json:"content_html"`
	Text        string       `json:"content_text"`
	Published   scalar       `json:"date_published"`
	Modified    scalar       `json:"date_modified"`
	Language    string       `json:"language"`
	Tags        []scalar     `json:"tags"`
	Author      jsonAuthor   `json:"author"` // version 1.0
	Authors     []jsonAuthor `json:"authors"`
	Attachments []struct {
		URL  string `json:"url"`
		Type string `json:"mime_type"`
		Size scalar `json:"size_in_bytes"`
	} `json:"attachments"`
}

type jsonAuthor struct {
	Name string `json:"name"`
	URL  string `json:"url"`
}

// A scalar is a string, or a number taken as one.
type scalar string

func (s *scalar) UnmarshalJSON(value []byte) error {
	var n json.Number
	if json.Unmarshal(value, (*string)(s)) != nil && json.Unmarshal(value, &n) == nil {
		*s = scalar(n)
	}
	return nil
}

func readObject(text []byte) (o jsonObject) {
	_ = json.Unmarshal(text, &o) // a member of the wrong type is skipped, and the others are still read
	return o
}

// readJSONFeed fills in f from the shell of a JSON Feed, and returns the reader of its items.
func readJSONFeed(f *Feed, shell []byte) func([]byte) Entry {
	b, head := baseOf(f.URL), readObject(shell)
	f.Title, f.Subtitle, f.Link = oneLine(string(head.Title)), oneLine(head.Description), b.resolve(head.HomePage)
	f.Language, f.Authors = language(head.Language), head.people(b)
	return func(raw []byte) Entry {
		o := readObject(raw)
		e := Entry{
			GUID:      strings.TrimSpace(string(o.ID)),
			Title:     oneLine(string(o.Title)),
			Link:      cmp.Or(b.resolve(o.URL), b.resolve(o.ExternalURL)),
			Summary:   textToHTML.Replace(strings.TrimSpace(o.Summary)),
			Content:   strings.TrimSpace(o.HTML),
			Base:      b.String(),
			Language:  cmp.Or(language(o.Language), f.Language),
			Published: dateOf(string(o.Published)),
			Updated:   dateOf(string(o.Modified)),
			Authors:   o.people(b),
		}
		if e.Content == "" {
			e.Content = textToHTML.Replace(strings.TrimSpace(o.Text))
		}
		for _, tag := range o.Tags {
			e.Categories = add(e.Categories, oneLine(string(tag)))
		}
		for _, a := range o.Attachments {
			e.Enclosures = b.addEnclosure(e.Enclosures, a.URL, a.Type, string(a.Size))
		}
		return e
	}
}

func (o *jsonObject) people(b base) (people []Person) {
	if len(o.Authors) == 0 {
		o.Authors = []jsonAuthor{o.Author}
	}
	for _, a := range o.Authors {
		people = add(people, named(Person{Name: oneLine(a.Name), URL: b.resolve(a.URL)}))
	}
	return people
}
