//go:build trials && linux

package trials

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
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
	posts := postsOf(window+(rounds+1)*entriesEach, 1400)
	w.serveWindows(posts, window, entriesEach)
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

	feeds := w.newFeedsAt("/window/", feedCount, 500)
	p := w.start(onOwnCore(b))
	w.subscribeInJSON(feeds)
	w.announceAll(feeds, 64)

	delivered.Store(0)
	took, cpu := p.measure(func() {
		for range rounds {
			w.announceAll(feeds, 64)
		}
	})
	const changes = feedCount * rounds
	if got := delivered.Load(); got != int64(changes*entriesEach) {
		b.Errorf("%d entries were delivered, want %d", got, changes*entriesEach)
	}
	figure("new entries a second, as signed JSON", "%.0f (target 2000 or more), with %d in each change", float64(delivered.Load())/took.Seconds(), entriesEach)
	figure("each feed", "%d entries of %d bytes", window, len(posts[0]))
	figure("the cloud's CPU time for each change", "%d µs; its core is %.0f%% busy", (cpu / time.Duration(changes)).Microseconds(), 100*cpu.Seconds()/took.Seconds())
	figure("peak resident memory", "%.0f MB", p.peakMB())
}

// serveWindows serves feeds under /window/ that hold so many of the posts, and move on by step with each version.
func (w *world) serveWindows(posts [][]byte, window, step int) {
	const head = `<rss version="2.0"><channel><title>A blog</title><link>https://blog.example/</link><language>en</language>`
	const tail = `</channel></rss>`
	newestFirst := slices.Clone(posts)
	slices.Reverse(newestFirst)
	all := bytes.Join(newestFirst, nil)
	starts := []int{0} // of each post in all, and then the end
	for i, post := range newestFirst {
		starts = append(starts, starts[i]+len(post))
	}
	w.mux.Handle("/window/{id}", w.feeds.handler(func(f *feed, w http.ResponseWriter, _ *http.Request) {
		end := len(posts) - int(f.version.Load())*step
		items := all[starts[end-window]:starts[end]]
		w.Header().Set("Content-Length", strconv.Itoa(len(head)+len(items)+len(tail)))
		io.WriteString(w, head)
		w.Write(items)
		io.WriteString(w, tail)
	}))
}

// newFeedsAt spreads feeds over new origins. Each feed's path is the prefix and its id.
func (w *world) newFeedsAt(prefix string, n, origins int) []*feed {
	feeds, _ := w.newFeeds(n, w.newHosts(origins), 0, nil)
	for _, f := range feeds {
		f.url = f.host.url(prefix + f.id)
	}
	return feeds
}

// subscribeInJSON gives each feed a subscriber with format=json and a secret. The caller handles POST /json/{id}.
func (w *world) subscribeInJSON(feeds []*feed) {
	w.mux.Handle("GET /json/{id}", w.readers.handler((*reader).serve))
	hosts := w.newHosts(50)
	must(w.tb, each(len(feeds), 32, func(i int) error {
		r := w.newReader(feeds[i], hosts[i%len(hosts)], cloud.SuperfeedrJSON)
		return w.post("/websub", url.Values{
			"hub.mode": {"subscribe"}, "hub.topic": {r.feed.url}, "hub.callback": {r.host.url("/json/" + r.id)},
			"hub.secret": {r.secret()}, "hub.verify": {"sync"}, "format": {"json"},
		})
	}))
}

// postsOf returns RSS items of at least a given size, in made-up words, so that they compress no better than prose does.
func postsOf(n, size int) (posts [][]byte) {
	random := rand.New(rand.NewPCG(1, 2))
	words := make([]string, 2000)
	for i := range words {
		words[i] = strconv.FormatUint(random.Uint64N(1<<(10+random.IntN(25))), 36)
	}
	for i := range n {
		post := fmt.Appendf(nil, `<item><title>Tides &amp; ferries, part %[1]d</title><link>https://blog.example/2027/%[1]d</link>`+
			`<guid isPermaLink="false">https://blog.example/?p=%[1]d</guid><pubDate>Sat, 02 Jan 2027 09:00:00 GMT</pubDate>`+
			`<author>ann@blog.example (Ann)</author><category>Sea</category><description>`, i)
		for len(post) < size {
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
