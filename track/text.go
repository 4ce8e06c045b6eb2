package track

import (
	"cmp"
	"net/url"
	"strings"

	"rsscloud/discovery/entry"
)

// maxAttributes is the number of attribute keys above which an entry's further hyperlinks are ignored.
const maxAttributes = 4096

// A Text is everything about an entry that a query can ask for. A Text is immutable.
type Text struct {
	words
	attributes []key   // its sites, hyperlinks, language and cells
	position   *vector // nil if the entry has no point
}

// Read returns the Text of an entry of f. That holds the words of the entry's title, categories, summary and content;
// the hosts of its link and of its feed; and its hyperlinks, its language and its point.
func Read(f *entry.Feed, e *entry.Entry) *Text {
	const bytesPerWord = 6
	expectedWords := min(MaxWords, 16+(len(e.Title)+len(e.Summary)+len(e.Content))/bytesPerWord)
	t := &Text{
		words:      words{folded: make([]key, 0, expectedWords), exact: make([]key, 0, expectedWords)},
		attributes: make([]key, 0, 32),
	}

	buffer := make([]byte, 0, max(len(e.Title), len(e.Summary), len(e.Content))) // reused for each field
	t.addField(append(buffer, e.Title...))
	for _, category := range e.Categories {
		t.addField(append(buffer, category...))
	}
	base, _ := url.Parse(cmp.Or(e.Base, e.Link, f.URL)) // If base is nil, only absolute hyperlinks count.
	addLink := func(href string) { t.addAddress(linkAttribute, base, href) }
	for _, markup := range [...]string{e.Summary, e.Content} {
		if markup != "" {
			t.addField(entry.AppendText(buffer, markup, addLink))
		}
	}

	t.addAddress(siteAttribute, nil, f.URL)
	t.addAddress(siteAttribute, nil, e.Link)
	if code := languageCode(cmp.Or(e.Language, f.Language)); code != "" {
		t.attributes = append(t.attributes, knownLanguageKey, attributeKey(languageAttribute, code))
	}
	if e.Point != nil {
		t.position = new(vectorAt(e.Point.Lat, e.Point.Lon))
		t.attributes = appendCellKeys(t.attributes, *t.position)
	}
	return t
}

// Size estimates how many bytes of memory the Text takes.
func (t *Text) Size() int { return 128 + 8*(cap(t.folded)+cap(t.exact)+cap(t.attributes)) }

// addField adds the words of one of the entry's fields.
func (t *Text) addField(text []byte) {
	t.addText(text)
	if len(t.folded) < MaxWords {
		t.addKeys(fieldBreakKey, fieldBreakKey)
	}
}

// addAddress adds the keys of a site or a hyperlink: one for its host, one for each domain above that and, for a
// hyperlink, one for the whole URL. base may be nil.
func (t *Text) addAddress(a attribute, base *url.URL, address string) {
	if a == linkAttribute && len(t.attributes) > maxAttributes {
		return
	}
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return
	}
	if u.Scheme == "" && base != nil {
		u = base.ResolveReference(u)
	}
	host, path := splitAddress(u)
	if a == linkAttribute && path != "" {
		t.attributes = append(t.attributes, attributeKey(a, host+path))
	}
	domain := host
	for domain != "" {
		t.attributes = append(t.attributes, attributeKey(a, domain))
		_, domain, _ = strings.Cut(domain, ".")
	}
}

// languageCode returns the language of a tag, such as "en" for en-GB. It returns "" if the tag names no language.
func languageCode(tag string) string {
	if end := strings.IndexAny(tag, "-_"); end >= 0 {
		tag = tag[:end]
	}
	code := strings.ToLower(strings.TrimSpace(tag))
	if len(code) < 2 || len(code) > 3 {
		return ""
	}
	if strings.ContainsFunc(code, func(r rune) bool { return r < 'a' || r > 'z' }) {
		return ""
	}
	if code == "und" { // This is ISO 639's code for "undetermined".
		return ""
	}
	return code
}
