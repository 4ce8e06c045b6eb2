// Package compare runs one publisher and many readers against rssCloud, WebSub, PubSubHubbub 0.3 and polling, and
// measures what each costs. Every method gets the same posts, a new blog and new readers.
package compare

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"rsscloud/transports/client"
)

// A Workload is what the publisher and the readers do.
type Workload struct {
	Readers   int      `json:"readers"`
	Posts     int      `json:"posts"` // how many posts are timed
	Every     Duration `json:"every_ms"`
	PollEvery Duration `json:"poll_every_ms"`
	Entries   int      `json:"entries"` // how many entries the feed keeps
	EntrySize int      `json:"entry_bytes"`
	Outage    int      `json:"outage_posts"` // how many posts are published while the readers are down
}

// Config sets up a comparison.
type Config struct {
	Workload
	Cloud    client.Service // if it has no URL, rssCloud is left out
	Hub      string         // if empty, WebSub and PuSH are left out
	Host     string         // this machine's address, as the cloud and the hub reach it
	Patience time.Duration  // how long to wait for readers to get a post
	Progress func(step string)
}

// A Duration is written in JSON as milliseconds.
type Duration time.Duration

func (d Duration) milliseconds() float64 { return float64(d) / float64(time.Millisecond) }

// MarshalJSON implements json.Marshaler.
func (d Duration) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, d.milliseconds(), 'f', 3, 64), nil
}

// A Report is the outcome of a comparison.
type Report struct {
	Workload      Workload `json:"workload"`
	FeedBytes     int      `json:"feed_bytes"`
	FeedGzipBytes int      `json:"feed_gzip_bytes"`
	Results       []Result `json:"results"`
}

// A Result is what one method cost, or why that is not known.
type Result struct {
	Method string `json:"method"`
	*Figures
	Skipped string `json:"skipped,omitempty"` // set if the service does not offer the method
	Error   string `json:"error,omitempty"`
}

// Figures are the measurements of one method. All but Outage cover only the timed posts.
type Figures struct {
	// P50 and P99 are percentiles of the time from a post's publication until a reader holds its text.
	P50    Duration `json:"p50_ms"`
	P99    Duration `json:"p99_ms"`
	Missed int      `json:"missed"` // how often a reader never got a post; the percentiles leave these out
	// Bytes counts HTTP heads and bodies in both directions, among the blog, the service and the readers.
	Bytes          int64   `json:"bytes"`
	OriginBytes    int64   `json:"origin_bytes"`
	OriginRequests int     `json:"origin_requests"`
	OriginPeak     int     `json:"origin_peak_per_100ms"`
	Outage         *Outage `json:"outage,omitempty"`
}

// An Outage is the result for the posts that were published while every reader was down.
type Outage struct {
	Lost float64 `json:"lost_per_reader"`
	// CatchUp runs from the readers' return until the last of them has the newest post. It is nil if some never did.
	CatchUp *Duration `json:"catch_up_ms"`
}

// Failed returns the number of methods that could not be measured because something went wrong.
func (r Report) Failed() (n int) {
	for _, result := range r.Results {
		if result.Error != "" {
			n++
		}
	}
	return n
}

// A method is one way for readers to get posts.
type method struct {
	name    string
	service client.Service // empty for polling
	useCopy bool           // whether readers fetch the cloud's copy, and not the origin
}

func (m method) polls() bool { return m.service.URL == "" }

func (cfg Config) methods() (all []method) {
	if cfg.Cloud.URL != "" {
		all = append(all,
			method{name: "rssCloud, fetch origin", service: cfg.Cloud},
			method{name: "rssCloud, fetch /copy", service: cfg.Cloud, useCopy: true})
	}
	if cfg.Hub != "" {
		all = append(all,
			method{name: "WebSub", service: client.Service{URL: cfg.Hub, Protocol: client.WebSub}},
			method{name: "PuSH 0.3", service: client.Service{URL: cfg.Hub, Protocol: client.PuSH}})
	}
	return append(all, method{name: fmt.Sprint("polling every ", time.Duration(cfg.PollEvery))})
}

// Run measures each method in turn. It fails only if ctx ends; a method's own failure is in its Result.
func Run(ctx context.Context, cfg Config) (Report, error) {
	report := Report{Workload: cfg.Workload}
	methods := cfg.methods()
	for i, m := range methods {
		t := newTrial(cfg, m)
		report.FeedBytes, report.FeedGzipBytes = t.blog.Size()
		progress := func(step string) {
			cfg.Progress(fmt.Sprintf("[%d/%d] %s: %s", i+1, len(methods), m.name, step))
		}
		figures, err := t.run(ctx, progress)
		result := Result{Method: m.name}
		switch {
		case ctx.Err() != nil:
			return Report{}, ctx.Err()
		case errors.Is(err, errNoCopy):
			result.Skipped = err.Error()
		case err != nil:
			result.Error = err.Error()
		default:
			result.Figures = &figures
		}
		report.Results = append(report.Results, result)
	}
	return report, nil
}
