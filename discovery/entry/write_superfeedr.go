package entry

import (
	"cmp"
	"slices"
	"strconv"
	"time"
)

// statusSize is roughly how many bytes a status and a feed's description take when they are written.
const statusSize = 512

// A Status says how a feed is being fetched, in Superfeedr's terms. A field with the zero value is not written.
type Status struct {
	Feed                            string // the feed's URL
	Code                            int    // the last HTTP status
	Message                         string
	LastFetch, LastParse, NextFetch time.Time
	Period                          time.Duration
}

// AppendSuperfeedrAtom appends f as an Atom document that starts with a status.
func AppendSuperfeedrAtom(dst []byte, f *Feed, s Status) []byte {
	w := xmlWriter(slices.Grow(dst, statusSize+f.Size()*5/4)) // The extra quarter is for escaping.
	w.raw(`<?xml version="1.0" encoding="UTF-8"?>`)
	w.feed(f, f.Entries, &s)
	return w
}

func (w *xmlWriter) status(s *Status, title string) {
	w.raw(`<status xmlns="http://superfeedr.com/xmpp-pubsub-ext"`)
	w.attr("feed", s.Feed)
	w.raw("><http")
	if s.Code != 0 {
		w.attr("code", strconv.Itoa(s.Code))
	}
	w.textBetween(">", s.Message, "</http>")
	w.date("next_fetch", s.NextFetch)
	w.date("last_fetch", s.LastFetch)
	w.date("last_parse", s.LastParse)
	if s.Period > 0 {
		w.element("period", strconv.Itoa(int(s.Period.Seconds())))
	}
	w.element("title", title)
	w.raw("</status>")
}

// AppendSuperfeedrJSON appends f in Superfeedr's JSON schema.
func AppendSuperfeedrJSON(dst []byte, f *Feed, s Status) []byte {
	w := jsonWriter(slices.Grow(dst, statusSize+2*f.Size())) // The text of most entries is written twice.
	w.raw("{")
	w.key("status")
	w = AppendStatusJSON(w, s, f.Title)
	w.text("id", f.ID)
	w.requiredText("title", f.Title)
	w.text("subtitle", f.Subtitle)
	w.unixTime("updated", f.Updated)
	w.text("permalinkUrl", f.Link)
	w.text("image", f.Image)
	w.feedLinks(f.Title, f.Link, f.selfLink())
	w.openArray("items")
	for i := range f.Entries {
		w.item(&f.Entries[i])
	}
	w.raw("]}")
	return w
}

// AppendStatusJSON appends the status of a feed with this title as a JSON object.
func AppendStatusJSON(dst []byte, s Status, title string) []byte {
	w := jsonWriter(dst)
	w.raw("{")
	w.text("feed", s.Feed)
	w.text("title", title)
	w.number("code", int64(s.Code))
	w.text("http", s.Message)
	w.unixTime("lastFetch", s.LastFetch)
	w.unixTime("lastParse", s.LastParse)
	w.unixTime("nextFetch", s.NextFetch)
	w.number("period", int64(s.Period.Seconds()))
	w.raw("}")
	return w
}

func (w *jsonWriter) item(e *Entry) {
	w.comma()
	w.raw("{")
	w.text("id", e.ID)
	w.text("change", string(e.Change))
	if e.Truncated {
		w.key("truncated")
		w.raw("true")
	}
	w.requiredText("title", e.Title)
	w.unixTime("published", e.Date())
	w.unixTime("updated", e.Updated)
	w.text("permalinkUrl", e.Link)
	w.summaryAndContent(e)
	w.text("language", e.Language)
	w.entryLinks(e)
	if len(e.Categories) > 0 {
		w.categories(e.Categories)
	}
	if len(e.Authors) > 0 {
		w.actor(&e.Authors[0])
	}
	if e.Point != nil {
		w.geo(e.Point)
	}
	if e.Source != nil {
		w.source(e.Source)
	}
	w.text("image", e.Image)
	w.number("duration", e.Duration)
	w.text("caption", e.Caption)
	w.text("rating", e.Rating)
	w.episode(e)
	w.raw("}")
}

// summaryAndContent writes an entry's texts. An entry with only one text has it written as both, because Superfeedr
// gives an RSS description as the summary.
func (w *jsonWriter) summaryAndContent(e *Entry) {
	if e.Summary != "" || e.Content == "" {
		w.text("summary", e.Summary)
		w.text("content", e.Content)
		return
	}
	// Escape the text once, and copy the result.
	w.key("summary")
	start := len(*w)
	w.quote(e.Content)
	quoted := (*w)[start:]
	w.key("content")
	*w = append(*w, quoted...)
}

func (w *jsonWriter) categories(categories []string) {
	w.openArray("categories")
	for _, category := range categories {
		w.comma()
		w.quote(category)
	}
	w.raw("]")
}

func (w *jsonWriter) actor(p *Person) {
	w.openObject("actor")
	w.text("displayName", p.Name)
	w.text("id", cmp.Or(p.URL, p.Email, p.Name))
	w.text("permalinkUrl", p.URL)
	w.text("email", p.Email)
	w.raw("}")
}

// geo writes a point. Unlike GeoJSON, Superfeedr puts the latitude first.
func (w *jsonWriter) geo(p *Point) {
	w.openObject("geo")
	w.text("type", "point")
	w.openArray("coordinates")
	w.float(p.Lat)
	w.comma()
	w.float(p.Lon)
	w.raw("]}")
}

func (w *jsonWriter) source(s *Source) {
	w.openObject("source")
	w.text("id", cmp.Or(s.ID, s.URL))
	w.text("title", s.Title)
	w.unixTime("updated", s.Updated)
	w.text("permalinkUrl", s.Link)
	w.feedLinks(s.Title, s.Link, s.URL)
	w.raw("}")
}

// episode writes the members that only a podcast's entries have.
func (w *jsonWriter) episode(e *Entry) {
	w.number("season", e.Season)
	w.text("seasonName", e.SeasonName)
	if e.Episode != 0 {
		w.key("episode")
		w.float(e.Episode)
	}
	w.text("episodeType", e.EpisodeType)
	if len(e.Chapters) > 0 {
		w.chapters(e.Chapters)
	}
	if e.Live != nil {
		w.openObject("live")
		w.requiredText("status", e.Live.Status)
		w.unixTime("start", e.Live.Start)
		w.unixTime("end", e.Live.End)
		w.raw("}")
	}
}

func (w *jsonWriter) chapters(chapters []Chapter) {
	w.openArray("chapters")
	for _, chapter := range chapters {
		w.comma()
		w.raw("{")
		w.key("start")
		w.float(chapter.Start)
		w.requiredText("title", chapter.Title)
		w.text("href", chapter.URL)
		w.text("image", chapter.Image)
		w.raw("}")
	}
	w.raw("]")
}

// feedLinks writes the standardLinks of a feed or a source.
func (w *jsonWriter) feedLinks(title, pageURL, selfURL string) {
	w.openObject("standardLinks")
	w.links([]Link{
		{Rel: "alternate", URL: pageURL, Type: "text/html", Title: title},
		{Rel: "self", URL: selfURL, Title: title},
	})
	w.raw("}")
}

// entryLinks writes the standardLinks of an entry.
func (w *jsonWriter) entryLinks(e *Entry) {
	w.openObject("standardLinks")
	links := make([]Link, 0, 4)
	links = append(links, Link{Rel: "alternate", URL: e.Link, Type: "text/html", Title: e.Title})
	w.links(append(links, e.Links...))
	if len(e.Enclosures) > 0 {
		w.enclosures(e.Enclosures)
	}
	w.raw("}")
}

// links writes a member for each relation, which is the array of the links that have it. It leaves out links without a
// URL, and reorders the slice.
func (w *jsonWriter) links(links []Link) {
	links = slices.DeleteFunc(links, func(link Link) bool { return link.URL == "" })
	slices.SortStableFunc(links, func(a, b Link) int { return cmp.Compare(a.Rel, b.Rel) })
	for i, link := range links {
		w.comma()
		if i == 0 || link.Rel != links[i-1].Rel {
			w.quote(link.Rel)
			w.raw(":[")
		}
		w.raw("{")
		w.text("href", link.URL)
		w.text("type", link.Type)
		w.text("title", link.Title)
		w.text("language", link.Language)
		w.raw("}")
		if i == len(links)-1 || link.Rel != links[i+1].Rel {
			w.raw("]")
		}
	}
}

func (w *jsonWriter) enclosures(files []Enclosure) {
	w.openArray("enclosure")
	for i := range files {
		file := &files[i]
		w.comma()
		w.raw("{")
		w.text("href", file.URL)
		w.text("type", file.Type)
		w.text("title", file.Title)
		w.number("length", file.Length)
		w.text("medium", file.Medium)
		w.text("description", file.Description)
		w.text("image", file.Image)
		w.number("duration", file.Duration)
		w.number("width", file.Width)
		w.number("height", file.Height)
		w.text("rating", file.Rating)
		w.raw("}")
	}
	w.raw("]")
}
