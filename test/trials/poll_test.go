//go:build trials && linux

package trials

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"rsscloud/cloud"
)

var pollRounds = flag.Int("poll-rounds", 3, "how often BenchmarkPolling has each feed polled")

func BenchmarkPolling(b *testing.B) {
	b.Run("kept connections", func(b *testing.B) { keepPolled(b, "keep-alive", 0) })
	b.Run("new connections", func(b *testing.B) { keepPolled(b, "close", 0) })
	b.Run("origins that take 300 ms", func(b *testing.B) { keepPolled(b, "keep-alive", 300*time.Millisecond) })
}

// polledState is the data of a poll task whose last poll has just fetched the whole feed, with the given ETag.
func polledState(etag string) []byte {
	return fmt.Appendf(nil, `{"at":%[1]q,"outcome":"unchanged","status":200,"whole":%[1]q,"etag":%q}`, time.Now().UTC().Format("2006-01-02T15:04:05.000Z"), etag)
}

func keepPolled(b *testing.B, connection string, takes time.Duration) {
	const feeds, interval, etag = 100_000, 30 * time.Second, `"5f3a9c1e-4b21"`
	w := begin(b)
	var mu sync.Mutex
	arrivals := make([][]time.Time, feeds)
	whole := 0
	w.mux.HandleFunc("GET /quiet/{id}/rss.xml", func(w http.ResponseWriter, r *http.Request) {
		i, _ := strconv.Atoi(r.PathValue("id"))
		defer time.Sleep(takes) // the answer goes when the handler returns
		mu.Lock()
		defer mu.Unlock()
		arrivals[i] = append(arrivals[i], time.Now())
		if r.Header.Get("If-None-Match") != etag {
			whole++
		}
		w.Header().Set("Connection", connection)
		w.Header().Set("ETag", etag)
		w.WriteHeader(http.StatusNotModified)
	})
	origins := w.newHosts(1000)
	river := w.newHost()
	url := func(i int) string { return origins[i%len(origins)].url(fmt.Sprint("/quiet/", i, "/rss.xml")) }
	w.seedEach(feeds, func(i int) seedFeed {
		return seedFeed{url: url(i), live: []cloud.Subscription{{Topic: url(i), Callback: river.url("/river"), Protocol: cloud.REST}}}
	})
	small, few := w.smallFeeds()
	w.seed(few)
	s := onOwnCore(b, "--poll", interval.String())

	// The store is left as a round of polls would leave it: each feed has its ETag, and the next round is spread evenly
	// over steps of a tenth of a second, in an order unlike the table's.
	db := w.open()
	lead := 7 * time.Second
	if *onPostgres {
		lead = 30 * time.Second
	}
	first := time.Now().Add(lead)
	due := func(i int) time.Time {
		return first.Add(interval / feeds * time.Duration(i*7919%feeds)).Truncate(100 * time.Millisecond)
	}
	state := polledState(etag)
	must(b, each(feeds, 1000, func(i int) error {
		return db.PutTask(b.Context(), cloud.Task{Kind: cloud.TaskPoll, Key: url(i), Due: due(i), Data: state})
	}))
	for _, f := range small {
		must(b, db.PutTask(b.Context(), cloud.Task{Kind: cloud.TaskPoll, Key: f.url, Due: first.Add(24 * time.Hour)}))
	}
	must(b, db.Close())
	p := w.start(s)
	if time.Now().After(first) {
		b.Fatal("the cloud started after its first polls were due")
	}

	time.Sleep(time.Until(first))
	cpu := p.cpu()
	length := time.Duration(*pollRounds) * (interval + interval/16)
	var pinged times
	repeatDuring(100*time.Millisecond, func() {
		_, heard, err := w.announce(small[len(pinged)%len(small)])
		pinged = append(pinged, heard)
		if err != nil {
			b.Error(err)
		}
	}, func() { time.Sleep(length) })
	cpu = p.cpu() - cpu
	peak := p.peakMB()
	p.kill()

	mu.Lock()
	defer mu.Unlock()
	var late, gaps times
	polls, behind := 0, 0
	for i, at := range arrivals {
		polls += len(at)
		if len(at) < *pollRounds {
			behind++
		}
		for j := range at {
			if j == 0 {
				late = append(late, at[0].Sub(due(i)))
			} else {
				gaps = append(gaps, at[j].Sub(at[j-1]))
			}
		}
	}
	if whole > 0 || polls == 0 {
		b.Fatalf("%d of %d polls were not conditional", whole, polls)
	}
	figure("polls of 100,000 feeds at 1,000 hosts", "%.0f a second, for %.0f s", float64(polls)/length.Seconds(), length.Seconds())
	figure("processor time", "%.0f%% of a core, %.0f µs a poll", 100*cpu.Seconds()/length.Seconds(), cpu.Seconds()*1e6/float64(polls))
	figure("the first round's lateness", "%s", late)
	if len(gaps) > 0 {
		figure("from poll to poll (30 to 32 s are planned)", "%.2f to %.2f s, median %.2f s", slices.Min(gaps).Seconds(), slices.Max(gaps).Seconds(), median(gaps).Seconds())
	}
	atMost("feeds that missed a round", float64(behind), 0, "")
	figure("a pinged feed's notification meanwhile", "%s", pinged)
	figure("peak resident memory", "%.0f MB", peak)
}
