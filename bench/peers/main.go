// Peers measures Gale beside Apache Flink, Kafka Streams and Apache Storm, and checks every result.
// The README of the module has the method.
//
//	cd bench && go run ./peers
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
	"runtime"
	"strings"
	"syscall"
	"time"
)

type options struct {
	work, results, profile string
	workloads, engines     string
	against                string
	rounds, port           int
	scale                  float64
	warm, timed, load      time.Duration
	patience               time.Duration
	all, again, keep       bool
}

// records reports whether results go to the results file.
func (o options) records() bool { return o.profile == "" && o.against == "" }

func main() {
	var o options
	flag.StringVar(&o.workloads, "workloads", "*", "patterns, such as 'sum-*,q5', of: "+strings.Join(taskNames(), " "))
	flag.StringVar(&o.engines, "engines", "*", "patterns of: "+strings.Join(engineNames(), " "))
	flag.IntVar(&o.rounds, "rounds", 3, "runs of each engine on each workload")
	flag.BoolVar(&o.all, "all", false, "run every engine in every round, also those that are far behind or seldom matter")
	flag.Float64Var(&o.scale, "scale", 1, "a factor on the numbers of records and, below 1, on large numbers of keys and the live rate")
	flag.DurationVar(&o.warm, "warm", 10*time.Second, "the shortest warm-up; it goes on, up to three times as long, while the rate rises")
	flag.DurationVar(&o.timed, "time", 30*time.Second, "the shortest timed part, if the input lasts")
	flag.DurationVar(&o.load, "load", 2*time.Minute, "the time in which an engine must load a workload's keys")
	flag.DurationVar(&o.patience, "patience", 3*time.Minute, "how long an engine may make no progress")
	flag.StringVar(&o.work, "work", ".run-peers", "the work `folder`; on a disk, not in memory, or commits cost nothing")
	flag.StringVar(&o.results, "results", "", "the JSON Lines `file` that results are appended to (default results.jsonl in the work folder)")
	flag.BoolVar(&o.again, "again", false, "measure also what the results file has already; the newer result counts")
	flag.BoolVar(&o.keep, "keep", false, "keep topics and input files for the next run (about 90 GB for all)")
	flag.IntVar(&o.port, "port", 29092, "the broker's port on loopback; it also takes the next")
	flag.StringVar(&o.profile, "profile", "", "write profiles of Gale's timed parts to this `folder`, and record no results")
	flag.StringVar(&o.against, "against", "", "run only Gale, in turns with the Gale in this `folder`, print the ratios, and record no results")
	reportOnly := flag.Bool("report", false, "only make report.md and chart.svg, beside the results file")
	flag.Parse()
	log.SetFlags(log.Ltime)
	if o.results == "" {
		o.results = filepath.Join(o.work, "results.jsonl")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	switch {
	case flag.NArg() > 0 || o.rounds < 1 || o.scale <= 0:
		err = errors.New("give only flags, with -rounds and -scale above 0; see -help")
	case !*reportOnly:
		err = run(ctx, o)
	}
	if err == nil && o.records() {
		err = writeReport(os.Stdout, o.results, o.scale)
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, o options) (err error) {
	if runtime.GOOS != "linux" {
		return errors.New("the benchmark reads CPU time and memory from /proc, so it needs Linux")
	}
	b, err := newBench(o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.close()) }()
	if o.against != "" {
		return b.compareAll(ctx, os.Stdout)
	}
	if err := b.runAll(ctx); err != nil {
		return fmt.Errorf("%w; the same command goes on from here", err)
	}
	return nil
}
