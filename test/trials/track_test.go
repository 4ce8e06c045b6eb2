//go:build trials && linux

package trials

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"rsscloud/discovery/entry"
	"rsscloud/internal/corpus"
	"rsscloud/track"
)

func BenchmarkTrack(b *testing.B) {
	b.Run("quiet", func(b *testing.B) { tracked(b, 5000, 10_000) })
	b.Run("busy", func(b *testing.B) { tracked(b, 0, 5000) })
}

// trackQueries returns distinct queries that match none of a sample of so many entries, and their index.
func trackQueries(b *testing.B, c *corpus.Corpus, n, sample int) (queries []*track.Query, index *track.Index[int]) {
	texts := make([]*track.Text, sample)
	for i := range texts {
		texts[i] = track.Read(&entry.Feed{}, new(c.Entry(300)))
	}
	index = new(track.Index[int])
	known := map[string]bool{}
	for len(queries) < n {
		var candidateIndex track.Index[int]
		candidates := make([]*track.Query, n)
		for i := range candidates {
			q, err := track.New(c.Query())
			must(b, err)
			candidateIndex.Add(i, q)
			candidates[i] = q
		}
		for _, text := range texts {
			for _, i := range candidateIndex.Match(nil, text) {
				candidates[i] = nil
			}
		}
		for _, q := range candidates {
			if q != nil && len(queries) < n && !known[q.Encode()] {
				index.Add(len(queries), q)
				queries = append(queries, q)
				known[q.Encode()] = true
			}
		}
	}
	return queries, index
}

func itemOf(e entry.Entry) string {
	item := fmt.Sprintf(`<item><title>%s</title><link>%s</link><category>%s</category><dc:language>%s</dc:language><description>%s</description>`,
		e.Title, e.Link, e.Categories[0], e.Language, html.EscapeString(e.Content))
	if e.Point != nil {
		item += fmt.Sprintf("<georss:point>%v %v</georss:point>", e.Point.Lat, e.Point.Lon)
	}
	return item + "</item>"
}

// tracked times entries from their pings until every query that any of them matches has had its last notification.
func tracked(b *testing.B, sample, entries int) {
	const queryCount, perFeed, perCall = 100_000, 5, 100
	w := begin(b)
	c := corpus.New(1, 200_000)
	queries, index := trackQueries(b, c, queryCount, sample)
	bodies := make([]string, entries/perFeed)
	matched := map[int]bool{}
	matches := 0
	for i := range entries {
		e := c.Entry(300)
		bodies[i/perFeed] += itemOf(e)
		for _, q := range index.Match(nil, track.Read(&entry.Feed{}, &e)) {
			matched[q] = true
			matches++
		}
	}
	w.mux.HandleFunc("/entries/{n}", func(w http.ResponseWriter, r *http.Request) {
		n, _ := strconv.Atoi(r.PathValue("n"))
		io.WriteString(w, `<rss version="2.0" xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:georss="http://www.georss.org/georss">`+
			`<channel><title>A blog</title>`+bodies[n]+`</channel></rss>`)
	})
	topics := make(map[string]int, queryCount)
	var notifications, queriesTold, last atomic.Int64
	told := make([]atomic.Bool, queryCount)
	w.mux.HandleFunc("/matches", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			io.WriteString(w, r.FormValue("challenge"))
			return
		}
		if !told[topics[r.FormValue("url")]].Swap(true) {
			queriesTold.Add(1)
		}
		notifications.Add(1)
		last.Store(time.Now().UnixNano())
	})
	topic := func(i int) string { return w.base + "/track?" + queries[i].Encode() }
	for i := range queries {
		topics[topic(i)] = i
	}

	origins, readers := w.newHosts(500), w.newHosts(50)
	p := w.start(onOwnCore(b, "--list-all"))
	subscribing := timed(func() {
		must(b, each(queryCount/perCall, 64, func(call int) error {
			at := readers[call%len(readers)].addr
			form := url.Values{"domain": {at.Addr().String()}, "port": {fmt.Sprint(at.Port())}, "path": {"/matches"}, "protocol": {"http-post"}}
			for i := range perCall {
				form.Set(fmt.Sprint("url", i+1), topic(call*perCall+i))
			}
			return w.post("/pleaseNotify", form)
		}))
	})
	start := time.Now()
	_, cpu := p.measure(func() {
		must(b, each(len(bodies), 64, func(n int) error {
			return w.post("/ping", url.Values{"url": {origins[n%len(origins)].url(fmt.Sprint("/entries/", n))}})
		}))
		// On a busy machine the notifications can pause before every query has had one.
		for deadline := time.Now().Add(time.Minute); queriesTold.Load() < int64(len(matched)) && time.Now().Before(deadline); {
			aWhile()
		}
		for seen := int64(-1); seen != notifications.Load(); aWhile() {
			seen = notifications.Load()
		}
	})
	took := time.Unix(0, last.Load()).Sub(start)
	for i := range told {
		if told[i].Load() != matched[i] {
			b.Fatalf("%s: told is %t, and matched %t", queries[i], told[i].Load(), matched[i])
		}
	}
	figure("100,000 queries are subscribed to in", "%.1f s", subscribing.Seconds())
	figure("entries a second, from ping to subscriber", "%.0f, with %.1f matches each", float64(entries)/took.Seconds(), float64(matches)/float64(entries))
	figure("notifications", "%d to %d queries, or %.0f a second", notifications.Load(), len(matched), float64(notifications.Load())/took.Seconds())
	figure("the cloud's CPU time for each entry", "%d µs", (cpu / time.Duration(entries)).Microseconds())
	figure("peak resident memory", "%.0f MB", p.peakMB())
}
