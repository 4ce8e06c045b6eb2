package entry

import (
	"cmp"
	"strings"

	"rsscloud/discovery/feed"
)

// maxChapters limits the chapters of one entry.
const maxChapters = 1000

// readPodcast reads an element of Apple's podcast namespace, of Podcasting 2.0's (https://podcastindex.org/namespace/1.0)
// or of Podlove's chapters. name is its standard name.
func (x *xmlEntry) readPodcast(s scope, name string, e feed.Element) {
	switch name {
	case "itunes:image":
		setOnce(&x.Image, s.base.resolve(imageURL(e)))
	case "podcast:image":
		setOnce(&x.fallback.image, s.base.resolve(imageURL(e)))
	case "itunes:link":
		if feed.HasRel(e.Attr("rel"), "image") {
			setOnce(&x.fallback.image, s.base.resolve(imageURL(e)))
		}
	case "itunes:duration":
		setOnce(&x.Duration, parseDuration(e.Text()))
	case "itunes:explicit":
		setOnce(&x.Rating, parseExplicit(e.Text()))
	case "itunes:category":
		x.addCategory(e.Attr("text"))
		for child := range e.Children() {
			x.addCategory(child.Attr("text"))
		}
	case "itunes:season", "podcast:season":
		setOnce(&x.Season, parseCount(e.Text()))
		setOnce(&x.SeasonName, oneLine(e.Attr("name")))
	case "itunes:episode":
		episode, _ := parseNumber(e.Text())
		setOnce(&x.Episode, episode)
	case "podcast:episode": // This one wins, because Apple's can't have a fraction.
		episode, _ := parseNumber(e.Text())
		x.Episode = cmp.Or(episode, x.Episode)
	case "itunes:episodetype":
		setOnce(&x.EpisodeType, parseKeyword(e.Text()))
	case "podcast:transcript":
		x.addLink(readLinkAttrs(s, e, "transcript", e.Attr("url")))
	case "podcast:chapters":
		x.addLink(readLinkAttrs(s, e, "chapters", e.Attr("url")))
	case "podcast:socialinteract":
		x.addLink(Link{Rel: "replies", URL: s.base.resolve(e.Attr("uri"))})
	case "podcast:contentlink":
		x.addLink(Link{Rel: "related", URL: s.base.resolve(e.Attr("href")), Title: oneLine(e.Text())})
	case "podcast:funding":
		x.addLink(Link{Rel: "payment", URL: s.base.resolve(e.Attr("url")), Title: oneLine(e.Text())})
	case "podcast:license":
		x.addLink(Link{Rel: "license", URL: s.base.resolve(e.Attr("url")), Title: oneLine(e.Text())})
	case "podcast:alternateenclosure":
		x.readAlternateEnclosure(s, e)
	case "podcast:liveitem": // Our own Atom has an empty one inside the entry.
		x.readLive(e)
	case "psc:chapters":
		x.readChapters(s, e)
	}
}

// parseExplicit returns the rating for a value of <itunes:explicit>.
func parseExplicit(text string) string {
	switch strings.ToLower(text) {
	case "true", "yes", "explicit":
		return adult
	case "false", "no", "clean":
		return nonadult
	default:
		return ""
	}
}

// readAlternateEnclosure reads another version of an episode, which has a <source> for each place that serves it.
func (x *xmlEntry) readAlternateEnclosure(s scope, e feed.Element) {
	file := readFile(s, e, "url", "type", "length")
	file.Height = parseCount(e.Attr("height"))
	for child := range e.Children() {
		if child.Is("source") {
			source := file
			source.URL = s.base.resolve(child.Attr("uri"))
			source.Type = cmp.Or(parseMediaType(child.Attr("contentType")), file.Type)
			x.media = appendEnclosure(x.media, source)
		}
	}
}

// readLive reads the attributes of a <podcast:liveItem>.
func (x *xmlEntry) readLive(e feed.Element) {
	var start, end writtenDate
	start.set(e.Attr("start"))
	end.set(e.Attr("end"))
	x.noteIfBad(start)
	x.noteIfBad(end)
	setOnce(&x.Live, &Live{Status: parseKeyword(e.Attr("status")), Start: start.time, End: end.time})
}

// readChapters reads Podlove Simple Chapters (https://podlove.org/simple-chapters/).
func (x *xmlEntry) readChapters(s scope, e feed.Element) {
	for child := range e.Children() {
		start, ok := parseSeconds(child.Attr("start"))
		if !ok || len(x.Chapters) == maxChapters {
			continue
		}
		x.Chapters = append(x.Chapters, Chapter{
			Start: start,
			Title: oneLine(child.Attr("title")),
			URL:   s.base.resolve(child.Attr("href")),
			Image: s.base.resolve(child.Attr("image")),
		})
	}
}
