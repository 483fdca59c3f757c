package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"runtime/metrics"
	"runtime/pprof"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident"
)

// childArgument, followed by a jobSpec in JSON, makes this program run that job and print its result.
const childArgument = "job"

type jobSpec struct {
	// Job is a key of jobs.
	Job string
	// Broker is the address of Kafka, for a job that reads a topic.
	Broker string
	// Now is the time at which the clock stands still, for a job with expiry.
	Now time.Time
	// Profile is the file for a heap profile, or empty for none.
	Profile string
}

// jobs run in the child, whose working folder is the trial's.
var jobs = map[string]func(context.Context, jobSpec) (result any, err error){
	"backfill-files":  backfillFilesJob,
	"backfill-topic":  backfillTopicJob,
	"backfill-timers": backfillTimersJob,
	"expiry":          expiryJob,
	"hot-join":        hotJoinJob,
	"sliding":         slidingJob,
	"sketches":        sketchesJob,
	"long-keys":       longKeysJob,
	"zstd":            zstdJob,
}

func isChild() bool { return len(os.Args) == 3 && os.Args[1] == childArgument }

func childMain() {
	var spec jobSpec
	if err := json.Unmarshal([]byte(os.Args[2]), &spec); err != nil {
		log.Fatal(err)
	}
	if spec.Profile != "" {
		go profilePeak(spec.Profile)
	}
	result, err := jobs[spec.Job](context.Background(), spec)
	if err != nil {
		log.Fatal(err)
	}
	if err := json.NewEncoder(os.Stdout).Encode(result); err != nil {
		log.Fatal(err)
	}
}

// profilePeak writes a heap profile whenever the live heap is a tenth above that of the
// last one, so that a child that is killed leaves one too. It runs until the process ends.
func profilePeak(path string) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	var profiled uint64
	for range time.Tick(20 * time.Millisecond) {
		metrics.Read(live)
		size := live[0].Value.Uint64()
		if size <= profiled+profiled/10 {
			continue
		}
		profiled = size
		var profile bytes.Buffer
		if err := pprof.WriteHeapProfile(&profile); err != nil {
			log.Fatal(err)
		}
		if err := os.WriteFile(path+".new", profile.Bytes(), 0o644); err != nil {
			log.Fatal(err)
		}
		if err := os.Rename(path+".new", path); err != nil {
			log.Fatal(err)
		}
	}
}

func jobConfig() trident.Config { return trident.Config{Dir: "state", Memory: budget} }

// finish runs a job to the end of its input, and closes all its windows.
func finish(ctx context.Context, t *trident.Topology) error {
	config := jobConfig()
	config.Finish = true
	job, err := t.Run(ctx, config)
	if err != nil {
		return err
	}
	return job.Close()
}

// runAndScan runs a job to the end of its input, and then passes each row of a table to f.
func runAndScan[Row any](ctx context.Context, t *trident.Topology, config trident.Config, table *trident.Table, f func(Row)) error {
	job, err := t.Run(ctx, config)
	if err != nil {
		return err
	}
	_, err = table.Scan(ctx, func(rows *batch.Batch) error {
		reader, err := batch.NewReader[Row](rows.Schema())
		if err != nil {
			return err
		}
		for i := range rows.Len() {
			var row Row
			if err := reader.Read(rows, i, &row); err != nil {
				return err
			}
			f(row)
		}
		return nil
	})
	return errors.Join(err, job.Close())
}
