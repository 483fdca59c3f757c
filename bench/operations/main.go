// Operations times every operation, format, sink and read against a plain count over the same keys, checks
// each answer, and lists the dearest first.
//
//	cd bench && go run ./operations
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"slices"
	"syscall"
	"time"

	"github.com/samber/lo"
)

var (
	rows    = flag.Int("rows", 2_000_000, "lines of input")
	few     = flag.Int("few", 1000, "keys in the first input, or 0 for none")
	many    = flag.Int("many", 200_000, "keys in the second input, or 0 for none")
	only    = flag.String("only", "", "a regular expression for the operations to run")
	rounds  = flag.Int("rounds", 3, "runs of each operation, of which the cheapest counts")
	profile = flag.String("profile", "", "a file for a CPU profile, which takes in the checks too")
	parent  = flag.String("dir", ".", "where the input and the state go")
	enough  = flag.Duration("enough", 2*time.Second, "an operation gets no more rounds once its runs and their checks have taken this long")
	port    = flag.Int("port", 19392, "the first of three ports on loopback, for Kafka and PostgreSQL")
	client  = flag.Bool("client", false, "be the HTTP client of another run, which gives the URLs on the standard input")
)

func main() {
	flag.Parse()
	if *client {
		if err := fetchAll(os.Stdin, os.Stdout); err != nil {
			log.Fatal(err)
		}
		return
	}
	dir, err := os.MkdirTemp(*parent, ".run-")
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(profiled(func() error { return compare(dir) }), os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

func profiled(call func() error) error {
	if *profile == "" {
		return call()
	}
	f, err := os.Create(*profile)
	if err != nil {
		return err
	}
	err = errors.Join(pprof.StartCPUProfile(f), call())
	pprof.StopCPUProfile()
	return errors.Join(err, f.Close())
}

func compare(dir string) (err error) {
	pattern, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	// The servers would outlive an interrupt, so that ends the comparison between two runs.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	s := newServers(dir, *port)
	defer func() { err = errors.Join(err, s.stop()) }()

	chosen := []operation{plainCount}
	var skipped []string
	for _, o := range slices.Concat(aggregators, functions, windows, stateful, changing, formats, compressions, topics, sinks, reads) {
		if !pattern.MatchString(o.name) {
			continue
		}
		if o.needs != nil {
			if err := o.needs(s); err != nil {
				skipped = append(skipped, fmt.Sprintf("Skipped %q: %v", o.name, err))
				continue
			}
		}
		chosen = append(chosen, o)
	}
	var results []result
	for _, keys := range lo.Uniq(lo.Compact([]int{*few, *many})) {
		measured, err := measureAll(ctx, chosen, keys, dir, s)
		if err != nil {
			return err
		}
		results = append(results, measured...)
	}
	printTable(results)
	for _, line := range skipped {
		fmt.Printf("\n%s\n", line)
	}
	return nil
}

// measureAll compares operations with the first of them, which gets every round.
func measureAll(ctx context.Context, operations []operation, keys int, parent string, s *servers) ([]result, error) {
	dir, err := os.MkdirTemp(parent, "input-")
	if err != nil {
		return nil, err
	}
	in, err := generate(filepath.Join(dir, "events.jsonl"), *rows, keys)
	if err != nil {
		return nil, err
	}
	results := make([]result, len(operations))
	for round := range max(1, *rounds) {
		for i, o := range operations {
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			if round > 0 && i > 0 && results[i].spent >= *enough {
				continue
			}
			m, err := o.run(in, s)
			if err != nil {
				return nil, fmt.Errorf("%s over %d keys: %w", o.name, keys, err)
			}
			results[i].add(m)
		}
	}
	for i, o := range operations {
		results[i].operation = o
		results[i].keys = keys
		results[i].count = results[0].perRow(results[0].best.CPU)
	}
	return results, os.RemoveAll(dir)
}
