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

// postMark starts each post's guid, and is followed by its number.
const postMark = "urn:rsscloud:post:"

// A Blog serves an RSS feed at every path, as a well-run site does: compressed, and with an ETag.
type Blog struct {
	head   string
	window int

	mu      sync.Mutex
	items   []string // the newest first
	current edition
}

type edition struct {
	posts         int
	plain, packed []byte
}

// NewBlog returns a blog with no posts. Its feed has these tags in its channel, and keeps the last window posts.
func NewBlog(tags []string, window int) *Blog {
	b := &Blog{window: window, head: `<?xml version="1.0" encoding="UTF-8"?>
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
		html.EscapeString(title), postMark, number, html.EscapeString(text))
	b.items = append([]string{item}, b.items[:min(len(b.items), b.window-1)]...)
	b.render(number)
	return number
}

func (b *Blog) render(posts int) {
	plain := []byte(b.head + strings.Join(b.items, "") + "</channel></rss>\n")
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(plain) // a Buffer never fails
	writer.Close()
	b.current = edition{posts, plain, packed.Bytes()}
}

func (b *Blog) edition() edition {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.current
}

// Size returns the feed's length in bytes, plain and compressed.
func (b *Blog) Size() (plain, packed int) {
	e := b.edition()
	return len(e.plain), len(e.packed)
}

func (b *Blog) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e := b.edition()
	tag, body := fmt.Sprintf(`W/"%d"`, e.posts), e.plain
	w.Header().Set("ETag", tag)
	if r.Header.Get("If-None-Match") == tag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		body = e.packed
	}
	w.Header().Set("Content-Type", "application/rss+xml; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Write(body)
}

// Posts returns the numbers of a Blog's posts in a document, whatever format a hub has put them in.
func Posts(document []byte) (numbers []int) {
	for _, after := range bytes.Split(document, []byte(postMark))[1:] {
		digits := after[:len(after)-len(bytes.TrimLeft(after, "0123456789"))]
		if number, err := strconv.Atoi(string(digits)); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers
}
