package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
)

// target is the share that the busiest goroutine should stay within.
const target = 1.0 / 16

func samplesOf(goroutines []*goroutine) int {
	return lo.SumBy(goroutines, func(g *goroutine) int { return g.samples })
}

func runningOf(goroutines []*goroutine) time.Duration {
	return lo.SumBy(goroutines, func(g *goroutine) time.Duration { return g.running })
}

// report prints shares of all the process's CPU time, less that of measuring it.
func report(goroutines []*goroutine, top int) error {
	all := lo.Reject(goroutines, func(g *goroutine, _ int) bool { return g.isObserver() })
	ofRuntime, ofJob := lo.FilterReject(all, func(g *goroutine, _ int) bool { return g.isRuntime() })
	if samplesOf(ofJob) == 0 {
		return errors.New("the job ended before the profiler took a sample; give it more -rows")
	}
	samples := float64(samplesOf(all))
	running := float64(runningOf(all))
	shares := func(some ...*goroutine) string {
		return fmt.Sprintf("%.1f%% | %.1f%%", 100*float64(samplesOf(some))/samples, 100*float64(runningOf(some))/running)
	}
	slices.SortFunc(ofJob, func(a, b *goroutine) int {
		return cmp.Or(cmp.Compare(b.samples, a.samples), cmp.Compare(b.running, a.running))
	})

	fmt.Println("\n| Goroutine | Root function | Mostly in | Share of CPU | Share of running time |\n|---|---|---|---|---|")
	for _, g := range lo.Slice(ofJob, 0, top) {
		fmt.Printf("| %d | %s | %s | %s |\n", g.id, short(g.root), short(g.mostlyIn()), shares(g))
	}

	fmt.Println("\n| Mostly in | Goroutines with samples | Share of CPU | Share of running time |\n|---|---|---|---|")
	sampled, unsampled := lo.FilterReject(ofJob, func(g *goroutine, _ int) bool { return g.samples > 0 })
	kinds := lo.PartitionBy(sampled, (*goroutine).mostlyIn)
	slices.SortStableFunc(kinds, func(a, b []*goroutine) int { return cmp.Compare(samplesOf(b), samplesOf(a)) })
	for _, kind := range kinds {
		fmt.Printf("| %s | %d | %s |\n", short(kind[0].mostlyIn()), len(kind), shares(kind...))
	}
	fmt.Printf("| Goroutines with no sample | | %s |\n", shares(unsampled...))
	fmt.Printf("| Go's collector and scheduler | | %s |\n", shares(ofRuntime...))

	share := float64(ofJob[0].samples) / samples
	standardError := math.Sqrt(share * (1 - share) / samples)
	fmt.Printf("\nThe busiest has %.1f%% of %.0f samples, with a standard error of %.1f points. The target is at most %.2f%%.\n",
		100*share, samples, 100*standardError, 100*target)
	return nil
}

// mostlyIn names the work with the most samples, or else the root function.
func (g *goroutine) mostlyIn() string {
	best := g.root
	for _, function := range slices.Sorted(slices.Values(lo.Keys(g.work))) {
		if g.work[function] > g.work[best] {
			best = function
		}
	}
	return best
}

func short(function string) string { return strings.TrimPrefix(function, module) }
