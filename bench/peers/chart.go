package main

import (
	"fmt"
	"html"
	"strings"

	"github.com/samber/lo"
)

// The chart paints its own background, so it is legible also where the page's scheme is not the system's.
const chartStyle = `<style>
svg { font: 12px system-ui, sans-serif }
.back { fill: #fff } text { fill: #1f2328 } .title { font-weight: 600 }
.gale { fill: #0969da } .peer { fill: #8c959f } line { stroke: #1f2328 }
@media (prefers-color-scheme: dark) {
  .back { fill: #0d1117 } text { fill: #e6edf3 } .gale { fill: #4493f8 } .peer { fill: #6e7681 } line { stroke: #e6edf3 }
}
</style>`

// chart draws a panel of bars for each workload, in two columns, all on one linear scale.
func chart(rs results) string {
	const panelWidth, labelWidth, barWidth, rowHeight, margin = 440, 150, 220, 18, 16
	type bar struct {
		engine engine
		runs   results
	}
	panels, titles, top := [][]bar{}, []string{}, 0.0
	for _, t := range rateTasks() {
		bars := lo.FilterMap(engines, func(e engine, _ int) (bar, bool) {
			runs := rs.of(t.name, e.name)
			return bar{e, runs}, len(runs) > 0 && !e.lean
		})
		for _, b := range bars {
			top = max(top, lo.Max(b.runs.measured().sorted(rate)))
		}
		if len(bars) > 0 {
			panels, titles = append(panels, bars), append(titles, t.title)
		}
	}
	var body strings.Builder
	text := func(x float64, y int, attributes, s string) {
		fmt.Fprintf(&body, `<text x="%.1f" y="%d"%s>%s</text>`+"\n", x, y, attributes, html.EscapeString(s))
	}
	const caption = "Million records a second, from Kafka. Bars are medians; lines span the runs."
	text(margin, 24, "", caption)
	rowTop, bottom := 0, 36
	for i, bars := range panels {
		if i%2 == 0 {
			rowTop = bottom + rowHeight
		}
		left, y := float64(margin+i%2*panelWidth), rowTop
		text(left, y, ` class="title"`, titles[i])
		for _, b := range bars {
			y += rowHeight
			zero := left + labelWidth
			text(zero-6, y, ` text-anchor="end"`, b.engine.title)
			rates := b.runs.measured().sorted(rate)
			if len(rates) == 0 {
				text(zero, y, "", strings.Trim(spread(b.runs, rate), "*"))
				continue
			}
			median, end := b.runs.measured().median(rate), zero+barWidth*lo.Max(rates)/top
			fmt.Fprintf(&body, `<rect class="%s" x="%.1f" y="%d" width="%.1f" height="12"/>`+"\n",
				lo.Ternary(b.engine.isPeer(), "peer", "gale"), zero, y-10, barWidth*median/top)
			fmt.Fprintf(&body, `<line x1="%.1f" x2="%.1f" y1="%d" y2="%[3]d"/>`+"\n", zero+barWidth*rates[0]/top, end, y-4)
			text(end+5, y, "", figure(median))
		}
		bottom = max(bottom, y+margin)
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">`+
		"\n<title>%s</title>\n%s\n"+`<rect class="back" width="100%%" height="100%%" rx="6"/>`+"\n%s</svg>\n",
		2*panelWidth, bottom, caption, chartStyle, body.String())
}
