package entry

import "strings"

// EachDetail calls text and url with all that a parsed entry shows its reader, apart from its id, title, link, summary,
// content and dates. A difference in any of these values makes an edit, so counters and what the entry inherits from its
// feed are not among them.
func (e *Entry) EachDetail(text, url func(string)) {
	v := detailVisitor{text, url}
	for _, p := range e.Authors {
		text(p.Name)
		v.text("email", p.Email)
		v.url(p.URL)
	}
	for _, category := range e.Categories {
		text(category)
	}
	for i := range e.Enclosures {
		v.enclosure(&e.Enclosures[i])
	}
	for _, link := range e.Links {
		v.link(link)
	}
	if p := e.Point; p != nil {
		text(formatNumber(p.Lat))
		text(formatNumber(p.Lon))
	}
	if e.Source != nil {
		text(e.Source.Title)
	}
	v.url(e.Image)
	v.text("duration", formatCount(e.Duration))
	v.text("caption", e.Caption)
	v.text("rating", e.Rating)
	v.episode(e)
}

// A detailVisitor passes on the details that an entry has, and skips those that it lacks.
type detailVisitor struct{ visitText, visitURL func(string) }

// text passes a value on after its name, so that season 2 is not the same as episode 2.
func (v detailVisitor) text(name, value string) {
	if value != "" {
		v.visitText(name)
		v.visitText(value)
	}
}

func (v detailVisitor) url(url string) {
	if url != "" {
		v.visitURL(url)
	}
}

// enclosure leaves out the length and the type, because hosts that insert adverts give a new length at each fetch.
func (v detailVisitor) enclosure(file *Enclosure) {
	v.url(file.URL)
	v.text("medium", file.Medium)
	v.text("title", file.Title)
	v.text("description", file.Description)
	v.url(file.Image)
	v.text("duration", formatCount(file.Duration))
	v.text("width", formatCount(file.Width))
	v.text("height", formatCount(file.Height))
	v.text("rating", file.Rating)
}

func (v detailVisitor) link(link Link) {
	if link.Rel == "replies" {
		// The fragment can be a counter of a kind: it turns from #respond to #comments with the first comment.
		link.URL, _, _ = strings.Cut(link.URL, "#")
	}
	v.text("rel", link.Rel)
	v.url(link.URL)
	v.text("type", link.Type)
	v.text("title", link.Title)
	v.text("language", link.Language)
}

func (v detailVisitor) episode(e *Entry) {
	v.text("season", formatCount(e.Season))
	v.text("seasonName", e.SeasonName)
	if e.Episode != 0 {
		v.text("episode", formatNumber(e.Episode))
	}
	v.text("episodeType", e.EpisodeType)
	for _, chapter := range e.Chapters {
		v.text("chapter", formatNumber(chapter.Start))
		v.text("title", chapter.Title)
		v.url(chapter.URL)
		v.url(chapter.Image)
	}
	if e.Live != nil {
		v.text("live", e.Live.Status)
		v.text("start", formatCount(e.Live.Start.Unix()))
		v.text("end", formatCount(e.Live.End.Unix()))
	}
}
