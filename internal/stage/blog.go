package stage

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"html"
	"net/http"
	"strconv"
	"strings"
	"sync"
)

// guidPrefix starts each post's guid, and is followed by its number.
const guidPrefix = "urn:rsscloud:post:"

// A Blog serves an RSS feed at every path, as a well-run site does: compressed, and with an ETag.
type Blog struct {
	head     string
	maxItems int

	mu      sync.Mutex
	items   []string // the newest first
	current version
}

// A version is the feed as it is served after some number of posts.
type version struct {
	posts   int
	plain   []byte
	gzipped []byte
}

// NewBlog returns a blog with no posts. Its feed has these tags in its channel, and keeps the last maxItems posts.
func NewBlog(tags []string, maxItems int) *Blog {
	b := &Blog{maxItems: maxItems, head: `<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0"><channel>
<title>Example blog</title><link>https://blog.example/</link><description>An example</description>
` + strings.Join(tags, "\n") + "\n"}
	b.render(0)
	return b
}

// Post publishes a post, and returns its number, counting from 1. It pings nobody.
func (b *Blog) Post(title, text string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	number := b.current.posts + 1
	item := fmt.Sprintf(`<item><title>%s</title><guid isPermaLink="false">%s%d</guid><description>%s</description></item>`+"\n",
		html.EscapeString(title), guidPrefix, number, html.EscapeString(text))
	kept := b.items[:min(len(b.items), b.maxItems-1)]
	b.items = append([]string{item}, kept...)
	b.render(number)
	return number
}

func (b *Blog) render(posts int) {
	plain := []byte(b.head + strings.Join(b.items, "") + "</channel></rss>\n")
	var gzipped bytes.Buffer
	writer := gzip.NewWriter(&gzipped)
	_, _ = writer.Write(plain) // A Buffer never fails.
	writer.Close()
	b.current = version{posts: posts, plain: plain, gzipped: gzipped.Bytes()}
}

func (b *Blog) currentVersion() version {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.current
}

// Size returns the feed's length in bytes, plain and compressed.
func (b *Blog) Size() (plain, gzipped int) {
	v := b.currentVersion()
	return len(v.plain), len(v.gzipped)
}

func (b *Blog) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v := b.currentVersion()
	etag := fmt.Sprintf(`W/"%d"`, v.posts)
	w.Header().Set("ETag", etag)
	if r.Header.Get("If-None-Match") == etag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	body := v.plain
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		body = v.gzipped
	}
	w.Header().Set("Content-Type", "application/rss+xml; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Write(body)
}

// Posts returns the numbers of a Blog's posts in a document, whatever format a hub has put them in.
func Posts(document []byte) (numbers []int) {
	for _, after := range bytes.Split(document, []byte(guidPrefix))[1:] {
		rest := bytes.TrimLeft(after, "0123456789")
		digits := after[:len(after)-len(rest)]
		if number, err := strconv.Atoi(string(digits)); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers
}
