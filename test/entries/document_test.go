package entries

import (
	"encoding/json"
	"fmt"
	"html"
	"strings"
	"testing"
	"time"

	"rsscloud/internal/pgtest"
)

// A post is an entry as its publisher has it. A feed leaves out the fields that are empty.
type post struct {
	guid, title, link, text string
	enclosure               string
	date                    time.Time
	views                   int
	extra                   string // XML to put in the entry
}

// numbered returns an ordinary post, which differs from those of other numbers in every field.
func numbered(n int) post {
	return post{
		guid:  fmt.Sprint("http://blog.example/?p=", n),
		title: fmt.Sprint("Post ", n),
		link:  fmt.Sprint("http://blog.example/posts/", n),
		text:  fmt.Sprintf("The ferry left at noon\nwith %d crates on board.", n),
		date:  time.Date(2021, time.March, 1, 10, 0, 0, 0, time.UTC).Add(time.Duration(n) * time.Hour),
	}
}

// posts returns the ordinary posts from one number down to another.
func posts(newest, oldest int) (list []post) {
	for n := newest; n >= oldest; n-- {
		list = append(list, numbered(n))
	}
	return list
}

// with returns copies of some posts, each after a change.
func with(list []post, change func(*post)) (changed []post) {
	for _, p := range list {
		change(&p)
		changed = append(changed, p)
	}
	return changed
}

func withoutGUID(p *post) { p.guid = "" }

// corrected returns a post with one word of its text changed.
func corrected(p post) post {
	p.text = strings.Replace(p.text, "noon", "dusk", 1)
	return p
}

// A format is one of the kinds of feed.
type format string

const (
	rss2     format = "RSS 2.0"
	rss1     format = "RSS 1.0"
	atom     format = "Atom"
	jsonFeed format = "JSON Feed"
)

var formats = []format{rss2, rss1, atom, jsonFeed}

// inEachFormat runs a test for each format, all in parallel. The database has no part in reading a feed, so on
// PostgreSQL, where each cloud is slow to start, one format is enough.
func inEachFormat(t *testing.T, test func(*testing.T, format)) {
	t.Parallel()
	tried := formats
	if pgtest.Given() {
		tried = formats[:1]
	}
	for _, f := range tried {
		t.Run(string(f), func(t *testing.T) {
			t.Parallel()
			test(t, f)
		})
	}
}

func (f format) contentType() string {
	switch f {
	case rss1:
		return "application/rdf+xml"
	case atom:
		return "application/atom+xml"
	case jsonFeed:
		return "application/feed+json"
	}
	return "application/rss+xml"
}

// A document is one copy of a feed.
type document struct {
	format      format
	layout      layout
	description string
	posts       []post
}

// A layout is a way to write a document, which makes no difference to a reader.
type layout struct {
	indent string // if empty, each entry's elements are on one line
	crlf   bool
	cdata  bool // texts are in CDATA sections, and not escaped
}

const namespaces = ` xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:media="http://search.yahoo.com/mrss/"` +
	` xmlns:slash="http://purl.org/rss/1.0/modules/slash/" xmlns:thr="http://purl.org/syndication/thread/1.0"` +
	` xmlns:enc="http://purl.oclc.org/net/rss_2.0/enc#"`

func (d document) String() string {
	var text string
	switch d.format {
	case rss2:
		text = `<rss version="2.0"` + namespaces + `><channel><title>Harbour notes</title>` +
			d.element("description", d.description) + d.entries(d.rss2Item) + "</channel></rss>\n"
	case rss1:
		text = `<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://purl.org/rss/1.0/"` + namespaces +
			`><channel><title>Harbour notes</title>` + d.element("description", d.description) + "</channel>" +
			d.entries(d.rss1Item) + "</rdf:RDF>\n"
	case atom:
		text = `<feed xmlns="http://www.w3.org/2005/Atom"` + namespaces + `><title>Harbour notes</title>` +
			d.element("subtitle", d.description) + d.entries(d.atomEntry) + "</feed>\n"
	case jsonFeed:
		text = d.json()
	}
	if d.layout.crlf {
		return strings.ReplaceAll(text, "\n", "\r\n")
	}
	return text
}

// entries writes each post from its pieces, of which the first and the last are its own tags.
func (d document) entries(pieces func(post) []string) string {
	var gap string
	if d.layout.indent != "" {
		gap = "\n" + d.layout.indent
	}
	var all strings.Builder
	for _, p := range d.posts {
		all.WriteString("\n" + d.layout.indent + strings.Join(pieces(p), gap))
	}
	return all.String() + "\n"
}

func (d document) rss2Item(p post) []string {
	return []string{
		"<item>",
		optional(`<guid isPermaLink="false">%s</guid>`, p.guid),
		d.element("title", p.title),
		optional(`<link>%s</link>`, p.link),
		d.element("description", p.text),
		optional(`<pubDate>%s</pubDate>`, p.dateAs(time.RFC1123Z)),
		optional(`<enclosure url="%s" type="audio/mpeg" length="1000"/>`, p.enclosure),
		fmt.Sprintf(`<slash:comments>%d</slash:comments>`, p.views),
		p.extra,
		"</item>",
	}
}

func (d document) rss1Item(p post) []string {
	return []string{
		"<item" + optional(` rdf:about="%s"`, p.guid) + ">",
		d.element("title", p.title),
		optional(`<link>%s</link>`, p.link),
		d.element("description", p.text),
		optional(`<dc:date>%s</dc:date>`, p.dateAs(time.RFC3339)),
		optional(`<enc:enclosure rdf:resource="%s" enc:type="audio/mpeg"/>`, p.enclosure),
		fmt.Sprintf(`<slash:comments>%d</slash:comments>`, p.views),
		p.extra,
		"</item>",
	}
}

func (d document) atomEntry(p post) []string {
	return []string{
		"<entry>",
		optional(`<id>%s</id>`, p.guid),
		d.element("title", p.title),
		optional(`<link href="%s"/>`, p.link),
		strings.Replace(d.element("content", p.text), "<content>", `<content type="html">`, 1),
		optional(`<published>%[1]s</published><updated>%[1]s</updated>`, p.dateAs(time.RFC3339)),
		optional(`<link rel="enclosure" href="%s" type="audio/mpeg"/>`, p.enclosure),
		fmt.Sprintf(`<media:community><media:statistics views="%d"/></media:community>`, p.views),
		p.extra,
		"</entry>",
	}
}

// element is an element that holds text, or nothing if there is no text.
func (d document) element(name, text string) string {
	if d.layout.cdata && text != "" {
		return "<" + name + "><![CDATA[" + text + "]]></" + name + ">"
	}
	return optional("<"+name+">%s</"+name+">", text)
}

// optional is XML with a value in it, or nothing if the value is empty.
func optional(pattern, value string) string {
	if value == "" {
		return ""
	}
	return fmt.Sprintf(pattern, html.EscapeString(value))
}

func (p post) dateAs(layout string) string {
	if p.date.IsZero() {
		return ""
	}
	return p.date.UTC().Format(layout)
}

type jsonAttachment struct {
	URL  string `json:"url"`
	Type string `json:"mime_type"`
}

type jsonItem struct {
	ID          string           `json:"id,omitempty"`
	Title       string           `json:"title,omitempty"`
	URL         string           `json:"url,omitempty"`
	Content     string           `json:"content_html,omitempty"`
	Published   string           `json:"date_published,omitempty"`
	Attachments []jsonAttachment `json:"attachments,omitempty"`
	Views       int              `json:"_views"`
}

func (d document) json() string {
	items := []jsonItem{}
	for _, p := range d.posts {
		item := jsonItem{ID: p.guid, Title: p.title, URL: p.link, Content: p.text, Published: p.dateAs(time.RFC3339), Views: p.views}
		if p.enclosure != "" {
			item.Attachments = []jsonAttachment{{p.enclosure, "audio/mpeg"}}
		}
		items = append(items, item)
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", d.layout.indent)
	_ = encoder.Encode(struct { // strings and numbers always encode
		Version     string     `json:"version"`
		Title       string     `json:"title"`
		Description string     `json:"description,omitempty"`
		Items       []jsonItem `json:"items"`
	}{"https://jsonfeed.org/version/1.1", "Harbour notes", d.description, items})
	return text.String()
}
