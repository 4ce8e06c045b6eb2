package server_test

import (
	"net/http"
	"testing"
	"time"

	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

func TestMetricsSayWhatHappenedInAFixedSetOfSeries(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t, func(cfg *server.Config) { cfg.MetricsListen = "127.0.0.1:0" })
	series := len(ct.Scrape(t, c))
	feed := ct.NewFeed(t)
	fine := ct.NewReader(t, ct.SOAP)
	failing := ct.NewReader(t, ct.WebSub)
	c.Subscribe(fine, feed.URL)
	c.Subscribe(failing, feed.URL)
	failing.OnNotify(ct.Answer(http.StatusBadGateway, ""))
	c.Publish(feed, "news")
	stream, err := http.Get(c.URL + "/events")
	ct.Must(t, err)
	defer stream.Body.Close()

	got := ct.Scrape(t, c)
	for name, want := range map[string]float64{
		`rsscloud_pings_total{outcome="changed"}`: 1, "rsscloud_changes_total": 1, "rsscloud_registrations_total": 2,
		`rsscloud_notifications_total{protocol="soap"}`: 1, `rsscloud_notification_failures_total{cause="status"}`: 1,
		`rsscloud_notification_latency_seconds_bucket{le="2.5"}`: 1, `rsscloud_notification_latency_seconds_bucket{le="+Inf"}`: 1,
		"rsscloud_notification_latency_seconds_count": 1, "rsscloud_owed_notifications": 1,
		"rsscloud_feeds": 1, "rsscloud_subscriptions": 2, "rsscloud_open_streams": 1,
	} {
		ct.Equal(t, name, got[name], want)
	}
	for _, name := range []string{"rsscloud_database_bytes", "go_goroutines", "rsscloud_runtime_memory_bytes"} {
		ct.Equal(t, name+" is above zero", got[name] > 0, true)
	}
	ct.Equal(t, "series", len(got), series)
	c.Get("/metrics").WantStatus(http.StatusNotFound)
}

func TestHealthFollowsTheStoreWithoutACommitForEachCall(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	db := c.SQL()

	began := time.Now()
	ct.Together(8, func(int) {
		for range 25 {
			c.Get("/healthz").WantOK()
		}
	})
	var probes int
	ct.Must(t, db.QueryRow(`SELECT probes FROM health`).Scan(&probes))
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
		ct.Must(t, err)
		ct.Eventually(t, http.StatusText(step.status), func() bool { return c.Get("/healthz").Status == step.status })
	}
}
