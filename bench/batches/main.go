// Batches measures the CPU time that a small batch costs, as the number of tasks grows.
//
//	cd bench && go run ./batches
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/galestream/gale/bench/internal/process"
)

// parallelisms begins with the one that the others are compared with.
var parallelisms = []int{2, 16, 64}

func main() {
	batches := flag.Int("batches", 500, "timed batches in each run")
	rounds := flag.Int("rounds", 3, "runs of each pipeline at each parallelism")
	parent := flag.String("dir", ".", "where the input and the state go; on a disk, not in memory")
	checkout := flag.String("checkout", "", "measure the Gale in this `folder` (default: this checkout)")
	flag.Parse()
	if *batches < 1 || *rounds < 1 {
		log.Fatal("-batches and -rounds must be above 0")
	}
	dir, err := os.MkdirTemp(*parent, ".run-")
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	if *checkout == "" {
		err = compare(ctx, os.Stdout, dir, *batches, *rounds)
	} else {
		err = runBuildOf(ctx, *checkout, dir, *batches, *rounds)
	}
	stop()
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

// runBuildOf runs this benchmark as built with another checkout's Gale.
func runBuildOf(ctx context.Context, checkout, dir string, batches, rounds int) error {
	program, err := process.BuildFrom(checkout, dir, "github.com/galestream/gale/bench/batches")
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, "-dir", dir, fmt.Sprint("-batches=", batches), fmt.Sprint("-rounds=", rounds))
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	return cmd.Run()
}

// compare prints a table. The parallelisms take turns, so that a change in the machine's load meets them all.
func compare(ctx context.Context, out io.Writer, dir string, batches, rounds int) error {
	fmt.Fprintln(out, "| Pipeline | Parallelism | CPU ms for 500 rows (least to most) | Rows in a commit | Times the CPU at 2 |\n|---|---|---|---|---|")
	for _, p := range pipelines {
		costs := map[int][]time.Duration{}
		last := map[int]sample{}
		for range rounds {
			for _, parallelism := range parallelisms {
				s, err := measure(ctx, dir, p, parallelism, batches)
				if err != nil {
					return fmt.Errorf("%s at parallelism %d: %w", p.name, parallelism, err)
				}
				costs[parallelism] = append(costs[parallelism], s.cpu*batchRows/time.Duration(s.rows))
				last[parallelism] = s
			}
		}
		for _, runs := range costs {
			slices.Sort(runs)
		}
		base := costs[parallelisms[0]][rounds/2]
		for _, parallelism := range parallelisms {
			runs := costs[parallelism]
			median := runs[rounds/2]
			fmt.Fprintf(out, "| %s | %d | %.2f (%.2f to %.2f) | %d | %.2f |\n", p.name, parallelism,
				milliseconds(median), milliseconds(runs[0]), milliseconds(runs[rounds-1]),
				last[parallelism].rows/last[parallelism].commits, float64(median)/float64(base))
		}
	}
	return nil
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
