//go:build trials && linux

package trials

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"strings"
	"testing"
)

// proseFeed returns a feed of just under so many bytes, whose words are random, so that it packs no better than text.
func proseFeed(size int) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	words := make([]string, 5000)
	for i := range words {
		words[i] = fmt.Sprintf("%x ", random.Uint64()>>random.IntN(56))
	}
	feed := []byte(`<rss version="2.0"><channel><item><guid>00000000</guid></item>`)
	for i := 0; len(feed) < size-200; i++ {
		feed = fmt.Appendf(feed, "<item><guid>%d</guid><description>", i)
		for end := min(len(feed)+2000, size-100); len(feed) < end; {
			feed = append(feed, words[random.IntN(len(words))]...)
		}
		feed = append(feed, "</description></item>\n"...)
	}
	return append(feed, "</channel></rss>"...)
}

func BenchmarkHosting(b *testing.B) {
	w := begin(b)
	feeds, readers := w.smallFeeds()
	w.seed(readers)
	p := w.start(setup{})
	token, err := exec.Command(p.cmd.Path, "token", "add", "trials", "--scope", "host", "--names", "*", "--data", w.data).Output()
	must(b, err)
	client := &http.Client{Transport: &http.Transport{DisableCompression: true}}
	defer client.CloseIdleConnections()
	call := func(method string, body []byte, encoding string) {
		req, err := http.NewRequest(method, w.base+"/hosted/a.xml", bytes.NewReader(body))
		must(b, err)
		req.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
		req.Header.Set("Accept-Encoding", encoding)
		res, err := client.Do(req)
		must(b, err)
		defer res.Body.Close()
		if _, err := io.Copy(io.Discard, res.Body); err != nil || res.StatusCode/100 != 2 {
			b.Fatalf("%s: %s, %v", method, res.Status, err)
		}
	}
	version := 0
	put := func(feed []byte) {
		version++
		_, guid, _ := bytes.Cut(feed, []byte("<guid>"))
		copy(guid, fmt.Sprintf("%08d", version))
		call(http.MethodPut, feed, "")
	}
	large := proseFeed(16 << 20)
	for _, size := range []struct {
		name   string
		feed   []byte
		rounds int
	}{{"1 kB", proseFeed(1000), 300}, {"16 MiB", large, 5}} {
		var puts, firsts, gets, firstPacked, packed times
		for range size.rounds {
			puts = append(puts, timed(func() { put(size.feed) }))
			firsts = append(firsts, timed(func() { call(http.MethodGet, nil, "") }))
			gets = append(gets, timed(func() { call(http.MethodGet, nil, "") }))
			firstPacked = append(firstPacked, timed(func() { call(http.MethodGet, nil, "gzip") }))
			packed = append(packed, timed(func() { call(http.MethodGet, nil, "gzip") }))
		}
		figure(size.name+": PUT", "%s", puts)
		figure("  first GET", "%s", firsts)
		figure("  later GET", "%s", gets)
		figure("  first GET with gzip", "%s", firstPacked)
		figure("  later GET with gzip", "%s", packed)
	}

	alone, _ := w.probe(feeds, aWhile)
	beside, _ := w.probe(feeds, func() {
		for range 8 {
			put(large)
		}
	})
	figure("other feeds' pings, alone", "%s", alone)
	figure("  during PUTs of 16 MiB", "%s", beside)
	figure("peak memory", "%.0f MB", p.peakMB())
}
