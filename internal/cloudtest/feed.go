package cloudtest

import (
	"encoding/xml"
	"fmt"
	"html"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/html/charset"
)

// FeedType is the Content-Type of a Feed.
const FeedType = "application/rss+xml; charset=utf-8"

// A Feed is a mock blog's RSS feed. It starts with one post, titled "first".
type Feed struct {
	*Site
	URL string

	mu      sync.Mutex
	head    string
	titles  []string
	hook    Hook
	fetches int
}

// NewFeed starts a site with one feed.
func NewFeed(t testing.TB) *Feed { return NewSite(t).Feed("/rss.xml") }

// Feed puts a new feed at a path.
func (s *Site) Feed(path string) *Feed {
	f := &Feed{Site: s, titles: []string{"first"}}
	f.URL = s.Handle(path, f.serve)
	return f
}

// serve reads the feed before its hook runs, so a fetch that is held up still gets the version that it came for.
func (f *Feed) serve(w http.ResponseWriter, r *http.Request) {
	body := f.Body()
	f.mu.Lock()
	f.fetches++
	hook := f.hook
	f.mu.Unlock()
	w.Header().Set("Content-Type", FeedType)
	if hook == nil || !hook(w, &Request{Request: r, Query: r.URL.Query()}) {
		io.WriteString(w, body)
	}
}

// Post adds a post at the top.
func (f *Feed) Post(title string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.titles = slices.Insert(f.titles, 0, title)
}

// SetPosts replaces all the posts.
func (f *Feed) SetPosts(titles ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.titles = titles
}

// SetHead sets the XML that comes before the posts, such as the feed's links.
func (f *Feed) SetHead(head string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.head = head
}

// OnFetch sets the feed's hook; nil removes it.
func (f *Feed) OnFetch(hook Hook) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook = hook
}

// Fetches is the number of times that the feed has been asked for.
func (f *Feed) Fetches() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.fetches
}

// Body is the feed as it is now.
func (f *Feed) Body() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	parts := []string{f.head}
	for _, title := range f.titles {
		parts = append(parts, Item(title, title))
	}
	return RSS(parts...)
}

// RSS is a feed whose channel holds a title and then these pieces of XML.
func RSS(parts ...string) string {
	return `<rss version="2.0" xmlns:atom="http://www.w3.org/2005/Atom"><channel><title>A blog</title>` +
		strings.Join(parts, "\n") + "</channel></rss>\n"
}

// Item is an RSS item.
func Item(guid, title string) string {
	return fmt.Sprintf(`<item><guid isPermaLink="false">%s</guid><title>%s</title></item>`, html.EscapeString(guid), html.EscapeString(title))
}

// Titles returns the titles of the entries in an RSS or Atom document.
func Titles(t testing.TB, document string) []string {
	t.Helper()
	var doc struct {
		Items   []string `xml:"channel>item>title"`
		Entries []string `xml:"entry>title"`
	}
	decoder := xml.NewDecoder(strings.NewReader(document))
	decoder.CharsetReader = charset.NewReaderLabel
	if err := decoder.Decode(&doc); err != nil {
		t.Fatalf("read a feed: %v\n%.2000s", err, document)
	}
	return append(doc.Items, doc.Entries...)
}
