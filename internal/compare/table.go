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
	heading, title string // in the table; in the chart, if it is there
	value          func(*Figures) float64
	format         func(float64) string
}

func (r Report) columns() []column {
	perPost := func(total int64) float64 { return float64(total) / float64(r.Workload.Posts) }
	bytes := func(n float64) string { return humanize.Bytes(uint64(n)) }
	number := func(n float64) string { return strconv.FormatFloat(math.Round(n*10)/10, 'f', -1, 64) }
	all := []column{
		{"p50", "Time until a reader has the post, p50", func(f *Figures) float64 { return f.P50.milliseconds() }, milliseconds},
		{"p99", "Time until a reader has the post, p99", func(f *Figures) float64 { return f.P99.milliseconds() }, milliseconds},
		{"bytes/post", "Bytes moved for each post", func(f *Figures) float64 { return perPost(f.Bytes) }, bytes},
		{"from origin", "", func(f *Figures) float64 { return perPost(f.OriginBytes) }, bytes},
		{"origin req/post", "Requests to the origin for each post", func(f *Figures) float64 { return perPost(int64(f.OriginRequests)) }, number},
		{"peak/100ms", "Requests to the origin in its busiest 100 ms", func(f *Figures) float64 { return float64(f.OriginPeak) }, number},
	}
	if n := r.Workload.Outage; n > 0 {
		all = append(all,
			column{fmt.Sprint("lost of ", n), fmt.Sprintf("Posts that a reader loses in an outage of %d", n), func(f *Figures) float64 { return f.Outage.Lost }, number},
			column{"catch-up", "", catchUp, milliseconds})
	}
	return all
}

const never = -1

func catchUp(f *Figures) float64 {
	if f.Outage.CatchUp == nil {
		return never
	}
	return f.Outage.CatchUp.milliseconds()
}

func milliseconds(ms float64) string {
	switch {
	case ms == never:
		return "not seen"
	case ms < 10:
		return fmt.Sprintf("%.1f ms", ms)
	case ms < 1000:
		return fmt.Sprintf("%.0f ms", ms)
	}
	return fmt.Sprintf("%.1f s", ms/1000)
}

func (r Report) setting() string {
	w := r.Workload
	return fmt.Sprintf("%d readers; %d posts, one every %v; a feed of %d entries (%s, or %s with gzip)", w.Readers, w.Posts,
		time.Duration(w.Every), w.Entries, humanize.Bytes(uint64(r.FeedBytes)), humanize.Bytes(uint64(r.FeedPacked)))
}

// Table returns the report as lines of text. Those about failures may quote a server.
func (r Report) Table() []string {
	width := 0
	for _, result := range r.Results {
		width = max(width, len(result.Method))
	}
	var table strings.Builder
	var notes []string
	cells := tabwriter.NewWriter(&table, 0, 0, 0, ' ', tabwriter.AlignRight)
	row := func(name string, cell func(column) string) {
		fmt.Fprintf(cells, "%-*s\t", width, name)
		for _, c := range r.columns() {
			fmt.Fprintf(cells, "  %s\t", cell(c))
		}
		fmt.Fprintln(cells)
	}
	row("", func(c column) string { return c.heading })
	for _, result := range r.Results {
		if result.Figures == nil {
			notes = append(notes, result.Method+" was not measured: "+cmp.Or(result.Skipped, result.Error))
			continue
		}
		row(result.Method, func(c column) string { return c.format(c.value(result.Figures)) })
		if result.Missed > 0 {
			notes = append(notes, fmt.Sprintf("%s missed %d of %d deliveries, which its times leave out", result.Method, result.Missed, r.Workload.Readers*r.Workload.Posts))
		}
	}
	cells.Flush()
	lines := strings.Split(r.setting()+"\n\n"+table.String(), "\n")
	if notes == nil {
		return lines[:len(lines)-1]
	}
	return append(lines, notes...)
}
