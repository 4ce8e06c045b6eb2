package compare

import (
	"bytes"
	"fmt"
	"html"
	"slices"
)

// The chart is a grid of bar charts, one for each figure, each on a linear scale from zero. It is written by hand
// because a plotting library's fonts would be linked into the server too.
const (
	margin      = 24
	headHeight  = 76
	panelWidth  = 440
	labelWidth  = 160
	longestBar  = 200
	rowHeight   = 24
	panelsInRow = 2
)

// Chart draws the methods that were measured, as SVG.
func (r Report) Chart() []byte {
	results := slices.DeleteFunc(slices.Clone(r.Results), func(r Result) bool { return r.Figures == nil })
	panels := slices.DeleteFunc(r.columns(), func(c column) bool { return c.title == "" })
	panelHeight := (len(results) + 2) * rowHeight
	width, height := 2*margin+panelsInRow*panelWidth, headHeight+(len(panels)+panelsInRow-1)/panelsInRow*panelHeight

	svg := new(bytes.Buffer)
	fmt.Fprintf(svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" `+
		`font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2933">`+"\n"+
		`<title>rssCloud, WebSub, PuSH 0.3 and polling compared</title>`+"\n"+`<rect width="%[1]d" height="%[2]d" fill="#fff"/>`+"\n", width, height)
	text(svg, margin, 32, `font-size="18" font-weight="bold"`, "What a post costs (shorter is better)")
	text(svg, margin, 54, `fill="#52606d"`, r.setting())
	for i, c := range panels {
		drawPanel(svg, margin+i%panelsInRow*panelWidth, headHeight+i/panelsInRow*panelHeight, c, results)
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}

func drawPanel(svg *bytes.Buffer, x, y int, c column, results []Result) {
	colours := []string{"#0072b2", "#56b4e9", "#d55e00", "#e69f00", "#8a949e"} // told apart with any colour vision
	text(svg, x, y+16, `font-weight="bold"`, c.title)
	most := 0.0
	for _, result := range results {
		most = max(most, c.value(result.Figures))
	}
	for i, result := range results {
		top, value, length := y+(i+1)*rowHeight+4, c.value(result.Figures), 0
		if value > 0 {
			length = max(1, int(longestBar*value/most))
		}
		text(svg, x+labelWidth-8, top+13, `text-anchor="end"`, result.Method)
		fmt.Fprintf(svg, `<rect x="%d" y="%d" width="%d" height="17" fill="%s"/>`+"\n", x+labelWidth, top, length, colours[i%len(colours)])
		text(svg, x+labelWidth+length+6, top+13, `fill="#52606d"`, c.format(value))
	}
}

func text(svg *bytes.Buffer, x, y int, attributes, content string) {
	fmt.Fprintf(svg, `<text x="%d" y="%d" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(content))
}
