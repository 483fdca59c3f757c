package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// writeReport prints the tables, and saves them and the chart beside the results file.
// It returns an error if any result is wrong or missing.
func writeReport(w io.Writer, path string, scale float64) error {
	rs, err := readResults(path, scale)
	if err != nil {
		return err
	}
	if len(rs) == 0 {
		return fmt.Errorf("%s has no results at -scale %v", path, scale)
	}
	dir, text := filepath.Dir(path), markdown(rs, scale)
	fmt.Fprint(w, text)
	if bad := lo.CountBy(rs, result.missing); bad > 0 {
		err = fmt.Errorf("%d of %d runs gave a wrong result or none", bad, len(rs))
	}
	return errors.Join(err, os.WriteFile(filepath.Join(dir, "report.md"), []byte(text), 0o644),
		os.WriteFile(filepath.Join(dir, "chart.svg"), []byte(chart(rs)), 0o644))
}

type report struct {
	strings.Builder
	results
}

func markdown(rs results, scale float64) string {
	p := &report{results: rs}
	all := func(part func(setting) string) string {
		return strings.Join(lo.Uniq(lo.Compact(lo.Map(rs, func(r result, _ int) string { return part(r.Setting) }))), "; ")
	}
	fmt.Fprintf(p, "Measured on %s. Gale is at %s. The peers are %s.\n", all(func(s setting) string { return s.Machine }),
		all(func(s setting) string { return s.Revision }), all(func(s setting) string { return s.Peers }))
	fmt.Fprintln(p, "Figures are medians, with the range of the runs in brackets.")
	if scale != 1 {
		fmt.Fprintf(p, "\n**The inputs were scaled by %v, so the sizes that are named below do not hold.**\n", scale)
	}
	p.ratios()
	p.costs()
	p.rates()
	p.memory()
	p.latency()
	p.files()
	p.table("Runs without a figure", "Workload|Engine|Round|Outcome|Why", lo.FilterMap(rs, func(r result, _ int) ([]string, bool) {
		why, _, _ := strings.Cut(strings.ReplaceAll(r.Note, "|", `\|`), "\n")
		return []string{r.Workload, engineNamed(r.Engine).title, strconv.Itoa(r.Round), string(r.Status), why}, r.Status != ok
	}))
	return p.String()
}

// table writes nothing if there are no rows.
func (p *report) table(title, header string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	columns := strings.Split(header, "|")
	fmt.Fprintf(p, "\n## %s\n\n| %s |\n%s|\n", title, strings.Join(columns, " | "), strings.Repeat("|---", len(columns)))
	for _, row := range rows {
		fmt.Fprintf(p, "| %s |\n", strings.Join(row, " | "))
	}
}

// rateTasks returns the tasks that compare Gale's throughput with that of peers.
func rateTasks() []task {
	return lo.Filter(tasks(1), func(t task, _ int) bool {
		return slices.Contains(t.engines, "flink-heap") || slices.Contains(t.engines, "storm-core")
	})
}

func (p *report) ratios() {
	var rows [][]string
	for _, t := range rateTasks() {
		best, trident := p.bestPeer(t.name, rate, 1), p.of(t.name, "trident")
		for _, name := range t.engines {
			if gale := p.of(t.name, name); len(gale) > 0 && !engineNamed(name).isPeer() {
				rows = append(rows, []string{rowTitle(t, name), spread(gale, rate), titleOf(best), spread(best, rate),
					ratio(gale, best, rate) + p.absentees(t), timedParts(gale, best), spread(trident, rate), ratio(gale, trident, rate)})
			}
		}
	}
	p.table("Throughput, in million records a second", "Workload|Gale|Fastest peer|Its rate|Gale against it|Seconds timed, Gale and it|Trident|Gale against Trident", rows)
}

// costs compares Gale with the peer that takes the least CPU time, which need not be the fastest.
func (p *report) costs() {
	var rows [][]string
	for _, t := range rateTasks() {
		best := p.bestPeer(t.name, cpuPerMillion, -1)
		for _, name := range t.engines {
			gale := p.of(t.name, name)
			if len(gale) > 0 && !engineNamed(name).isPeer() {
				rows = append(rows, []string{rowTitle(t, name), spread(gale, cpuPerMillion), titleOf(best), spread(best, cpuPerMillion),
					ratio(best, gale, cpuPerMillion) + p.absentees(t), timedParts(gale, best)})
			}
		}
	}
	p.table("The engine's CPU time, in microseconds a record", "Workload|Gale|Cheapest peer|Its time|It against Gale|Seconds timed, Gale and it", rows)
}

func rowTitle(t task, engine string) string {
	if engine == "gale-structs" {
		return t.title + ", struct closures"
	}
	return t.title
}

func timedParts(gale, peer results) string {
	if len(peer) == 0 {
		return middle(gale, seconds)
	}
	return middle(gale, seconds) + " and " + middle(peer, seconds)
}

// absentees names the peers that have no figure, and so may be faster than the fastest.
func (p *report) absentees(t task) string {
	titles := lo.FilterMap(t.engines, func(name string, _ int) (string, bool) {
		e, runs := engineNamed(name), p.of(t.name, name)
		return e.title, e.isPeer() && len(runs.measured()) == 0 && slices.ContainsFunc(runs, result.missing)
	})
	return lo.Ternary(len(titles) == 0, "", " (without "+strings.Join(titles, "; ")+")")
}

func (p *report) rates() {
	var rows [][]string
	for _, t := range rateTasks() {
		for _, e := range engines {
			if runs := p.of(t.name, e.name); len(runs) > 0 {
				rows = append(rows, []string{t.title, e.title, strconv.Itoa(len(runs)), spread(runs, rate),
					middle(runs, func(r result) float64 { return r.WarmSeconds }), middle(runs, seconds),
					middle(runs, cpuPerMillion),
					middle(runs, func(r result) float64 { return r.BrokerCPU * million / float64(r.Records) }),
					middle(runs, func(r result) float64 { return r.Seconds / float64(r.Commits) }), middle(runs, peakMiB)})
			}
		}
	}
	p.table("Every engine", "Workload|Engine|Runs|Million records/s|Seconds of warm-up|Seconds timed|CPU µs a record|The broker's|Seconds a commit|Peak RSS, MiB", rows)
}

func (p *report) memory() {
	var rows [][]string
	for _, t := range rateTasks() {
		gale, best := p.of(t.name, "gale"), p.bestPeer(t.name, peakMiB, -1)
		// Without a lean run, a peer's memory says only how much heap it was given.
		if slices.ContainsFunc(p.results, func(r result) bool { return r.Workload == t.name && engineNamed(r.Engine).lean && r.Status == ok }) {
			rows = append(rows, []string{t.title, spread(gale, peakMiB), titleOf(best), spread(best, peakMiB), ratio(gale, best, peakMiB)})
		}
	}
	p.table("Peak resident memory, in MiB", "Workload|Gale|Leanest peer|Its memory|Gale against it", rows)
}

func (p *report) latency() {
	p.table("From produce to readable, at 100,000 events a second", "Engine|Median, ms|99th percentile, ms",
		lo.FilterMap(engines, func(e engine, _ int) ([]string, bool) {
			runs := p.of("latency", e.name)
			return []string{e.title, spread(runs, p50), spread(runs, p99)}, len(runs) > 0
		}))
}

func (p *report) files() {
	var rows [][]string
	add := func(title string, runs results, figure string) {
		if len(runs) > 0 {
			rows = append(rows, []string{title, figure})
		}
	}
	for _, t := range tasks(1) {
		gale := p.of(t.name, "gale")
		loop := p.of(t.name, "loop")
		if slices.Contains(t.engines, "loop") {
			add("Seconds at "+t.title+": Gale", gale, spread(gale, seconds))
			add("Seconds at "+t.title+": the plain loop", loop, spread(loop, seconds))
			add("Gale's rate against the loop's at "+t.title, loop, ratio(gale, loop, rate))
		}
	}
	once, tenfold, spill := p.of("input-1x", "gale"), p.of("input-10x", "gale"), p.of("spill", "gale")
	add("Ten times the input: seconds", tenfold, against(tenfold, once, seconds))
	add("Ten times the input: peak anonymous MiB", tenfold, against(tenfold, once, peakMiB))
	add("10 million keys with `--memory 128MiB`: peak anonymous MiB", spill, spread(spill, peakMiB))
	add("10 million keys with `--memory 128MiB`: seconds", spill, spread(spill, seconds))
	restart, allocated := p.of("restart", "gale"), p.of("allocations", "gale")
	add("Seconds from a restart with 10 million keys to a commit", restart, spread(restart, seconds))
	add("Heap allocations for each row", allocated, spread(allocated, allocations))
	p.table("From a file", "Measure|Figure", rows)
}

// figure rounds to three significant digits, but no further than to a whole number.
func figure(x float64) string {
	if x <= 0 {
		return "0"
	}
	return strconv.FormatFloat(x, 'f', max(0, 2-int(math.Floor(math.Log10(x)))), 64)
}

func middle(runs results, m measure) string {
	runs = runs.measured()
	if len(runs) == 0 {
		return ""
	}
	return figure(runs.median(m))
}

// spread gives the median and the range of one engine's runs, or else says why there are none.
func spread(runs results, m measure) string {
	values := runs.measured().sorted(m)
	switch {
	case len(values) == 1:
		return figure(values[0])
	case len(values) > 1:
		return fmt.Sprintf("%s (%s to %s)", middle(runs, m), figure(values[0]), figure(values[len(values)-1]))
	case len(runs) == 0:
		return ""
	case slices.ContainsFunc(runs, func(r result) bool { return r.Status == wrong }):
		return "**wrong result**"
	case runs[0].Status == slow:
		return "too slow: loads at " + figure(rate(runs[0]))
	case runs[0].Status == short:
		return "too little input"
	default:
		return "**no result**"
	}
}

func ratio(a, b results, m measure) string {
	a, b = a.measured(), b.measured()
	if len(a) == 0 || len(b) == 0 {
		return ""
	}
	return figure(a.median(m)/b.median(m)) + " times"
}

func against(a, b results, m measure) string {
	if r := ratio(a, b, m); r != "" {
		return fmt.Sprintf("%s against %s: %s", spread(a, m), spread(b, m), r)
	}
	return spread(a, m)
}

func titleOf(runs results) string {
	if len(runs) == 0 {
		return ""
	}
	return engineNamed(runs[0].Engine).title
}
