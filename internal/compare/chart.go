package compare

import (
	"bytes"
	"fmt"
	"html"
	"slices"
)

// The chart is a grid of bar charts, one for each figure, each on a linear scale from zero. It uses no plotting
// library, because the library's fonts would be linked into the server too.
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
	measured := slices.DeleteFunc(slices.Clone(r.Results), func(r Result) bool { return r.Figures == nil })
	panels := slices.DeleteFunc(r.columns(), func(c column) bool { return c.chartTitle == "" })
	panelHeight := (len(measured) + 2) * rowHeight
	panelRows := (len(panels) + panelsInRow - 1) / panelsInRow
	width := 2*margin + panelsInRow*panelWidth
	height := headHeight + panelRows*panelHeight

	svg := new(bytes.Buffer)
	fmt.Fprintf(svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" `+
		`font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2933">`+"\n", width, height)
	svg.WriteString("<title>rssCloud, WebSub, PuSH 0.3 and polling compared</title>\n")
	fmt.Fprintf(svg, `<rect width="%d" height="%d" fill="#fff"/>`+"\n", width, height)
	drawText(svg, margin, 32, `font-size="18" font-weight="bold"`, "What a post costs (shorter is better)")
	drawText(svg, margin, 54, `fill="#52606d"`, r.describeWorkload())
	for i, c := range panels {
		x := margin + i%panelsInRow*panelWidth
		y := headHeight + i/panelsInRow*panelHeight
		drawPanel(svg, x, y, c, measured)
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}

// barColours can be told apart with any kind of colour vision.
var barColours = []string{"#0072b2", "#56b4e9", "#d55e00", "#e69f00", "#8a949e"}

func drawPanel(svg *bytes.Buffer, x, y int, c column, results []Result) {
	drawText(svg, x, y+16, `font-weight="bold"`, c.chartTitle)
	largest := 0.0
	for _, result := range results {
		largest = max(largest, c.value(result.Figures))
	}
	for i, result := range results {
		value := c.value(result.Figures)
		length := 0
		if value > 0 {
			length = max(1, int(longestBar*value/largest))
		}
		top := y + (i+1)*rowHeight + 4
		colour := barColours[i%len(barColours)]
		drawText(svg, x+labelWidth-8, top+13, `text-anchor="end"`, result.Method)
		fmt.Fprintf(svg, `<rect x="%d" y="%d" width="%d" height="17" fill="%s"/>`+"\n", x+labelWidth, top, length, colour)
		drawText(svg, x+labelWidth+length+6, top+13, `fill="#52606d"`, c.format(value))
	}
}

func drawText(svg *bytes.Buffer, x, y int, attributes, content string) {
	fmt.Fprintf(svg, `<text x="%d" y="%d" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(content))
}
