//go:build trials && linux

package trials

import (
	"bytes"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// wantOneEntryEach handles the notifications of subscribeInJSON. Each must bring one entry, which is the newest.
func (w *world) wantOneEntryEach(newestID func(version int64) string) {
	w.mux.Handle("POST /json/{id}", w.readers.handler(func(r *reader, _ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		version := r.feed.version.Load()
		id := newestID(version)
		if bytes.Count(body, []byte(`"published":`)) != 1 || !bytes.Contains(body, fmt.Appendf(nil, `"id":%q`, id)) {
			w.tb.Errorf("want only the entry %s in %.300s", id, body)
		}
		r.take(version)
	}))
}

// startGrowingFeeds starts a cloud that has read some feeds, each of which has a subscriber in JSON. A feed holds so
// many entries of at least a given size, and gains one with each of its versions.
func (w *world) startGrowingFeeds(b *testing.B, feedCount, entries, entrySize, versions int) (*process, []*feed) {
	w.serveWindows(postsOf(entries+versions, entrySize), entries, 1)
	w.wantOneEntryEach(func(version int64) string {
		return fmt.Sprint("https://blog.example/?p=", int(version)+entries-1)
	})
	feeds := w.newFeedsAt("/window/", feedCount, min(feedCount, 500))
	p := w.start(onOwnCore(b))
	w.subscribeInJSON(feeds)
	return p, feeds
}

func BenchmarkEntriesOneNewInALargeFeed(b *testing.B) {
	b.Run("short", func(b *testing.B) { oneNewInALargeFeed(b, 300) })
	b.Run("long", func(b *testing.B) { oneNewInALargeFeed(b, 1400) })
}

func oneNewInALargeFeed(b *testing.B, entrySize int) {
	const entries, rounds = 20_000, 15
	w := begin(b)
	p, feeds := w.startGrowingFeeds(b, 1, entries, entrySize, rounds+1)
	w.announceAll(feeds, 1)
	var heard times
	_, cpu := p.measure(func() {
		for range rounds {
			_, took, err := w.announce(feeds[0])
			must(b, err)
			heard = append(heard, took)
		}
	})
	body, err := answerOf(w.client.Get(feeds[0].url))
	must(b, err)
	figure("the feed", "%d entries, %.1f MB", entries, float64(len(body))/1e6)
	atMost("from ping to JSON, the median", ms(median(heard)), 150, " ms")
	figure("from ping to JSON", "%s", heard)
	figure("the cloud's CPU time for each change", "%.0f ms", ms(cpu/rounds))
	figure("peak resident memory", "%.0f MB", p.peakMB())
}

func BenchmarkEntriesOnDisk(b *testing.B) {
	b.Run("small feeds", func(b *testing.B) { rememberedOnDisk(b, 2000, 20) })
	b.Run("large feeds", func(b *testing.B) { rememberedOnDisk(b, 8, 5000) })
}

func rememberedOnDisk(b *testing.B, feedCount, entries int) {
	const changes = 3
	w := begin(b)
	p, feeds := w.startGrowingFeeds(b, feedCount, entries, 1400, changes)
	for range changes {
		w.announceAll(feeds, 64)
	}
	p.kill()
	remembered := feedCount * (entries + changes)
	size := w.entryMemorySize()
	if size < int64(remembered) {
		b.Fatalf("%d bytes can't remember %d entries", size, remembered)
	}
	figure("entries remembered", "%d, of %d feeds", remembered, feedCount)
	figure("disk for each, with the index and unused room", "%.0f bytes", float64(size)/float64(remembered))
}

// entryMemorySize is the bytes on disk of the table entry_memory and its index. On SQLite it empties the table, to count
// the pages that this frees.
func (w *world) entryMemorySize() int64 {
	if w.postgres != nil {
		return w.ask(`SELECT pg_total_relation_size('entry_memory')`)
	}
	db, err := sql.Open("sqlite3", w.data)
	must(w.tb, err)
	defer db.Close()
	used := func() (size int64) {
		const query = `SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size`
		must(w.tb, db.QueryRow(query).Scan(&size))
		return size
	}
	before := used()
	_, err = db.Exec(`DELETE FROM entry_memory`)
	must(w.tb, err)
	return before - used()
}

func BenchmarkEntriesWhoseCountersMove(b *testing.B) {
	b.Run("short", func(b *testing.B) { countersMove(b, 1) })
	b.Run("long", func(b *testing.B) { countersMove(b, 25) })
}

// countersMove has more polls come due than one core can make, and counts those that are made.
func countersMove(b *testing.B, sentences int) {
	const feedCount, length = 15_000, 10 * time.Second
	w := begin(b)
	var fetches atomic.Int64
	videos := videosOf(videosShown+1, sentences)
	w.mux.Handle("/videos/{id}", w.feeds.handler(func(f *feed, w http.ResponseWriter, _ *http.Request) {
		body := channelOf(videos[f.version.Load():][:videosShown], fetches.Add(1))
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		w.Write(body)
	}))
	w.wantOneEntryEach(func(version int64) string { return fmt.Sprint("video:", version+videosShown-1) })
	feeds := w.newFeedsAt("/videos/", feedCount, 1000)
	s := onOwnCore(b)
	p := w.start(s)
	w.subscribeInJSON(feeds)
	p.kill()

	// Polling starts only now, so that it does not slow the subscribing. Its first round is not measured.
	s.flags = []string{"--poll", "1s"}
	fetches.Store(feedCount)
	p = w.start(s)
	eventually(b, "a round of polls has been made", func() bool { return fetches.Load() >= 2*feedCount || b.Failed() })
	before := fetches.Load()
	took, cpu := p.measure(func() { time.Sleep(length) })
	polls := fetches.Load() - before

	// Failed polls would have been silent too.
	history, err := w.history(feeds[0].url)
	must(b, err)
	if strings.Contains(history, `"cause"`) {
		b.Errorf("a poll failed: %.1000s", history)
	}
	w.announceAll(feeds[:1], 1)
	figure("each feed", "%d entries, %d bytes", videosShown, len(channelOf(videos[:videosShown], before)))
	figure("polls a second in which only counters moved", "%.0f (target 3000 or more)", float64(polls)/took.Seconds())
	figure("the cloud's CPU time for each poll", "%d µs; its core is %.0f%% busy", (cpu / time.Duration(polls)).Microseconds(), 100*cpu.Seconds()/took.Seconds())
	figure("peak resident memory", "%.0f MB", p.peakMB())
}

const videosShown = 15

// videosOf returns Atom entries like YouTube's, oldest first. Each stops where its count of views goes.
func videosOf(n, sentences int) (videos []string) {
	for i := range n {
		description := strings.Repeat(fmt.Sprintf("Part %d of our film about the harbour. ", i), sentences)
		videos = append(videos, fmt.Sprintf(`<entry><id>video:%[1]d</id><title>Clip %[1]d</title>`+
			`<link rel="alternate" href="https://videos.example/watch?v=%[1]d"/>`+
			`<published>2026-03-%02[2]dT10:00:00+00:00</published><updated>2026-03-%02[2]dT11:00:00+00:00</updated>`+
			`<media:group><media:description>%[3]s</media:description><media:community>`+
			`<media:starRating count="11" average="5.00"/><media:statistics views="`, i, i+1, description))
	}
	return videos
}

// channelOf returns a feed of videos, newest first, that all have so many views.
func channelOf(videos []string, views int64) []byte {
	body := make([]byte, 0, len(videos)*(len(videos[0])+100))
	body = append(body, `<feed xmlns="http://www.w3.org/2005/Atom" xmlns:media="http://search.yahoo.com/mrss/"><title>A channel</title>`...)
	for i := len(videos) - 1; i >= 0; i-- {
		body = append(body, videos[i]...)
		body = strconv.AppendInt(body, views, 10)
		body = append(body, "\"/></media:community></media:group></entry>\n"...)
	}
	return append(body, "</feed>"...)
}
