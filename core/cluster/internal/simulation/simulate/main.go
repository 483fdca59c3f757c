// Simulate builds and runs the simulation, from anywhere in the module. See package simulation.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

var (
	seed      = flag.Int("seed", 1, "the first schedule's seed")
	schedules = flag.Int("schedules", 1000, "how many schedules to run")
	processes = flag.Int("processes", runtime.GOMAXPROCS(0), "how many processes share the schedules")
	trace     = flag.Bool("trace", false, "print every step")
	without   = flag.String("without", "", "take out each of these safeguards in turn, and fail unless a schedule catches that: all, or some of "+strings.Join(safeguards, ","))
	keep      = flag.String("o", "", "only build the test program, into this folder, as for a profile or a debugger")
)

// safeguards are the names that Gale's code gives to failpoint.Without.
var safeguards = []string{
	"fence",       // a leader that has been replaced may append to the log
	"sync",        // writes to the store are not synced
	"marker",      // a job does not ask its sinks how far they have come
	"sink-marker", // a sink takes rows whatever its marker is
	"count",       // a task does not count a batch's tuples
	"pin",         // a read takes whichever batch each worker has
	"frontier",    // an operator's tasks do not agree how far a step goes
	"reached",     // an operator goes by the watermark even if one upstream has not reached that
	"resume",      // a sink that has a part of a batch gets all of it again
}

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "simulate:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	if *schedules < 1 || *processes < 1 {
		return errors.New("-schedules and -processes must be at least 1")
	}
	if *keep != "" {
		_, err := build(*keep)
		return err
	}
	dir, err := os.MkdirTemp("", "gale-simulation-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	program, err := build(dir)
	if err != nil {
		return err
	}
	if *without == "" {
		return prove(ctx, program)
	}
	names := strings.Split(*without, ",")
	if *without == "all" {
		names = safeguards
	}
	for _, name := range names {
		if err := disprove(ctx, program, name); err != nil {
			return fmt.Errorf("without the %s: %w", name, err)
		}
	}
	return nil
}

// share is about the most schedules that one process runs. Its memory grows with each, and it reports only at its end.
const share = 5000

func prove(ctx context.Context, program string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(*processes)
	n := min(max(*processes, *schedules/share), *schedules)
	for i := range n {
		from, to := *schedules*i/n, *schedules*(i+1)/n
		command := simulate(ctx, program, *seed+from, to-from)
		command.Stdout, command.Stderr = os.Stdout, os.Stderr
		group.Go(command.Run)
	}
	return group.Wait()
}

// verdict is how a schedule says that an answer was wrong, or that the job stopped or stalled. A panic does not count.
var verdict = regexp.MustCompile(`seed \d+ fails: .*`)

func disprove(ctx context.Context, program, name string) error {
	if !slices.Contains(safeguards, name) {
		return errors.New("there is no such safeguard; see -help")
	}
	command := simulate(ctx, program, *seed, *schedules)
	command.Args = append(command.Args, "-without="+name)
	output, err := command.CombinedOutput()
	if caught := verdict.Find(output); caught != nil {
		fmt.Printf("without the %s, %.300s\n", name, caught)
		return nil
	}
	return errors.Join(fmt.Errorf("none of %d schedules caught it:\n%s", *schedules, bytes.TrimSpace(output)), err)
}

func simulate(ctx context.Context, program string, first, n int) *exec.Cmd {
	command := exec.CommandContext(ctx, program, "-test.v", "-test.timeout=0", fmt.Sprint("-seed=", first), fmt.Sprint("-schedules=", n), fmt.Sprint("-trace=", *trace))
	command.Env = append(os.Environ(), "GOMAXPROCS=1", "GOGC=400", "GODEBUG=gcshrinkstackoff=1")
	// The stores' folders are real, and syncing them on a disk would take most of the time.
	if _, err := os.Stat("/dev/shm"); err == nil {
		command.Env = append(command.Env, "TMPDIR=/dev/shm", "GOTMPDIR=/dev/shm")
	}
	return command
}
