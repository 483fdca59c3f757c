// Job is the program that the system tests run. It keeps a count and a sum for each user
// in the table "users", and can copy every row to a sink.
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
	"strings"
	"syscall"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/kafka"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

var (
	broker    = flag.String("broker", "", "Kafka's address; with it, the input and the output are topics")
	input     = flag.String("input", "", "a pattern of files, or a topic")
	output    = flag.String("output", "", "a folder, or a topic")
	by        = flag.String("by", "user", "the table's key")
	deletes   = flag.Bool("deletes", false, "a record with no value deletes its key")
	delay     = flag.Duration("delay", 0, "time to spend on each row")
	batchRows = flag.Int("batch-rows", 0, "the most records in a batch")
	memory    = flag.Int64("memory", 0, "the tables' budget in bytes")
	ballast   = flag.Int("ballast", 0, "bytes to add to every commit record")
	snapshots = flag.Int64("snapshot-every", 0, "about how many small batches lie between snapshots")
	traps     = flag.String("traps", "", "a folder of files that stop the job at the steps they are named after")
	urls      = flag.String("urls", "", "a folder in which to leave the job's URL, under its process id")
)

type event struct {
	N     int64  `json:"n"`
	User  string `json:"user"`
	Bytes int64  `json:"bytes"`
}

func build() *trident.Topology {
	t := trident.New("job")
	source, sink := file.Lines(*input, file.Follow()), file.Folder(*output, file.Every(100*time.Millisecond))
	if *broker != "" {
		source, sink = kafka.Topic([]string{*broker}, *input), kafka.Sink([]string{*broker}, *output)
	}
	if *ballast > 0 {
		source = ballasted{source, *ballast}
	}
	events := t.Stream("events", source, format.JSON[event]())
	if *deletes {
		events = events.Tombstones("user")
	}
	if *delay > 0 {
		events = events.Each(ops.Filter("n", func(int64) bool { time.Sleep(*delay); return true }))
	}
	events.GroupBy(*by).PersistentAggregate("users", ops.Count(), ops.Sum("bytes"))
	if *output != "" {
		events.To("copy", sink)
	}
	return t
}

// spring fails a step while there is a file STEP.fail. A file STEP catches the first
// worker to get there, which renames it to STEP.PID and waits until that has gone.
func spring(step string) error {
	trap := filepath.Join(*traps, strings.ReplaceAll(step, "/", "-"))
	if exists(trap + ".fail") {
		return errors.New("the test has this step fail")
	}
	if caught := fmt.Sprint(trap, ".", os.Getpid()); os.Rename(trap, caught) == nil {
		for exists(caught) {
			time.Sleep(10 * time.Millisecond)
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func run(ctx context.Context) error {
	config := trident.Config{Cluster: cluster.FromEnv(), BatchRows: *batchRows, Memory: *memory}
	if *urls != "" {
		config.HTTP = "127.0.0.1:0"
	}
	job, err := build().Start(ctx, config)
	if err != nil {
		return err
	}
	if *urls != "" {
		if err := os.WriteFile(filepath.Join(*urls, fmt.Sprint(os.Getpid())), []byte(job.URL()), 0o600); err != nil {
			return errors.Join(err, job.Close())
		}
	}
	return errors.Join(job.Wait(), job.Close())
}

func main() {
	flag.Parse()
	if *traps != "" {
		failpoint.Set(spring)
	}
	if *snapshots > 0 {
		limits.MinCheckpointCost = *snapshots * 256 << 10
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
