//go:build trials && linux

package trials

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"rsscloud/cloud"
)

func BenchmarkNormalisedJSON(b *testing.B) {
	for _, each := range []int{1, 5} {
		b.Run(fmt.Sprint(each, "-each"), func(b *testing.B) { normalisedJSON(b, each) })
	}
}

// normalisedJSON keeps 64 changes under way, each from its ping until its signed JSON has come.
func normalisedJSON(b *testing.B, entriesEach int) {
	const feedCount, rounds, window = 2000, 8, 20
	w := begin(b)
	posts := postsOf(window + (rounds+1)*entriesEach)
	w.mux.Handle("/window/{id}", w.feeds.handler(func(f *feed, w http.ResponseWriter, _ *http.Request) {
		oldest := int(f.version.Load()) * entriesEach
		parts := [][]byte{[]byte(`<rss version="2.0"><channel><title>A blog</title><link>https://blog.example/</link><language>en</language>`)}
		for i := range window {
			parts = append(parts, posts[oldest+window-1-i])
		}
		body := bytes.Join(append(parts, []byte("</channel></rss>")), nil)
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		w.Write(body)
	}))
	var delivered atomic.Int64
	w.mux.Handle("POST /json/{id}", w.readers.handler(func(r *reader, _ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		version := r.feed.version.Load()
		for i := range entriesEach {
			if !bytes.Contains(body, fmt.Appendf(nil, `"id":"https://blog.example/?p=%d"`, int(version)*entriesEach+window-1-i)) {
				b.Errorf("an entry of version %d is missing from %.500s", version, body)
			}
		}
		delivered.Add(int64(bytes.Count(body, []byte(`"published":`))))
		r.take(version)
	}))
	w.mux.Handle("GET /json/{id}", w.readers.handler((*reader).serve))

	feeds, _ := w.newFeeds(feedCount, w.newHosts(500), 0, nil)
	p := w.start(onOwnCore(b))
	hosts := w.newHosts(50)
	must(b, each(feedCount, 32, func(i int) error {
		feeds[i].url = feeds[i].host.url("/window/" + feeds[i].id)
		r := w.newReader(feeds[i], hosts[i%len(hosts)], cloud.SuperfeedrJSON)
		return w.post("/websub", url.Values{
			"hub.mode": {"subscribe"}, "hub.topic": {r.feed.url}, "hub.callback": {r.host.url("/json/" + r.id)},
			"hub.secret": {r.secret()}, "hub.verify": {"sync"}, "format": {"json"},
		})
	}))
	w.announceAll(feeds, 64)

	delivered.Store(0)
	cpu := p.cpu()
	took := timed(func() {
		for range rounds {
			w.announceAll(feeds, 64)
		}
	})
	cpu = p.cpu() - cpu
	const changes = feedCount * rounds
	if got := delivered.Load(); got != int64(changes*entriesEach) {
		b.Errorf("%d entries were delivered, want %d", got, changes*entriesEach)
	}
	figure("new entries a second, as signed JSON", "%.0f (target 2000 or more), with %d in each change", float64(delivered.Load())/took.Seconds(), entriesEach)
	figure("each feed", "%d entries of %d bytes", window, len(posts[0]))
	figure("the cloud's CPU time for each change", "%d µs; its core is %.0f%% busy", (cpu / time.Duration(changes)).Microseconds(), 100*cpu.Seconds()/took.Seconds())
	figure("peak resident memory", "%.0f MB", p.peakMB())
}

// postsOf returns RSS items of about 1.5 kB, in made-up words, so that they compress no better than prose does.
func postsOf(n int) (posts [][]byte) {
	random := rand.New(rand.NewPCG(1, 2))
	words := make([]string, 2000)
	for i := range words {
		words[i] = strconv.FormatUint(random.Uint64N(1<<(10+random.IntN(25))), 36)
	}
	for i := range n {
		post := fmt.Appendf(nil, `<item><title>Tides &amp; ferries, part %[1]d</title><link>https://blog.example/2027/%[1]d</link>`+
			`<guid isPermaLink="false">https://blog.example/?p=%[1]d</guid><pubDate>Sat, 02 Jan 2027 09:00:00 GMT</pubDate>`+
			`<author>ann@blog.example (Ann)</author><category>Sea</category><description>`, i)
		for len(post) < 1400 {
			post = append(post, "&lt;p&gt;"...)
			for range 20 {
				post = append(append(post, words[random.IntN(1+random.IntN(len(words)))]...), ' ')
			}
			post = append(post, "&lt;/p&gt;\n"...)
		}
		posts = append(posts, append(post, "</description></item>\n"...))
	}
	return posts
}
