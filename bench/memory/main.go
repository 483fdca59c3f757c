// Memory measures the peak memory of jobs whose work comes all at once: a backfill, mass
// expiry, a hot key, a wide fan-out, large values. Each runs in a process of its own, with
// a budget of 64 MiB and Go's default GOGC, and its result is checked.
//
//	cd bench && go run ./memory
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/galestream/gale/bench/internal/process"
)

const mib = 1 << 20

// budget is every job's Config.Memory.
const budget = 64 * mib

type settings struct {
	scale float64
	// A job fails the benchmark if its peak reaches limitMiB, and is killed past capMiB.
	limitMiB, capMiB int64
	// profiles is the folder for heap profiles, or empty for none.
	profiles string
	// checkout has the Gale that is measured, or is empty for this one.
	checkout string
	// program runs the jobs that use the library. It is a build of this package.
	program string
}

func main() {
	if isChild() {
		childMain()
		return
	}
	var s settings
	flag.Float64Var(&s.scale, "scale", 1, "multiplies the input, as in 0.1 or 10")
	flag.Int64Var(&s.limitMiB, "limit", 512, "the `MiB` that a job must stay under")
	flag.Int64Var(&s.capMiB, "cap", 2048, "kill a job that passes so many `MiB`")
	flag.StringVar(&s.profiles, "profile", "", "keep a heap profile of each job's peak in this `folder`")
	patterns := flag.String("workloads", "*", "names or patterns, with commas between them")
	parent := flag.String("dir", ".", "where the input and the state go")
	flag.StringVar(&s.checkout, "checkout", "", "measure the Gale in this `folder` (default: this checkout)")
	flag.Usage = usage
	flag.Parse()

	chosen, err := choose(*patterns)
	if err != nil {
		log.Fatal(err)
	}
	if s.scale <= 0 {
		log.Fatal("-scale must be above 0")
	}
	if err := run(s, chosen, *parent); err != nil {
		log.Fatal(err)
	}
}

func usage() {
	flag.PrintDefaults()
	out := flag.CommandLine.Output()
	fmt.Fprintln(out, "\nThe workloads, at a scale of 1:")
	for _, w := range workloads {
		fmt.Fprintf(out, "  %-16s %s\n", w.name, w.about)
	}
}

func choose(patterns string) ([]workload, error) {
	var chosen []workload
	for pattern := range strings.SplitSeq(patterns, ",") {
		others := func(w workload) bool {
			matched, _ := path.Match(pattern, w.name) // A malformed pattern matches nothing.
			return !matched
		}
		matching := slices.DeleteFunc(slices.Clone(workloads), others)
		if len(matching) == 0 {
			return nil, fmt.Errorf("no workload matches %q; -help lists them", pattern)
		}
		chosen = append(chosen, matching...)
	}
	return chosen, nil
}

func run(s settings, chosen []workload, parent string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	parent, err = filepath.Abs(parent)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(parent, ".run-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	if s.checkout == "" {
		s.program, err = os.Executable()
	} else {
		s.program, err = process.BuildFrom(s.checkout, dir, "github.com/galestream/gale/bench/memory")
	}
	if err != nil {
		return err
	}
	return measureAll(ctx, s, chosen, dir, os.Stdout)
}

// measureAll prints a table, and goes on after a workload that fails.
func measureAll(ctx context.Context, s settings, chosen []workload, dir string, out io.Writer) error {
	fmt.Fprintln(out, "| Workload | Scale | Peak MiB | CPU seconds | Seconds | Result |\n|---|---|---|---|---|---|")
	var failures []error
	for _, w := range chosen {
		t := &trial{settings: s, name: w.name, dir: filepath.Join(dir, "trial"), out: out}
		if err := t.perform(ctx, w); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", w.name, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	return errors.Join(failures...)
}
