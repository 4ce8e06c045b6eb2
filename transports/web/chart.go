package web

import (
	"math"
	"strconv"
)

// A chart is a bar chart, drawn in an SVG box that is one unit wide for each period and 100 units high. Its labels are
// HTML, so that they keep their size on any screen.
type chart struct {
	Title, Note string
	Top         string // the value at the top of the box
	From, To    string
	Width       int
	Layers      []layer // later layers are drawn over earlier ones
}

// A layer is the bars of one measure. Its Tone is the CSS class that colours them.
type layer struct {
	Name, Tone string
	Bars       []bar
}

type bar struct {
	X, Y, Height float64
	Label        string
}

// A measure is what one layer shows.
type measure struct {
	name, tone string
	value      func(period) float64
}

// Charts returns the charts of the statistics page.
func (s statistics) Charts() []chart {
	var (
		pings     = measure{name: "pings", tone: "faint", value: func(p period) float64 { return float64(p.Pings) }}
		changes   = measure{name: "changes", tone: "info", value: func(p period) float64 { return float64(p.Changes) }}
		delivered = measure{name: "delivered", tone: "good", value: func(p period) float64 { return float64(p.Delivered) }}
		failed    = measure{name: "failed", tone: "bad", value: func(p period) float64 { return float64(p.Failed) }}
		p99       = measure{name: "99% within", tone: "faint", value: func(p period) float64 { return p.Slow }}
		median    = measure{name: "half within", tone: "info", value: func(p period) float64 { return p.Median }}
	)
	perPeriod := "each " + spans[s.Span].periodName
	return []chart{
		s.chart("Pings and changes", perPeriod, formatCount, pings, changes),
		s.chart("Notifications delivered", perPeriod, formatCount, delivered),
		s.chart("Failed attempts", perPeriod, formatCount, failed),
		s.chart("Latency", "from change to answer", formatMillis, p99, median),
	}
}

func formatCount(n float64) string { return groupDigits(strconv.FormatFloat(n, 'f', 0, 64)) }

func (s statistics) chart(title, note string, format func(float64) string, measures ...measure) chart {
	timeLayout := spans[s.Span].timeLayout
	top := roundUp(s.largest(measures))
	c := chart{
		Title: title,
		Note:  note,
		Top:   format(top),
		From:  s.Periods[0].Start.Format(timeLayout) + " UTC",
		To:    "now",
		Width: len(s.Periods),
	}
	for _, m := range measures {
		l := layer{Name: m.name, Tone: m.tone}
		for i, p := range s.Periods {
			value := m.value(p)
			if value <= 0 {
				continue
			}
			// A bar is at least one unit high, so that a tiny value is still visible.
			height := max(1, math.Round(100*value/top))
			label := p.Start.Format(timeLayout) + ", " + m.name + ": " + format(value)
			l.Bars = append(l.Bars, bar{X: float64(i) + 0.1, Y: 100 - height, Height: height, Label: label})
		}
		c.Layers = append(c.Layers, l)
	}
	return c
}

// largest returns the largest value that any of the measures has in any period.
func (s statistics) largest(measures []measure) float64 {
	largest := 0.0
	for _, m := range measures {
		for _, p := range s.Periods {
			largest = max(largest, m.value(p))
		}
	}
	return largest
}

// roundUp returns the least of 1, 2, 5, 10, 20, 50 and so on that is at least n.
func roundUp(n float64) float64 {
	for power := 1.0; ; power *= 10 {
		for _, digit := range [...]float64{1, 2, 5} {
			if digit*power >= n {
				return digit * power
			}
		}
	}
}
