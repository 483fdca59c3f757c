package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
)

// A result is one program's run.
type result struct {
	program string
	// written has the MiB a second of each interval.
	written []float64
	// waits has, in rising order, the time from produce to readable of each record that was timed.
	waits            []time.Duration
	commitsPerSecond float64
}

func (r result) worst() float64 { return slices.Max(r.written) }

// wait returns a percentile of the waits, in milliseconds.
func (r result) wait(percent int) float64 {
	return 1000 * r.waits[len(r.waits)*percent/100].Seconds()
}

func (r result) String() string {
	return fmt.Sprintf("%s\n  written: mean %.2f MiB/s, worst interval %.2f, for %.0f commits a second\n"+
		"  produce to readable: median %.1f ms, p99 %.1f ms, of %d records",
		r.program, lo.Mean(r.written), r.worst(), r.commitsPerSecond, r.wait(50), r.wait(99), len(r.waits))
}

func (r result) over(other result) string {
	return fmt.Sprintf("the first over the second: written %.3f, median %.2f, p99 %.2f",
		lo.Mean(r.written)/lo.Mean(other.written), r.wait(50)/other.wait(50), r.wait(99)/other.wait(99))
}
