//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/galestream/gale/bench/internal/process"
	"github.com/galestream/gale/bench/internal/requests"
)

// An outcome is what all the processes of a run took. Its wall time is from the
// opening of the input to the job's end, and its CPU time is of their whole lives.
type outcome struct {
	process.Cost
	counts map[string]int64
}

// run has so many workers read the input, or for zero one process with no cluster, and checks their table.
func (b *bench) run(ctx context.Context, workers int, want map[string]requests.Total, flags ...string) (o outcome, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	command := append([]string{b.worker, "-input", b.in("input.jsonl"), "-output", b.in("output"), "-state", b.in("state")}, flags...)
	name, drop := b.newJob(ctx)
	children := make([]*child, 1)
	if workers == 0 {
		drop = func() error { return os.RemoveAll(b.in("state")) }
		children[0], err = spawn(ctx, nil, command...)
	} else {
		children, err = b.replicas(ctx, name, workers, command...)
	}
	if err != nil {
		return o, err
	}
	o.counts = map[string]int64{}
	for _, c := range children {
		var counts map[string]int64
		if err := c.wait(); err != nil {
			return o, err
		} else if err := json.Unmarshal(c.stdout.Bytes(), &counts); err != nil {
			return o, err
		}
		for what, n := range counts {
			o.counts[what] += n
		}
		o.CPU += c.ProcessState.UserTime() + c.ProcessState.SystemTime()
	}
	if places := o.counts["places"]; places != int64(workers) {
		return o, fmt.Errorf("%d workers had %d places in epochs, so the run was disturbed", workers, places)
	}
	o.Wall = time.Duration(o.counts["nanoseconds"])
	return o, errors.Join(requests.Check(b.in("output"), want), os.Remove(b.in("output")), drop())
}

func (b *bench) rate(ctx context.Context, w io.Writer, p plan) error {
	fmt.Fprint(w, "From the opening of the input to the job's end, so without start-up. CPU seconds are the workers' whole lives, without etcd.\n\n",
		"| Keys | Job | Seconds (fastest to slowest) | CPU seconds | Million rows/s | Against one process |\n|---|---|---|---|---|---|\n")
	for _, keys := range p.keys {
		want, err := requests.Generate(b.in("input.jsonl"), p.rows, keys)
		if err != nil {
			return err
		}
		var runs [2][]process.Cost
		for turn := range 2 * p.rounds {
			o, err := b.run(ctx, 2*(turn%2), want)
			if err != nil {
				return fmt.Errorf("at %d keys: %w", keys, err)
			}
			runs[turn%2] = append(runs[turn%2], o.Cost)
		}
		_, baseline, _ := process.Spread(runs[0])
		for i, name := range []string{"one process", "two workers"} {
			fastest, median, slowest := process.Spread(runs[i])
			fmt.Fprintf(w, "| %d | %s | %s | %.2f | %.2f | %.2fx |\n", keys, name, spread(fastest, median, slowest), median.CPU.Seconds(),
				float64(p.rows)/1e6/median.Wall.Seconds(), baseline.Wall.Seconds()/median.Wall.Seconds())
		}
	}
	return nil
}

func spread(fastest, median, slowest process.Cost) string {
	return fmt.Sprintf("%.2f (%.2f to %.2f)", median.Wall.Seconds(), fastest.Wall.Seconds(), slowest.Wall.Seconds())
}
