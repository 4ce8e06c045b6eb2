package entry

import (
	"fmt"
	"math"
)

// Each extension element declares its own prefix, so that an entry can be taken out of its feed.
const (
	mediaXMLNS   = ` xmlns:media="http://search.yahoo.com/mrss/"`
	itunesXMLNS  = ` xmlns:itunes="http://www.itunes.com/dtds/podcast-1.0.dtd"`
	podcastXMLNS = ` xmlns:podcast="https://podcastindex.org/namespace/1.0"`
	pscXMLNS     = ` xmlns:psc="http://podlove.org/simple-chapters"`
	ownXMLNS     = ` xmlns:rsscloud="urn:x-rsscloud:entry"`
)

// media writes what Atom has no elements for about an entry's pictures and recordings.
func (w *xmlWriter) media(e *Entry) {
	w.thumbnail(mediaXMLNS, e.Image)
	w.extension("itunes:duration", itunesXMLNS, formatCount(e.Duration))
	// A <media:description> here would be read as the entry's summary.
	w.extension("media:text", mediaXMLNS, e.Caption)
	w.extension("media:rating", mediaXMLNS, e.Rating)
	for i := range e.Enclosures {
		w.mediaContent(&e.Enclosures[i])
	}
}

func (w *xmlWriter) thumbnail(xmlns, url string) {
	if url != "" {
		w.raw("<media:thumbnail")
		w.raw(xmlns)
		w.attr("url", url)
		w.raw("/>")
	}
}

// mediaContent describes an enclosure, unless its <link> has said all that there is.
func (w *xmlWriter) mediaContent(file *Enclosure) {
	inLink := Enclosure{URL: file.URL, Type: file.Type, Length: file.Length, Title: file.Title}
	if *file == inLink {
		return
	}
	w.raw("<media:content" + mediaXMLNS)
	w.attr("url", file.URL)
	w.attr("type", file.Type)
	w.attr("medium", file.Medium)
	w.attr("duration", formatCount(file.Duration))
	w.attr("width", formatCount(file.Width))
	w.attr("height", formatCount(file.Height))
	w.raw(">")
	w.element("media:description", file.Description)
	w.thumbnail("", file.Image)
	w.element("media:rating", file.Rating)
	w.raw("</media:content>")
}

// episode writes the elements that only a podcast's entries have.
func (w *xmlWriter) episode(e *Entry) {
	if e.Season != 0 || e.SeasonName != "" {
		w.raw("<podcast:season" + podcastXMLNS)
		w.attr("name", e.SeasonName)
		w.textBetween(">", formatCount(e.Season), "</podcast:season>")
	}
	if e.Episode != 0 {
		w.extension("podcast:episode", podcastXMLNS, formatNumber(e.Episode))
	}
	w.extension("itunes:episodeType", itunesXMLNS, e.EpisodeType)
	if len(e.Chapters) > 0 {
		w.chapters(e.Chapters)
	}
	if e.Live != nil {
		w.raw("<podcast:liveItem" + podcastXMLNS)
		w.attr("status", e.Live.Status)
		w.dateAttr("start", e.Live.Start)
		w.dateAttr("end", e.Live.End)
		w.raw("/>")
	}
}

func (w *xmlWriter) chapters(chapters []Chapter) {
	w.raw(`<psc:chapters version="1.2"` + pscXMLNS + ">")
	for _, chapter := range chapters {
		ms := int64(math.Round(chapter.Start * 1000))
		w.raw("<psc:chapter")
		w.attr("start", fmt.Sprintf("%02d:%02d:%02d.%03d", ms/3_600_000, ms/60_000%60, ms/1000%60, ms%1000))
		w.textBetween(` title="`, chapter.Title, `"`)
		w.attr("href", chapter.URL)
		w.attr("image", chapter.Image)
		w.raw("/>")
	}
	w.raw("</psc:chapters>")
}
