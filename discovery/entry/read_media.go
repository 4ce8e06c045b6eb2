package entry

import (
	"rsscloud/discovery/feed"
)

// The ratings of Media RSS's simple scheme.
const (
	adult    = "adult"
	nonadult = "nonadult"
)

// readMedia reads an element of Media RSS (https://www.rssboard.org/media-rss) that applies to the whole entry. name is
// its standard name. The counters in <media:community> are never read, because they change at every fetch.
func (x *xmlEntry) readMedia(s scope, name string, e feed.Element) {
	switch name {
	case "media:content":
		x.media = appendEnclosure(x.media, x.readMediaContent(s, e))
	case "media:thumbnail":
		setOnce(&x.Image, s.base.resolve(imageURL(e)))
	case "media:rating":
		setOnce(&x.Rating, parseKeyword(e.Text()))
	case "media:category":
		x.addCategory(e.Text())
	case "media:text":
		if !e.HasAttr("start") { // With a start, it is one line of the subtitles.
			setOnce(&x.Caption, atomHTML(s, e).markup)
		}
	default:
		x.readMediaLink(s, name, e)
	}
}

// readMediaLink reads an element of Media RSS that is a link, wherever it stands.
func (x *xmlEntry) readMediaLink(s scope, name string, e feed.Element) {
	switch name {
	case "media:player", "media:embed":
		x.addLink(readLinkAttrs(s, e, "player", e.Attr("url")))
	case "media:subtitle":
		x.addLink(readLinkAttrs(s, e, "transcript", e.Attr("href")))
	case "media:license":
		x.addLink(Link{Rel: "license", URL: s.base.resolve(e.Attr("href")), Title: oneLine(e.Text())})
	}
}

// readMediaDescription returns the description of an entry's or a group's media as HTML. It also serves as the summary
// of an entry that has none.
func (x *xmlEntry) readMediaDescription(s scope, e feed.Element) string {
	description := atomHTML(s, e)
	x.fallback.summary.set(description.markup, description.base)
	return description.markup
}

// readMediaGroup reads a <media:group>, which holds the versions of one work and what they have in common.
func (x *xmlEntry) readMediaGroup(s scope, group feed.Element) {
	first := len(x.media)
	var description string
	for child := range group.Children() {
		inner := s.enter(child)
		name := inner.standardName(child)
		if name == "media:description" {
			setOnce(&description, x.readMediaDescription(inner, child))
		} else {
			x.readExtension(inner, name, child)
		}
	}
	// Only the group's first file is given the description, which may be long, so that it is not repeated.
	if len(x.media) > first {
		setOnce(&x.media[first].Description, description)
	} else {
		setOnce(&x.Caption, description)
	}
}

// readMediaContent reads a <media:content>.
func (x *xmlEntry) readMediaContent(s scope, e feed.Element) Enclosure {
	file := readFile(s, e, "url", "type", "fileSize")
	file.Medium = parseKeyword(e.Attr("medium"))
	file.Duration = parseDuration(e.Attr("duration"))
	file.Width = parseCount(e.Attr("width"))
	file.Height = parseCount(e.Attr("height"))
	for child := range e.Children() {
		inner := s.enter(child)
		switch name := inner.standardName(child); name {
		case "media:title":
			setOnce(&file.Title, rssPlainText(child.Text()))
		case "media:description":
			setOnce(&file.Description, atomHTML(inner, child).markup)
		case "media:thumbnail":
			setOnce(&file.Image, inner.base.resolve(imageURL(child)))
		case "media:rating":
			setOnce(&file.Rating, parseKeyword(child.Text()))
		default:
			x.readMediaLink(inner, name, child)
		}
	}
	if file.URL == "" { // The work can be seen only in a player, so what is said of it is said of the entry.
		setOnce(&x.fallback.image, file.Image)
		setOnce(&x.Duration, file.Duration)
		setOnce(&x.Caption, file.Description)
		setOnce(&x.Rating, file.Rating)
	}
	return file
}
