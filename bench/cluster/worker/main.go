// Worker counts and sums a log of requests by user, alone or as a worker of a cluster.
// It prints what that took as JSON, and the process that read the file also writes the table.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"os"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

type request struct {
	User  string
	Bytes int64
}

// timed is a source that notes when it was first opened, which is when start-up is over.
type timed struct {
	coordinator.Source
	opened atomic.Pointer[time.Time]
}

func (s *timed) Open(ctx context.Context, share coordinator.Share) (coordinator.Reader, error) {
	s.opened.CompareAndSwap(nil, new(time.Now()))
	return s.Source.Open(ctx, share)
}

func main() {
	var config trident.Config
	input, output := flag.String("input", "", "the log"), flag.String("output", "", "where the table goes")
	flag.StringVar(&config.Dir, "state", "", "the state's folder, for a process that runs alone")
	flag.IntVar(&config.BatchRows, "batch-rows", 0, "the most records in a batch")
	flag.Parse()
	if err := run(context.Background(), config, *input, *output); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, config trident.Config, input, output string) (err error) {
	counts := &meter{counts: map[string]int64{}}
	if joined := cluster.FromEnv(); joined != nil {
		config.Cluster = meteredCluster{joined, counts}
	}
	t, source := trident.New("requests"), &timed{Source: file.Lines(input)}
	users := t.Stream("requests", source, format.JSON[request]()).GroupBy("user").PersistentAggregate("users", ops.Count(), ops.Sum("bytes"))
	job, err := t.Run(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, job.Close()) }()

	opened := source.opened.Load()
	if opened != nil {
		counts.add("nanoseconds", int(time.Since(*opened)))
		counts.add("batches", int(job.Stats().Txid))
	}
	if err := json.NewEncoder(os.Stdout).Encode(counts.read()); err != nil || opened == nil {
		return err
	}
	return writeTable(ctx, users, output)
}

func writeTable(ctx context.Context, users *trident.Table, path string) error {
	rows, _, err := trident.Rows[struct {
		User       string
		Count, Sum int64
	}](ctx, users)
	if err != nil {
		return err
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(f)
	for encoder := json.NewEncoder(out); len(rows) > 0 && err == nil; rows = rows[1:] {
		err = encoder.Encode(rows[0])
	}
	return errors.Join(err, out.Flush(), f.Close())
}
