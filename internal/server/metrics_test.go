package server_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

// scrape reads the metrics with Prometheus' own parser.
func scrape(t *testing.T, c *ct.Cloud) map[string]float64 {
	t.Helper()
	reply := ct.NewClient(t, "http://"+c.Server.MetricsAddr.String()).Get("/metrics").WantOK()
	equal(t, "the format", expfmt.ResponseFormat(reply.Header).FormatType(), expfmt.TypeTextPlain)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(reply.Body))
	must(t, err)
	values := map[string]float64{}
	for _, family := range families {
		samples, err := expfmt.ExtractSamples(new(expfmt.DecodeOptions), family)
		must(t, err)
		for _, s := range samples {
			values[s.Metric.String()] = float64(s.Value)
		}
	}
	return values
}

func TestMetricsSayWhatHappenedInAFixedSetOfSeries(t *testing.T) {
	t.Parallel()
	c := start(t, func(cfg *server.Config) { cfg.MetricsListen = "127.0.0.1:0" })
	series := len(scrape(t, c))
	feed, fine, failing := ct.NewFeed(t), ct.NewReader(t, ct.SOAP), ct.NewReader(t, ct.WebSub)
	c.Subscribe(fine, feed.URL)
	c.Subscribe(failing, feed.URL)
	failing.OnNotify(ct.Answer(http.StatusBadGateway, ""))
	c.Publish(feed, "news")
	stream, err := http.Get(c.URL + "/events")
	must(t, err)
	defer stream.Body.Close()

	got := scrape(t, c)
	for name, want := range map[string]float64{
		`rsscloud_pings_total{outcome="changed"}`: 1, "rsscloud_changes_total": 1, "rsscloud_registrations_total": 2,
		`rsscloud_notifications_total{protocol="soap"}`: 1, `rsscloud_notification_failures_total{cause="status"}`: 1,
		`rsscloud_notification_latency_seconds_bucket{le="2.5"}`: 1, `rsscloud_notification_latency_seconds_bucket{le="+Inf"}`: 1,
		"rsscloud_notification_latency_seconds_count": 1, "rsscloud_owed_notifications": 1,
		"rsscloud_feeds": 1, "rsscloud_subscriptions": 2, "rsscloud_open_streams": 1,
	} {
		equal(t, name, got[name], want)
	}
	for _, name := range []string{"rsscloud_database_bytes", "go_goroutines", "rsscloud_runtime_memory_bytes"} {
		equal(t, name+" is above zero", got[name] > 0, true)
	}
	equal(t, "series", len(got), series)
	c.Get("/metrics").WantStatus(http.StatusNotFound)
}

func TestHealthFollowsTheStoreWithoutACommitForEachCall(t *testing.T) {
	t.Parallel()
	c := start(t)
	db := c.SQL()

	began := time.Now()
	together(8, func(int) {
		for range 25 {
			c.Get("/healthz").WantOK()
		}
	})
	var probes int
	must(t, db.QueryRow(`SELECT probes FROM health`).Scan(&probes))
	if most := 1 + int(time.Since(began).Seconds()); probes < 1 || probes > most {
		t.Errorf("200 calls made %d commits, want from 1 to %d", probes, most)
	}

	for _, step := range []struct {
		statement string
		status    int
	}{
		{`ALTER TABLE health RENAME TO broken`, http.StatusServiceUnavailable},
		{`ALTER TABLE broken RENAME TO health`, http.StatusOK},
	} {
		_, err := db.Exec(step.statement)
		must(t, err)
		ct.Eventually(t, http.StatusText(step.status), func() bool { return c.Get("/healthz").Status == step.status })
	}
}
