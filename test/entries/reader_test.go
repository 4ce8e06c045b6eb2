package entries

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"net/http"
	"slices"
	"strings"
	"testing"

	ct "rsscloud/internal/cloudtest"
)

// The values of an entry's "change".
const (
	isNew    = "new"
	isEdited = "edited"
)

// An entry is what a reader was sent of a post. Its text has single spaces between its words.
type entry struct {
	ID, Change        string
	Title, Link, Text string
	Truncated         bool
}

// A notification is one delivery to a callback, or one event of a stream.
type notification struct {
	entries []entry
	size    int // of a delivery's body
}

// A route is one way to be sent entries.
type route struct {
	name    string
	format  string // that a subscription asks the hub for; PubSubHubbub 0.3 asks for none
	stream  bool
	track   bool // it follows a query that every entry matches, and not the feed
	onlyNew bool
}

var (
	inJSON   = route{name: "format=json", format: "json"}
	inAtom   = route{name: "format=atom", format: "atom"}
	byPuSH   = route{name: "PuSH 0.3"}
	onStream = route{name: "a stream", stream: true}
	byTrack  = route{name: "track", format: "json", track: true}

	allRoutes = []route{
		inJSON, inAtom, byPuSH, onStream, byTrack,
		{name: "format=json with only=new", format: "json", onlyNew: true},
		{name: "PuSH 0.3 with only=new", onlyNew: true},
		{name: "a stream with only=new", stream: true, onlyNew: true},
		{name: "track with only=new", format: "json", track: true, onlyNew: true},
		{name: "a stream with track", stream: true, track: true},
	}
)

// everyEntry is a track query that leaves out only the entries with a word that no post has.
const everyEntry = "-xylophone"

// isJSON reports whether the route's entries have their "change", and the id that all such routes share.
func (r route) isJSON() bool { return r.stream || r.format == "json" }

// takesEntriesOf reports whether the route is sent entries of a format. PubSubHubbub 0.3 gets a JSON Feed whole.
func (r route) takesEntriesOf(f format) bool { return f != jsonFeed || r.stream || r.format != "" }

// A reader follows one feed by one route.
type reader struct {
	route
	t     *testing.T
	cloud *ct.Cloud
	feed  string
	down  bool

	callback *ct.Reader // unless it reads a stream
	taken    int        // of the callback's notifications
	cursor   string     // of the stream
}

// newReader returns a reader that is yet to subscribe. Any callback is at a path of the site.
func newReader(t *testing.T, c *ct.Cloud, r route, feed string, site *ct.Site, path string) *reader {
	made := &reader{route: r, t: t, cloud: c, feed: feed}
	switch {
	case r.stream:
	case r.format == "":
		made.callback = site.Reader(ct.PuSH, path)
	default:
		made.callback = site.Reader(ct.WebSub, path)
	}
	return made
}

// subscribe starts or renews the reader's subscription.
func (r *reader) subscribe(c *ct.Client) {
	r.t.Helper()
	if r.stream {
		next := r.poll(c).Next
		r.cursor = cmp.Or(r.cursor, next)
		return
	}
	topic := r.feed
	if r.track {
		topic = r.cloud.Server.URL + "/track?query=" + everyEntry
	}
	fields := r.filter()
	if r.format != "" {
		fields = append(fields, "format", r.format)
	}
	c.Hub("subscribe", r.callback, topic, fields...).WantOK()
}

func (r route) filter() []string {
	if r.onlyNew {
		return []string{"only", "new"}
	}
	return nil
}

// setDown has the reader refuse its notifications or leave its stream unread, or ends that.
func (r *reader) setDown(down bool) {
	r.down = down
	switch {
	case r.stream:
	case down:
		r.callback.OnNotify(ct.Answer(http.StatusServiceUnavailable, "down"))
	default:
		r.callback.OnNotify(nil)
	}
}

// take returns the notifications that have come since its last call, and fails the test if any is empty.
func (r *reader) take() (taken []notification) {
	r.t.Helper()
	switch {
	case r.down:
	case r.stream:
		taken = r.takeEvents()
	default:
		taken = r.takeDeliveries()
	}
	if slices.ContainsFunc(taken, func(n notification) bool { return len(n.entries) == 0 }) {
		r.t.Errorf("%s: a notification has no entries", r.name)
	}
	return taken
}

func entriesOf(notifications []notification) (all []entry) {
	for _, n := range notifications {
		all = append(all, n.entries...)
	}
	return all
}

func (r *reader) takeDeliveries() (taken []notification) {
	r.t.Helper()
	parse := parseXML
	if r.isJSON() {
		parse = parseJSON
	}
	for _, told := range r.callback.Told()[r.taken:] {
		taken = append(taken, notification{entries: parse(r.t, told.Text), size: len(told.Text)})
	}
	r.taken += len(taken)
	return taken
}

type polled struct {
	Events       []struct{ Entries []jsonEntry }
	Next         string
	More, Missed bool
}

func (r *reader) poll(c *ct.Client) (p polled) {
	r.t.Helper()
	query := append(r.filter(), "entries", "true", "timeout", "0", "since", r.cursor)
	if r.track {
		query = append(query, "track", everyEntry)
	} else {
		query = append(query, "url", r.feed)
	}
	ct.Must(r.t, json.Unmarshal([]byte(c.Get("/poll", query...).WantOK().Body), &p))
	return p
}

func (r *reader) takeEvents() (taken []notification) {
	r.t.Helper()
	for more := true; more; {
		p := r.poll(r.cloud.Client)
		if p.Missed {
			r.t.Errorf("%s: the cursor %s is lost", r.name, r.cursor)
		}
		for _, event := range p.Events {
			taken = append(taken, notification{entries: fromJSON(event.Entries)})
		}
		r.cursor = p.Next
		more = p.More
	}
	return taken
}

// A jsonEntry has the members of both a stream's entries and Superfeedr's items.
type jsonEntry struct {
	ID, Change, Title  string
	Link, PermalinkURL string
	Summary, Content   string
	Truncated          bool
}

func fromJSON(items []jsonEntry) (entries []entry) {
	for _, e := range items {
		entries = append(entries, entry{
			ID: e.ID, Change: e.Change, Title: e.Title, Link: cmp.Or(e.Link, e.PermalinkURL),
			Text: singleSpaced(cmp.Or(e.Content, e.Summary)), Truncated: e.Truncated,
		})
	}
	return entries
}

func parseJSON(t *testing.T, body string) []entry {
	t.Helper()
	var feed struct{ Items []jsonEntry }
	if err := json.Unmarshal([]byte(body), &feed); err != nil {
		t.Fatalf("a notification is not JSON: %v\n%.500s", err, body)
	}
	return fromJSON(feed.Items)
}

// An xmlEntry has the elements of both RSS and Atom.
type xmlEntry struct {
	ID          string `xml:"id"`
	Title       string `xml:"title"`
	Description string `xml:"description"`
	Summary     string `xml:"summary"`
	Content     string `xml:"http://www.w3.org/2005/Atom content"`
	Links       []struct {
		Rel  string `xml:"rel,attr"`
		Href string `xml:"href,attr"`
		Text string `xml:",chardata"`
	} `xml:"link"`
}

func parseXML(t *testing.T, body string) (entries []entry) {
	t.Helper()
	var feed struct {
		RSS2 []xmlEntry `xml:"channel>item"`
		RSS1 []xmlEntry `xml:"item"`
		Atom []xmlEntry `xml:"entry"`
	}
	if err := xml.Unmarshal([]byte(body), &feed); err != nil {
		t.Fatalf("a notification is not XML: %v\n%.500s", err, body)
	}
	for _, e := range slices.Concat(feed.RSS2, feed.RSS1, feed.Atom) {
		read := entry{ID: e.ID, Title: e.Title, Text: singleSpaced(cmp.Or(e.Content, e.Summary, e.Description))}
		for _, link := range e.Links {
			if link.Rel == "" || link.Rel == "alternate" {
				read.Link = cmp.Or(link.Href, link.Text)
			}
		}
		entries = append(entries, read)
	}
	return entries
}

func singleSpaced(text string) string { return strings.Join(strings.Fields(text), " ") }
