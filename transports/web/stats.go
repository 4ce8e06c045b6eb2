package web

import (
	"cmp"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/console"
	"rsscloud/cloud/stats"
)

const topFeeds = 20

// A span is a length of time that the statistics can cover, divided into equal periods.
type span struct {
	periodLength time.Duration
	periods      int
	periodName   string // follows "each" in a chart's note
	timeLayout   string // formats the start of a period
}

var spans = map[string]span{
	"hour":  {periodLength: time.Minute, periods: 60, periodName: "minute", timeLayout: "15:04"},
	"day":   {periodLength: time.Hour, periods: 24, periodName: "hour", timeLayout: "Mon 15:04"},
	"week":  {periodLength: 6 * time.Hour, periods: 28, periodName: "six hours", timeLayout: "Mon 15:04"},
	"month": {periodLength: 24 * time.Hour, periods: 30, periodName: "day", timeLayout: "2 Jan"},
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

// A survey is console.PublicStats as the API shows it.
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
		path:      "/stats",
		apiPath:   "/api/stats",
		templates: []string{"stats.html"},
		get: newAction(h.statistics, "Counts over time, and the top listed feeds",
			optionalParam("span", "hour (the default), day, week or month.")),
	}
}

func (h *Handler) statistics(r request) (statistics, error) {
	spanName := cmp.Or(r.form.Get("span"), "hour")
	chosen, ok := spans[spanName]
	if !ok {
		return statistics{}, cloud.Errorf(cloud.Invalid, "span must be hour, day, week or month")
	}
	periods, err := h.core.Series.Periods(r.context(), chosen.periodLength, chosen.periods)
	if err != nil {
		return statistics{}, err
	}
	public, err := h.core.PublicStats.Stats(r.context(), topFeeds, false)
	if err != nil {
		return statistics{}, err
	}
	total := sumPeriods(periods)
	return statistics{
		Span:     spanName,
		Total:    newPeriod(total),
		Periods:  convertAll(periods, newPeriod),
		Failures: rankFailures(total.Failures),
		Survey:   newSurvey(public),
	}, nil
}

func sumPeriods(periods []stats.Period) stats.Period {
	total := stats.Period{Start: periods[0].Start, Failures: map[cloud.Cause]int64{}}
	for _, p := range periods {
		total.Pings += p.Pings
		total.Changes += p.Changes
		total.Delivered += p.Delivered
		for cause, n := range p.Failures {
			total.Failures[cause] += n
		}
		for i, n := range p.Latency.Counts {
			total.Latency.Counts[i] += n
		}
	}
	return total
}

// newSurvey returns nil until the public stats have been counted for the first time.
func newSurvey(public console.PublicStats) *survey {
	if public.At.IsZero() {
		return nil
	}
	protocols, subscriptions := countProtocols(public.Live)
	return &survey{
		Time:          public.At.UTC(),
		Feeds:         public.Feeds,
		Subscriptions: subscriptions,
		Hosts:         public.Hosts,
		Protocols:     protocols,
		Top:           convertAll(public.Ranked, newRankedFeed),
	}
}

func newRankedFeed(f cloud.FeedSummary) rankedFeed {
	return rankedFeed{URL: f.URL, Title: f.Title, Subscribers: f.Subscribers, Changed: f.Changed.UTC()}
}

func newPeriod(from stats.Period) period {
	p := period{
		Start:     from.Start.UTC(),
		Pings:     from.Pings,
		Changes:   from.Changes,
		Delivered: from.Delivered,
		Median:    toMillis(from.Latency.Quantile(0.5)),
		Slow:      toMillis(from.Latency.Quantile(0.99)),
	}
	for _, n := range from.Failures {
		p.Failed += n
	}
	return p
}

// Spans returns the names of the spans, shortest first.
func (statistics) Spans() []string { return []string{"hour", "day", "week", "month"} }
