package web

import (
	"math"
	"strconv"
)

// A chart is bars in a box that is one unit wide for each period and 100 high. Its labels are HTML, so they keep their
// size on any screen.
type chart struct {
	Title, Note string
	Top         string // the value at the top of the box
	From, To    string
	Width       int
	Layers      []layer // later ones are drawn over earlier
}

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
	of         func(period) float64
}

// Charts draws the periods.
func (s statistics) Charts() []chart {
	each := "each " + spans[s.Span].each
	count := func(n float64) string { return groupDigits(strconv.FormatFloat(n, 'f', 0, 64)) }
	return []chart{
		s.chart("Pings and changes", each, count,
			measure{"pings", "faint", func(p period) float64 { return float64(p.Pings) }},
			measure{"changes", "info", func(p period) float64 { return float64(p.Changes) }}),
		s.chart("Notifications delivered", each, count, measure{"delivered", "good", func(p period) float64 { return float64(p.Delivered) }}),
		s.chart("Failed attempts", each, count, measure{"failed", "bad", func(p period) float64 { return float64(p.Failed) }}),
		s.chart("Latency", "from change to answer", millis,
			measure{"99% within", "faint", func(p period) float64 { return p.Slow }},
			measure{"half within", "info", func(p period) float64 { return p.Median }}),
	}
}

func (s statistics) chart(title, note string, format func(float64) string, measures ...measure) chart {
	layout, top := spans[s.Span].layout, 0.0
	for _, m := range measures {
		for _, p := range s.Periods {
			top = max(top, m.of(p))
		}
	}
	top = roundUp(top)
	c := chart{Title: title, Note: note, Top: format(top), Width: len(s.Periods), From: s.Periods[0].Start.Format(layout) + " UTC", To: "now"}
	for _, m := range measures {
		l := layer{Name: m.name, Tone: m.tone}
		for i, p := range s.Periods {
			if value := m.of(p); value > 0 {
				height := max(1, math.Round(100*value/top)) // one among thousands still shows
				l.Bars = append(l.Bars, bar{float64(i) + 0.1, 100 - height, height, p.Start.Format(layout) + ", " + m.name + ": " + format(value)})
			}
		}
		c.Layers = append(c.Layers, l)
	}
	return c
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
