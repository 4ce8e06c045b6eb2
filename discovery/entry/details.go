package entry

import "strconv"

// EachDetail calls text and url with all that a parsed entry shows its reader, apart from its id, title, link, summary,
// content and dates. A difference in any of these values makes an edit, so counters and what the entry inherits from its
// feed are not among them.
func (e *Entry) EachDetail(text, url func(string)) {
	for _, p := range e.Authors {
		text(p.Name)
		text(p.Email)
	}
	for _, category := range e.Categories {
		text(category)
	}
	// An enclosure's length and type are left out, because hosts that insert adverts give a new length at each fetch.
	for _, enclosure := range e.Enclosures {
		url(enclosure.URL)
	}
	if p := e.Point; p != nil {
		text(strconv.FormatFloat(p.Lat, 'f', -1, 64))
		text(strconv.FormatFloat(p.Lon, 'f', -1, 64))
	}
	if e.Source != nil {
		text(e.Source.Title)
	}
}
