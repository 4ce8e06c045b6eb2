package stream_test

import (
	"bufio"
	"context"
	"encoding/json"
	"encoding/xml"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"rsscloud/internal/cloudtest"
)

// A message is any JSON that the routes send.
type message struct {
	ID, URL, Time, Next, Error string
	Missed, More               bool
	Entries                    []struct{ Title string }
	Events, Refused            []message
	Feeds                      int
	URLs                       []string
}

func decode(t *testing.T, text string) (m message) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &m); err != nil {
		t.Fatalf("%v in %.500q", err, text)
	}
	return m
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// deadlineCtx returns a context that ends if the test waits too long.
func deadlineCtx(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), cloudtest.Patience)
	t.Cleanup(cancel)
	return ctx
}

// poll calls /poll with a timeout of zero, so that it does not wait.
func poll(t *testing.T, c *cloudtest.Cloud, query ...string) message {
	t.Helper()
	return decode(t, c.Get("/poll", append(query, "timeout", "0")...).WantOK().Body)
}

// A body is a reply that is read line by line.
type body struct {
	t *testing.T
	*http.Response
	lines  *bufio.Reader
	lastID string
}

func open(t *testing.T, c *cloudtest.Cloud, path string, query ...string) *body {
	t.Helper()
	req, err := http.NewRequestWithContext(deadlineCtx(t), http.MethodGet, c.URL+path+"?"+cloudtest.Form(query...), nil)
	must(t, err)
	return openRequest(t, req)
}

func openRequest(t *testing.T, req *http.Request) *body {
	t.Helper()
	res, err := http.DefaultClient.Do(req)
	must(t, err)
	t.Cleanup(func() { res.Body.Close() })
	if res.StatusCode != http.StatusOK {
		t.Fatalf("%s: status %d", req.URL, res.StatusCode)
	}
	return &body{t: t, Response: res, lines: bufio.NewReader(res.Body)}
}

func (b *body) line() string {
	b.t.Helper()
	line, err := b.lines.ReadString('\n')
	must(b.t, err)
	return strings.TrimSuffix(line, "\n")
}

// event returns the next Server-Sent Event.
func (b *body) event() message {
	b.t.Helper()
	for {
		name, value, _ := strings.Cut(b.line(), ": ")
		switch name {
		case "id":
			b.lastID = value
		case "data":
			return decode(b.t, value)
		}
	}
}

// An atomPart is a child of the Atom stream's root.
type atomPart struct {
	XMLName xml.Name
	Text    string   `xml:",chardata"`
	Missed  int      `xml:"youMissed,attr"`
	Titles  []string `xml:"entry>title"`
}

// atom returns a function that reads the Atom stream's next part, as a strict parser does.
func (b *body) atom() func() atomPart {
	decoder := xml.NewDecoder(b.lines)
	return func() (part atomPart) {
		b.t.Helper()
		for {
			token, err := decoder.Token()
			must(b.t, err)
			if start, ok := token.(xml.StartElement); ok && start.Name.Local != "atomStream" {
				must(b.t, decoder.DecodeElement(&part, &start))
				return part
			}
		}
	}
}

// skipTicks returns the Atom stream's next part that is not a <time>.
func skipTicks(next func() atomPart) atomPart {
	for {
		if part := next(); part.XMLName.Local != "time" {
			return part
		}
	}
}

type socket struct {
	t *testing.T
	*websocket.Conn
}

func dial(t *testing.T, c *cloudtest.Cloud, query ...string) socket {
	t.Helper()
	conn, _, err := websocket.Dial(deadlineCtx(t), c.URL+"/ws?"+cloudtest.Form(query...), nil) //nolint:bodyclose // the library does
	must(t, err)
	conn.SetReadLimit(-1)
	t.Cleanup(func() { _ = conn.CloseNow() })
	return socket{t, conn}
}

func (s socket) event() message {
	s.t.Helper()
	_, text, err := s.Read(deadlineCtx(s.t))
	must(s.t, err)
	return decode(s.t, string(text))
}

// exchange sends a message and returns the answer to it.
func (s socket) exchange(text string) message {
	s.t.Helper()
	must(s.t, s.Write(deadlineCtx(s.t), websocket.MessageText, []byte(text)))
	return s.event()
}

func (s socket) wantClosed(status websocket.StatusCode) {
	s.t.Helper()
	if _, text, err := s.Read(deadlineCtx(s.t)); websocket.CloseStatus(err) != status {
		s.t.Errorf("read %q, %v; want a close with %v", text, err, status)
	}
}

type changesFeed struct {
	Items []struct {
		Link     string `xml:"link"`
		GUID     string `xml:"guid"`
		Category string `xml:"category"`
	} `xml:"channel>item"`
}

func changes(t *testing.T, c *cloudtest.Cloud, query ...string) (feed changesFeed) {
	t.Helper()
	must(t, xml.Unmarshal([]byte(c.Get("/changes.rss", query...).WantOK().Body), &feed))
	return feed
}

// follow returns a reader of events for each of the routes that send JSON.
func follow(t *testing.T, c *cloudtest.Cloud, query ...string) map[string]func() message {
	t.Helper()
	var queue []message
	cursor := ""
	if !strings.Contains(cloudtest.Form(query...), "since=") {
		cursor = poll(t, c, query...).Next
	}
	return map[string]func() message{
		"/events": open(t, c, "/events", query...).event,
		"/ws":     dial(t, c, query...).event,
		"/poll": func() (m message) {
			for len(queue) == 0 {
				reply := decode(t, c.With("Last-Event-ID", cursor).Get("/poll", query...).WantOK().Body)
				cursor = reply.Next
				queue = reply.Events
				if reply.Missed {
					return message{Missed: true}
				}
			}
			m = queue[0]
			queue = queue[1:]
			return m
		},
	}
}

func newList(t *testing.T, c *cloudtest.Cloud, urls ...string) string {
	t.Helper()
	return decode(t, c.Do(http.MethodPost, "/lists", "", strings.Join(urls, "\n")).WantStatus(http.StatusCreated).Body).ID
}

// listedFeed is a feed that its site's root page links to.
func listedFeed(t *testing.T) *cloudtest.Feed {
	f := cloudtest.NewFeed(t)
	f.Serve("/", "text/html", `<a href="/rss.xml">feed</a>`)
	return f
}

// wanted reports whether the cloud would serve its copy of a feed, which it does only if someone wants the feed.
func wanted(c *cloudtest.Cloud, url string) bool { return c.Get("/copy", "url", url).OK }
