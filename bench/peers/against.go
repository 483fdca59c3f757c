package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// compareAll runs this checkout's Gale and another's in turns, on the same inputs, and prints the ratios.
func (b *bench) compareAll(ctx context.Context, out io.Writer) error {
	var ours, theirs results
	err := b.eachTurn(func(t task, e engine, round int) error {
		if !strings.HasPrefix(e.name, "gale") {
			return nil
		}
		// Each goes first in every other round.
		checkouts := []string{b.against, ""}
		if round%2 == 0 {
			slices.Reverse(checkouts)
		}
		for _, checkout := range checkouts {
			e.checkout = checkout
			r, err := b.runOne(ctx, t, e, round)
			if err != nil {
				return err
			}
			if checkout == "" {
				ours = ours.with(r)
			} else {
				theirs = theirs.with(r)
			}
		}
		return nil
	})
	printComparison(out, ours, theirs)
	if slices.ContainsFunc(slices.Concat(ours, theirs), result.missing) {
		err = errors.Join(err, errors.New("a result is wrong or missing"))
	}
	return err
}

// printComparison has a row for each workload and engine. Every figure is a cost, so a ratio above 1 is a loss.
func printComparison(out io.Writer, ours, theirs results) {
	fmt.Fprintln(out, "Medians of this checkout / the other = their ratio. Less is better.")
	fmt.Fprintln(out, "\n| Workload | Engine | Measure | Cost | CPU seconds a million | Peak MiB |\n|---|---|---|---|---|---|")
	for _, r := range ours {
		if r.Round != 1 {
			continue
		}
		our := ours.of(r.Workload, r.Engine).measured()
		their := theirs.of(r.Workload, r.Engine).measured()
		if len(our) == 0 || len(their) == 0 {
			fmt.Fprintf(out, "| %s | %s | No figures; see the log | | | |\n", r.Workload, r.Engine)
			continue
		}
		cell := func(m measure) string {
			if their.median(m) == 0 {
				return ""
			}
			return fmt.Sprintf("%.3g / %.3g = %.2f", our.median(m), their.median(m), our.median(m)/their.median(m))
		}
		name, cost := costOf(our[0])
		fmt.Fprintf(out, "| %s | %s | %s | %s | %s | %s |\n", r.Workload, r.Engine, name, cell(cost), cell(cpuPerMillion), cell(peakMiB))
	}
}

// costOf returns the main figure of a workload with such a result.
func costOf(r result) (name string, _ measure) {
	switch {
	case r.P99 > 0:
		return "ms at the 99th percentile", p99
	case r.Records > 0:
		return "Seconds a million", func(r result) float64 { return 1 / rate(r) }
	case r.AllocationRecords > 0:
		return "Allocations a record", allocations
	}
	return "Seconds", seconds
}
