//go:build trials && linux

package trials

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// A feed gains one entry with each version.
type feed struct {
	id, url string
	host    *host
	archive []byte               // entries that never change, to give it a size
	delay   func() time.Duration // between reading the version and serving it

	version atomic.Int64
	// An entry stays in the feed until a subscriber has been sent its version, which proves that the cloud has it.
	relayed atomic.Int64
	slides  bool // even if none has

	mu       sync.Mutex
	audience int // the readers that a change is waited for
	heard    int // those that have the present version
	all      chan time.Time
}

func (w *world) newFeed(h *host) *feed {
	f := &feed{host: h, slides: true, all: make(chan time.Time, 1)}
	f.id = w.feeds.add(f)
	f.url = h.url("/feeds/" + f.id + "/rss.xml")
	return f
}

// newFeeds spreads feeds over origins, and their readers over hosts. The readers are yet to subscribe.
func (w *world) newFeeds(n int, origins []*host, readersEach int, hosts []*host) (feeds []*feed, readers []*reader) {
	for i := range n {
		f := w.newFeed(origins[i%len(origins)])
		feeds = append(feeds, f)
		for range readersEach {
			readers = append(readers, w.newReader(f, hosts[len(readers)%len(hosts)], protocols[len(readers)%len(protocols)]))
		}
	}
	return feeds, readers
}

// archiveOf returns about so many bytes of entries.
func archiveOf(size int) []byte {
	var entries bytes.Buffer
	for i := 0; entries.Len() < size; i++ {
		fmt.Fprintf(&entries, "<item><guid>old-%d</guid><description>%s</description></item>\n", i, bytes.Repeat([]byte("Old news. "), 100))
	}
	return entries.Bytes()
}

// change publishes a version. The channel gets the time at which the last of the audience hears of it.
func (f *feed) change() <-chan time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.version.Add(1)
	f.heard = 0
	f.all = make(chan time.Time, 1)
	return f.all
}

// hear counts a reader that has just got a version.
func (f *feed) hear(version int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if version != f.version.Load() {
		return
	}
	f.heard++
	if f.heard == f.audience {
		f.all <- time.Now()
	}
}

func (f *feed) serve(w http.ResponseWriter, r *http.Request) {
	version := f.version.Load()
	oldest := version - 1
	if !f.slides {
		oldest = min(oldest, f.relayed.Load())
	}
	head := fmt.Appendf(nil, `<?xml version="1.0"?><rss version="2.0"><channel><title>version %d</title>`, version)
	for v := version; v >= max(oldest, 0); v-- {
		head = fmt.Appendf(head, "<item><guid>entry-%d</guid><description>News.</description></item>\n", v)
	}
	if f.delay != nil && !pause(r.Context(), f.delay()) {
		return
	}
	const tail = "</channel></rss>"
	w.Header().Set("Content-Type", "application/rss+xml")
	w.Header().Set("Content-Length", strconv.Itoa(len(head)+len(f.archive)+len(tail)))
	w.Write(head)
	w.Write(f.archive)
	w.Write([]byte(tail))
}
