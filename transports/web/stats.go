package web

import (
	"cmp"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/stats"
)

const topFeeds = 20

// spans are the stretches of time that the statistics can cover.
var spans = map[string]struct {
	step         time.Duration
	steps        int
	each, layout string
}{
	"hour":  {time.Minute, 60, "minute", "15:04"},
	"day":   {time.Hour, 24, "hour", "Mon 15:04"},
	"week":  {6 * time.Hour, 28, "six hours", "Mon 15:04"},
	"month": {24 * time.Hour, 30, "day", "2 Jan"},
}

type statistics struct {
	Span     string         `json:"span"`
	Total    period         `json:"total"`
	Periods  []period       `json:"periods" doc:"Oldest first. The last is still running."`
	Failures []failureCount `json:"failures"`
	Survey   *survey        `json:"survey,omitzero" doc:"Missing while a large cloud takes its first."`
}

type period struct {
	Start     time.Time `json:"start"`
	Pings     int64     `json:"pings"`
	Changes   int64     `json:"changes"`
	Delivered int64     `json:"delivered"`
	Failed    int64     `json:"failed" doc:"Attempts at notifications."`
	Median    float64   `json:"p50Ms,omitzero" doc:"Half of the notifications were answered within this long of their change. It is a bucket's bound, an hour at most."`
	Slow      float64   `json:"p99Ms,omitzero" doc:"Likewise, for 99 in 100."`
}

type survey struct {
	Time          time.Time       `json:"time"`
	Feeds         int             `json:"feeds"`
	Subscriptions int             `json:"subscriptions"`
	Hosts         int             `json:"hosts" doc:"How many hosts the callbacks are on."`
	Protocols     []protocolCount `json:"protocols"`
	Top           []rankedFeed    `json:"top" doc:"The listed feeds with the most subscribers."`
}

type rankedFeed struct {
	URL         string    `json:"url"`
	Title       string    `json:"title,omitzero"`
	Subscribers int       `json:"subscribers"`
	Changed     time.Time `json:"changed,omitzero"`
}

func (h *Handler) statsPage() page {
	return page{
		path: "/stats", api: "/api/stats", template: "stats.html",
		get: does(h.statistics, "Counts over time, and the top listed feeds", param{"span", "hour (the default), day, week or month.", optional}),
	}
}

func (h *Handler) statistics(r request) (statistics, error) {
	s := statistics{Span: cmp.Or(r.form.Get("span"), "hour")}
	span, ok := spans[s.Span]
	if !ok {
		return s, cloud.Errorf(cloud.Invalid, "span must be hour, day, week or month")
	}
	series, err := h.core.Series.Periods(r.context(), span.step, span.steps)
	if err != nil {
		return s, err
	}
	total := stats.Period{Start: series[0].Start, Failures: map[cloud.Cause]int64{}}
	for _, p := range series {
		s.Periods = append(s.Periods, newPeriod(p))
		total.Pings, total.Changes, total.Delivered = total.Pings+p.Pings, total.Changes+p.Changes, total.Delivered+p.Delivered
		for cause, n := range p.Failures {
			total.Failures[cause] += n
		}
		for i, n := range p.Latency.Counts {
			total.Latency.Counts[i] += n
		}
	}
	s.Total, s.Failures = newPeriod(total), rankFailures(total.Failures)
	c, err := h.core.PublicStats.Stats(r.context(), topFeeds, false)
	if !c.At.IsZero() {
		s.Survey = &survey{Time: c.At.UTC(), Feeds: c.Feeds, Hosts: c.Hosts, Top: []rankedFeed{}}
		s.Survey.Protocols, s.Survey.Subscriptions = countProtocols(c.Live)
		for _, f := range c.Ranked {
			s.Survey.Top = append(s.Survey.Top, rankedFeed{f.URL, f.Title, f.Subscribers, f.Changed.UTC()})
		}
	}
	return s, err
}

func newPeriod(from stats.Period) period {
	p := period{
		Start: from.Start.UTC(), Pings: from.Pings, Changes: from.Changes, Delivered: from.Delivered,
		Median: inMillis(from.Latency.Quantile(0.5)), Slow: inMillis(from.Latency.Quantile(0.99)),
	}
	for _, n := range from.Failures {
		p.Failed += n
	}
	return p
}

// Spans are the choices of span, in order.
func (statistics) Spans() []string { return []string{"hour", "day", "week", "month"} }
