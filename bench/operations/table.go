package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// result is an operation's cost over so many keys.
type result struct {
	operation
	keys int
	// best has the cheapest run of the job, and the cheapest of its plain loop.
	best measurement
	// spent is how long all its runs took.
	spent time.Duration
	// count is the plain count's CPU time for a row, in nanoseconds.
	count float64
}

func (r *result) add(m measurement) {
	r.spent += m.spent
	if r.best.rows == 0 {
		r.best = m
	}
	if m.CPU < r.best.CPU {
		r.best.Cost = m.Cost
	}
	r.best.plain = min(r.best.plain, m.plain)
}

func (r result) perRow(d time.Duration) float64 { return float64(d) / float64(r.best.rows) }

// inCounts compares a CPU time with the plain count's, row for row.
func (r result) inCounts(d time.Duration) float64 { return r.perRow(d) / r.count }

func printTable(results []result) {
	slices.SortStableFunc(results, func(a, b result) int { return cmp.Compare(b.inCounts(b.best.CPU), a.inCounts(a.best.CPU)) })
	fmt.Println("| Operation | Keys | CPU ns a row | ns a row | CPU against a count | A plain loop against a count | The loop |")
	fmt.Println("|---|---|---|---|---|---|---|")
	for _, r := range results {
		plain := ""
		if r.plain.prepare != nil {
			plain = fmt.Sprintf("%.1f", r.inCounts(r.best.plain))
		}
		fmt.Printf("| %s | %d | %.0f | %.0f | %.1f | %s | %s |\n",
			r.name, r.keys, r.perRow(r.best.CPU), r.perRow(r.best.Wall), r.inCounts(r.best.CPU), plain, r.plain.does)
	}
}
