package web_test

import (
	"net/http"
	"testing"
	"time"

	ct "rsscloud/internal/cloudtest"
)

func TestStatisticsOutliveARestartAndNotTheirRetention(t *testing.T) {
	t.Parallel()
	type counts struct{ Pings, Changes, Delivered, Failed int }
	c := ct.Start(t).Freeze()
	feed := ct.NewFeed(t)
	r := ct.NewReader(t, ct.REST)
	stats := func(span string) (total counts, periods []counts) {
		s := decode[struct {
			Total   counts
			Periods []counts
		}](t, c.Get("/api/stats", "span", span))
		return s.Total, s.Periods
	}
	c.Subscribe(r, feed.URL)
	c.Publish(feed, "one")
	c.Stop()
	c.Skip(10 * time.Minute)
	c.Resume()
	r.OnNotify(ct.Answer(http.StatusGone, ""))
	c.Publish(feed, "two")
	c.Announce(feed.URL)
	_, minutes := stats("hour")
	ct.Equal(t, "ten minutes ago", minutes[49], counts{Pings: 1, Changes: 1, Delivered: 1})
	ct.Equal(t, "this minute", minutes[59], counts{Pings: 2, Changes: 1, Failed: 1})
	ct.Contains(t, c.Get("/stats").Body, "pings: 2</title>", "failed: 1</title>", "half within: ")

	c.Advance(4 * time.Hour)
	all := counts{Pings: 3, Changes: 2, Delivered: 1, Failed: 1}
	for span, want := range map[string]counts{"hour": {}, "day": all, "week": all, "month": all} {
		total, _ := stats(span)
		ct.Equal(t, span, total, want)
	}
	c.Advance(32 * 24 * time.Hour)
	c.Announce(feed.URL)
	c.Stop()
	c.Skip(-32 * 24 * time.Hour)
	c.Resume()
	total, _ := stats("month")
	ct.Equal(t, "what was stored a month before the last sample", total, counts{})
	c.Get("/api/stats", "span", "year").WantStatus(http.StatusBadRequest)
}
