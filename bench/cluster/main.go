//go:build unix

// Cluster measures a job on "gale dev", which has one etcd and a folder for blobs: the rate of
// two workers beside one process on the same cores, the time to get over the loss of a
// worker, and what each batch costs. The settings are the defaults, and every result is checked.
//
//	cd bench && go run ./cluster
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
	"slices"
	"strings"
	"syscall"
)

// A plan says how much to measure.
type plan struct {
	parts  []string
	rounds int
	// rows is the input for the rate, at each number of keys.
	rows int
	keys []int
	// storedKeys is the state that a lost worker had a share of.
	storedKeys int
	// batches is how many the costs are taken over, at each number of workers.
	batches int
	workers []int
}

func main() {
	p := plan{keys: []int{1000, 1_000_000}, workers: []int{2, 4, 8}}
	parts := flag.String("parts", "rate,recovery,costs", "what to measure")
	flag.IntVar(&p.rounds, "rounds", 3, "runs of each rate and each recovery")
	flag.IntVar(&p.rows, "rows", 10_000_000, "lines of input for the rate")
	flag.IntVar(&p.storedKeys, "stored-keys", 1_000_000, "keys in the job that loses a worker")
	flag.IntVar(&p.batches, "batches", 2000, "batches for the costs")
	parent := flag.String("dir", ".", "where the input and the cluster go; on a disk, not in memory, or commits cost nothing")
	flag.Parse()
	p.parts, p.rounds, p.batches = strings.Split(*parts, ","), max(1, p.rounds), max(1, p.batches)
	dir, err := os.MkdirTemp(*parent, ".run-")
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = errors.Join(measure(ctx, os.Stdout, dir, p), os.RemoveAll(dir))
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func measure(ctx context.Context, w io.Writer, dir string, p plan) (err error) {
	parts := map[string]func(*bench, context.Context, io.Writer, plan) error{"rate": (*bench).rate, "recovery": (*bench).recovery, "costs": (*bench).costs}
	if i := slices.IndexFunc(p.parts, func(name string) bool { return parts[name] == nil }); i >= 0 {
		return fmt.Errorf("there is no part %q; choose among rate, recovery and costs", p.parts[i])
	}
	b, err := start(ctx, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.stop()) }()
	for _, name := range p.parts {
		if err := parts[name](b, ctx, w, p); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		fmt.Fprintln(w)
	}
	return nil
}
