package main

import (
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/galestream/gale/bench/nexmark/internal/queries"
)

// A report prints a Markdown table, a row as each query ends. With two engines it has the first one's lead over the second.
type report struct {
	out     io.Writer
	engines int
	// complete has the figures of the queries that no engine failed.
	complete [][]float64
}

func newReport(out io.Writer, engines []engine) *report {
	r := &report{out: out, engines: len(engines)}
	var titles []string
	for _, e := range engines {
		titles = append(titles, e.name()+" M/s", e.name()+" CPU µs")
	}
	if r.engines == 2 {
		titles = append(titles, "Rate ratio", "CPU ratio")
	}
	r.print("Query", "Rows", titles)
	fmt.Fprintln(out, "|---|"+strings.Repeat("--:|", 1+len(titles)))
	return r
}

// add takes a measurement for each engine, or nil where it failed.
func (r *report) add(q queries.Query, measurements []*measurement) {
	var figures []float64
	rows := ""
	failed := false
	for _, m := range measurements {
		if m == nil {
			failed = true
			figures = append(figures, math.NaN(), math.NaN())
			continue
		}
		rows = fmt.Sprint(m.result.Rows)
		figures = append(figures, m.rate()/1e6, m.cpuPerEvent())
	}
	if r.engines == 2 {
		figures = append(figures, figures[0]/figures[2], figures[3]/figures[1])
	}
	if !failed {
		r.complete = append(r.complete, figures)
	}
	r.print(q.Name+" "+q.Title, rows, formatFigures(figures))
}

func (r *report) finish() {
	if len(r.complete) < 2 {
		return
	}
	means := make([]float64, len(r.complete[0]))
	for column := range means {
		var logs float64
		for _, figures := range r.complete {
			logs += math.Log(figures[column])
		}
		means[column] = math.Exp(logs / float64(len(r.complete)))
	}
	r.print(fmt.Sprint("Geometric mean of ", len(r.complete)), "", formatFigures(means))
}

func (r *report) print(query, rows string, cells []string) {
	fmt.Fprintf(r.out, "| %-27s | %8s |", query, rows)
	for _, cell := range cells {
		fmt.Fprintf(r.out, " %12s |", cell)
	}
	fmt.Fprintln(r.out)
}

func formatFigures(figures []float64) (cells []string) {
	for _, figure := range figures {
		if math.IsNaN(figure) {
			cells = append(cells, "failed")
		} else {
			cells = append(cells, fmt.Sprintf("%.2f", figure))
		}
	}
	return cells
}
