package compare

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
)

// A column is one figure, as the table and the chart show it.
type column struct {
	heading    string // in the table
	chartTitle string // "" if the chart leaves the figure out
	value      func(*Figures) float64
	format     func(float64) string
}

func (r Report) columns() []column {
	perPost := func(total int64) float64 { return float64(total) / float64(r.Workload.Posts) }
	all := []column{
		{
			heading:    "p50",
			chartTitle: "Time until a reader has the post, p50",
			value:      func(f *Figures) float64 { return f.P50.milliseconds() },
			format:     formatMilliseconds,
		},
		{
			heading:    "p99",
			chartTitle: "Time until a reader has the post, p99",
			value:      func(f *Figures) float64 { return f.P99.milliseconds() },
			format:     formatMilliseconds,
		},
		{
			heading:    "bytes/post",
			chartTitle: "Bytes moved for each post",
			value:      func(f *Figures) float64 { return perPost(f.Bytes) },
			format:     formatBytes,
		},
		{
			heading: "from origin",
			value:   func(f *Figures) float64 { return perPost(f.OriginBytes) },
			format:  formatBytes,
		},
		{
			heading:    "origin req/post",
			chartTitle: "Requests to the origin for each post",
			value:      func(f *Figures) float64 { return perPost(int64(f.OriginRequests)) },
			format:     formatNumber,
		},
		{
			heading:    "peak/100ms",
			chartTitle: "Requests to the origin in its busiest 100 ms",
			value:      func(f *Figures) float64 { return float64(f.OriginPeak) },
			format:     formatNumber,
		},
	}
	if r.Workload.Outage <= 0 {
		return all
	}
	lost := column{
		heading:    fmt.Sprint("lost of ", r.Workload.Outage),
		chartTitle: fmt.Sprintf("Posts that a reader loses in an outage of %d", r.Workload.Outage),
		value:      func(f *Figures) float64 { return f.Outage.Lost },
		format:     formatNumber,
	}
	catchUp := column{heading: "catch-up", value: catchUpMilliseconds, format: formatMilliseconds}
	return append(all, lost, catchUp)
}

// neverCaughtUp stands for the catch-up time if some reader never got the newest post.
const neverCaughtUp = -1

func catchUpMilliseconds(f *Figures) float64 {
	if f.Outage.CatchUp == nil {
		return neverCaughtUp
	}
	return f.Outage.CatchUp.milliseconds()
}

func formatBytes(n float64) string { return humanize.Bytes(uint64(n)) }

// formatNumber shows at most one decimal.
func formatNumber(n float64) string { return strconv.FormatFloat(math.Round(n*10)/10, 'f', -1, 64) }

func formatMilliseconds(ms float64) string {
	switch {
	case ms == neverCaughtUp:
		return "not seen"
	case ms < 10:
		return fmt.Sprintf("%.1f ms", ms)
	case ms < 1000:
		return fmt.Sprintf("%.0f ms", ms)
	}
	return fmt.Sprintf("%.1f s", ms/1000)
}

func (r Report) describeWorkload() string {
	w := r.Workload
	return fmt.Sprintf("%d readers; %d posts, one every %v; a feed of %d entries (%s, or %s with gzip)", w.Readers, w.Posts,
		time.Duration(w.Every), w.Entries, humanize.Bytes(uint64(r.FeedBytes)), humanize.Bytes(uint64(r.FeedGzipBytes)))
}

// Table returns the report as lines of text. The lines about failures may quote a server.
func (r Report) Table() []string {
	width := 0
	for _, result := range r.Results {
		width = max(width, len(result.Method))
	}
	var table strings.Builder
	var notes []string
	cells := tabwriter.NewWriter(&table, 0, 0, 0, ' ', tabwriter.AlignRight)
	writeRow := func(name string, cell func(column) string) {
		fmt.Fprintf(cells, "%-*s\t", width, name)
		for _, c := range r.columns() {
			fmt.Fprintf(cells, "  %s\t", cell(c))
		}
		fmt.Fprintln(cells)
	}
	writeRow("", func(c column) string { return c.heading })
	for _, result := range r.Results {
		if result.Figures == nil {
			notes = append(notes, result.Method+" was not measured: "+cmp.Or(result.Skipped, result.Error))
			continue
		}
		writeRow(result.Method, func(c column) string { return c.format(c.value(result.Figures)) })
		if result.Missed > 0 {
			deliveries := r.Workload.Readers * r.Workload.Posts
			note := fmt.Sprintf("%s missed %d of %d deliveries, which its times leave out", result.Method, result.Missed, deliveries)
			notes = append(notes, note)
		}
	}
	cells.Flush()
	lines := strings.Split(r.describeWorkload()+"\n\n"+table.String(), "\n")
	// The last line is empty. It stays only to set the notes apart.
	if notes == nil {
		return lines[:len(lines)-1]
	}
	return append(lines, notes...)
}
