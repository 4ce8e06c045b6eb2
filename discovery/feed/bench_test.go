package feed_test

import (
	"fmt"
	"strings"
	"testing"

	"rsscloud/discovery/feed"
)

// blog returns a typical feed, with about 1.5 kB in each item.
func blog(items int) []byte {
	text := strings.Repeat(`&lt;p&gt;Some words from an everyday post, with a &lt;a href="https://example.org/"&gt;link&lt;/a&gt; and a naïve joke.&lt;/p&gt; `, 10)
	body := []byte(`<?xml version="1.0" encoding="UTF-8"?><rss version="2.0"><channel><title>Ann</title><link>https://ann.example/</link>`)
	for n := range items {
		body = fmt.Appendf(body, `<item><title>Post %d</title><link>https://ann.example/%[1]d</link><guid>https://ann.example/%[1]d</guid>`+
			`<pubDate>Sat, 02 Jan 2027 07:00:00 GMT</pubDate><description>%s</description></item>`, n, text)
	}
	return append(body, "</channel></rss>"...)
}

func benchScan(b *testing.B, name string, body []byte) {
	b.Helper()
	b.Run(name, func(b *testing.B) {
		b.SetBytes(int64(len(body)))
		b.ReportAllocs()
		for b.Loop() {
			feed.Scan(body, "application/rss+xml")
		}
	})
}

func BenchmarkScan(b *testing.B) {
	for _, items := range []int{20, 2_000, 40_000} {
		benchScan(b, fmt.Sprint(items, " items"), blog(items))
	}
}

// BenchmarkScanWorstCases scans the costliest inputs at two sizes. At ten times the size, the rate should be the same,
// and the memory should not be ten times as much.
func BenchmarkScanWorstCases(b *testing.B) {
	const rss = "<rss><channel>"
	const json = `{"version":"https://jsonfeed.org/version/1.1","items":[`
	for _, c := range []struct{ name, head, unit string }{
		{"nesting", rss, "<a>"},
		{"open items", rss, "<item>"},
		{"tiny items", rss, "<item/>x"},
		{"comments", rss + "<item>", "<!---->"},
		{"open comments", rss, "<!--"},
		{"open CDATA", rss, "<![CDATA[]"},
		{"open quotes", rss, `<a b="`},
		{"open doctypes", "", "<!DOCTYPE ["},
		{"declarations", "", "<?xml ?>"},
		{"timestamps", rss, "<pubDate/>"},
		{"links", rss, `<link rel="self" href="&amp;"/>`},
		{"JSON items", json, "{},"},
		{"JSON nesting", json, "["},
	} {
		for _, mb := range []int{1, 10} {
			body := c.head + strings.Repeat(c.unit, (mb<<20)/len(c.unit))
			benchScan(b, fmt.Sprint(c.name, "/", mb, "MB"), []byte(body))
		}
	}
}

func BenchmarkWith(b *testing.B) {
	d := feed.Scan(blog(20), "")
	b.ReportAllocs()
	for b.Loop() {
		d.WithEntries([][]byte{d.Entries[0].Raw})
	}
}
