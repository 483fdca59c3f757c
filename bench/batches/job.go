package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/bench/internal/process"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

const (
	batchRows = 500
	keys      = 1000
	// warmBatches come before the timing. They bring every key, and open every shard.
	warmBatches = 40

	// A row comes every millisecond of event time, so a window closes in every twentieth batch.
	rowStep    = time.Millisecond
	windowSize = 10 * time.Second
	lateness   = time.Second
)

var epoch = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

type visit struct {
	Time time.Time
	User string
}

// A cell is a table's key. Its start is zero in a table without windows.
type cell struct {
	user  string
	start int64
}

type pipeline struct {
	name     string
	windowed bool
}

var pipelines = []pipeline{{name: "One table"}, {name: "Windows with a lateness", windowed: true}}

func (p pipeline) count(visits *trident.Stream) *trident.Table {
	if !p.windowed {
		return visits.GroupBy("user").PersistentAggregate("counts", ops.Count())
	}
	return visits.EventTime("time", lateness).
		GroupBy("user").Window(ops.Tumbling(windowSize)).
		PersistentAggregate("counts", ops.Count())
}

func (p pipeline) read(ctx context.Context, table *trident.Table) (map[cell]int, error) {
	counts := map[cell]int{}
	if !p.windowed {
		rows, _, err := trident.Rows[struct {
			User  string
			Count int
		}](ctx, table)
		for _, row := range rows {
			counts[cell{user: row.User}] = row.Count
		}
		return counts, err
	}
	rows, _, err := trident.Rows[struct {
		User  string
		Start time.Time `gale:"window_start"`
		Count int
	}](ctx, table)
	for _, row := range rows {
		counts[cell{user: row.User, start: row.Start.Unix()}] = row.Count
	}
	return counts, err
}

// An input is a growing file, and the table that it should give.
type input struct {
	pipeline pipeline
	file     *os.File
	random   *rand.Rand
	rows     int64
	want     map[cell]int
}

// grow appends some batches' rows in one write.
func (in *input) grow(batches int) error {
	var lines []byte
	for range batches * batchRows {
		at := epoch.Add(time.Duration(in.rows) * rowStep)
		c := cell{user: fmt.Sprintf("user-%04d", in.random.IntN(keys))}
		if in.pipeline.windowed {
			c.start = at.Truncate(windowSize).Unix()
		}
		lines = fmt.Appendf(lines, `{"time":%d,"user":"%s"}`+"\n", at.UnixMilli(), c.user)
		in.want[c]++
		in.rows++
	}
	_, err := in.file.Write(lines)
	return err
}

// catchUp returns once the job has committed the whole file.
func (in *input) catchUp(ctx context.Context, job *trident.Job) error {
	for job.Stats().Records < in.rows {
		if err := job.Sync(ctx); err != nil {
			return err
		}
	}
	return nil
}

// A sample is what a job has done and spent.
type sample struct {
	rows, commits int64
	cpu           time.Duration
}

func sampleOf(job *trident.Job) (sample, error) {
	stats := job.Stats()
	cpu, err := process.CPU(os.Getpid())
	return sample{rows: stats.Records, commits: int64(stats.Txid), cpu: cpu}, err
}

// measure runs a job in this process, and returns what it spent on some batches once it was warm.
func measure(ctx context.Context, parent string, p pipeline, parallelism, batches int) (_ sample, err error) {
	dir, err := os.MkdirTemp(parent, "job-")
	if err != nil {
		return sample{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	f, err := os.Create(filepath.Join(dir, "visits.jsonl"))
	if err != nil {
		return sample{}, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	in := &input{pipeline: p, file: f, random: rand.New(rand.NewPCG(1, 0)), want: map[cell]int{}}
	if err := in.grow(min(warmBatches, batches)); err != nil {
		return sample{}, err
	}

	t := trident.New("batches")
	table := p.count(t.Stream("visits", file.Lines(f.Name(), file.Follow()), format.JSON[visit]()))
	job, err := t.Start(ctx, trident.Config{Dir: filepath.Join(dir, "state"), Parallelism: parallelism, BatchRows: batchRows})
	if err != nil {
		return sample{}, err
	}
	defer func() { err = errors.Join(err, job.Close()) }()
	spent, err := timeBatches(ctx, job, in, batches)
	if err != nil {
		return sample{}, err
	}

	got, err := p.read(ctx, table)
	if err != nil {
		return sample{}, err
	}
	if !maps.Equal(got, in.want) {
		return sample{}, fmt.Errorf("the table is wrong; it has %d rows, and should have %d", len(got), len(in.want))
	}
	return spent, nil
}

func timeBatches(ctx context.Context, job *trident.Job, in *input, batches int) (sample, error) {
	if err := in.catchUp(ctx, job); err != nil {
		return sample{}, err
	}
	if err := in.grow(batches); err != nil {
		return sample{}, err
	}
	before, err := sampleOf(job)
	if err != nil {
		return sample{}, err
	}
	if err := in.catchUp(ctx, job); err != nil {
		return sample{}, err
	}
	after, err := sampleOf(job)
	if err != nil {
		return sample{}, err
	}
	if after.rows == before.rows {
		return sample{}, errors.New("the input was read before the timing began; raise -batches")
	}
	return sample{rows: after.rows - before.rows, commits: after.commits - before.commits, cpu: after.cpu - before.cpu}, nil
}
