package compare

import (
	"encoding/xml"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"rsscloud/internal/stage"
	"rsscloud/transports/client"
)

func smallConfig(t *testing.T) Config {
	cloud, err := stage.StartCloud(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { cloud.Close() })
	const pace = Duration(100 * time.Millisecond)
	return Config{
		Workload: Workload{Readers: 10, Posts: 2, Every: pace, PollEvery: pace, Entries: 5, EntrySize: 2000, Outage: 7},
		Cloud:    cloud.Service(client.REST),
		Hub:      cloud.Service(client.WebSub).URL,
		Host:     "127.0.0.1",
		Patience: 20 * time.Second,
		Progress: func(string) {},
	}
}

func TestFiguresShowWhatEachMethodMustDo(t *testing.T) {
	t.Parallel()
	cfg := smallConfig(t)
	report, err := Run(t.Context(), cfg)
	if err != nil || report.Failed() > 0 {
		t.Fatal(err, report.Table())
	}
	plain := int64(report.FeedBytes)
	gzipped := int64(report.FeedGzipBytes)
	entry := int64(cfg.EntrySize)
	for i, want := range []struct {
		body        int64 // the fewest bytes that a reader is sent
		fetchOrigin bool  // whether every reader fetches from the origin
		lost        float64
	}{
		{gzipped, true, 2},  // rssCloud, fetching the origin
		{gzipped, false, 2}, // rssCloud, fetching the copy
		{plain, false, 2},   // WebSub
		{entry, false, 0},   // PuSH 0.3
		{gzipped, true, 2},  // polling
	} {
		got := report.Results[i]
		// Two posts may travel together, and HTTP headers take some room.
		if each := got.Bytes / int64(cfg.Readers); each < want.body*9/10 || each > 2*(want.body+3000) {
			t.Errorf("%s: %d bytes for each reader, with bodies of %d", got.Method, each, want.body)
		}
		fetchedOrigin := got.OriginRequests >= cfg.Readers
		if fetchedOrigin != want.fetchOrigin || got.Missed != 0 || got.P50 <= 0 || got.P99 < got.P50 {
			t.Errorf("%s: %+v", got.Method, got.Figures)
		}
		if got.Outage.Lost != want.lost || got.Outage.CatchUp == nil {
			t.Errorf("%s: outage %+v, want %v lost", got.Method, got.Outage, want.lost)
		}
	}
	if err := xml.Unmarshal(report.Chart(), new(struct{})); err != nil {
		t.Error("chart:", err)
	}
}

func TestHubThatNeverDeliversGetsNoFigures(t *testing.T) {
	t.Parallel()
	cfg := smallConfig(t)
	hub, _ := url.Parse(cfg.Hub)
	proxy := httputil.NewSingleHostReverseProxy(hub)
	dropsPings := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := httputil.DumpRequest(r, true); !strings.Contains(string(body), "hub.mode=publish") {
			proxy.ServeHTTP(w, r)
		}
	}))
	defer dropsPings.Close()
	cfg.Patience = 300 * time.Millisecond
	m := method{service: client.Service{URL: dropsPings.URL, Protocol: client.WebSub}}
	if _, err := newTrial(cfg, m).run(t.Context(), cfg.Progress); err == nil || !strings.Contains(err.Error(), "first post") {
		t.Errorf("got %v", err)
	}
}

func TestPeakAndPercentile(t *testing.T) {
	var times []time.Time
	var delays []time.Duration
	for _, ms := range []int{0, 90, 150, 160, 189, 190, 400} {
		times = append(times, time.Time{}.Add(time.Duration(ms)*time.Millisecond))
		delays = append(delays, time.Duration(ms))
	}
	most := peak(times, 100*time.Millisecond)
	p50 := percentile(delays, 50)
	p99 := percentile(delays, 99)
	if most != 4 || p50 != 160 || p99 != 400 {
		t.Errorf("got peak %d, p50 %d, p99 %d", most, p50, p99)
	}
}
