// Spread shows how evenly a job at parallelism 32 shares its CPU time among its goroutines. The busiest
// one's share limits how many cores the job can use.
//
//	cd bench && go run ./spread
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
)

var (
	rows        = flag.Int("rows", 32_000_000, "lines of input, in all files")
	files       = flag.Int("files", 32, "gzipped files of input")
	keys        = flag.Int("keys", 10_000, "keys")
	parallelism = flag.Int("parallelism", 32, "tasks in each stage")
	top         = flag.Int("top", 5, "how many goroutines to list")
	parent      = flag.String("dir", ".", "where the input, the state and the output go")
)

func main() {
	flag.Parse()
	if min(*rows, *files, *keys, *parallelism, *top) < 1 {
		log.Fatal("-rows, -files, -keys, -parallelism and -top must each be at least 1")
	}
	dir, err := os.MkdirTemp(*parent, ".run-")
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(measure(dir), os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

func measure(dir string) error {
	want, err := generate(dir, *files, *rows, *keys)
	if err != nil {
		return err
	}
	tracePath := filepath.Join(dir, "trace")
	cost, err := record(tracePath, func() error { return runJob(dir, *parallelism) })
	if err != nil {
		return err
	}
	if err := check(dir, want); err != nil {
		return err
	}
	goroutines, err := attribute(tracePath)
	if err != nil {
		return err
	}
	fmt.Printf("%d rows in %d files at parallelism %d took %.1f s of CPU. The result is right.\n", *rows, *files, *parallelism, cost.CPU.Seconds())
	return report(goroutines, *top)
}
