package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/bench/internal/process"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

// operation is a job in which one thing stands out.
type operation struct {
	name string
	// needs, if set, says why this machine cannot run it.
	needs func(s *servers) error
	// setUp, if set, makes its input or its output before the clock starts.
	setUp func(j *job) error
	// build adds the steps, and returns what reads the job's answer once it has finished.
	build func(j *job) reading
	want  answer
	// within is how far off the answer may be, as a share of it.
	within float64
	// reads, if set, is timed in place of the job. It reads the finished job's table, and returns how many rows it got.
	reads func(j *job) (int, error)
	// serves has the job serve HTTP.
	serves bool
	plain  plainLoop
}

type reading func() (float64, error)

// job is what an operation is built on.
type job struct {
	*trident.Topology
	in      *input
	servers *servers
	// dir is for its state and its output.
	dir string
	// output names the topic or the SQL table that it writes.
	output  string
	running *trident.Job
	// table is what its reads read, and sum the total of what they got.
	table *trident.Table
	sum   int
}

func (j *job) events() *trident.Stream {
	return j.Stream("events", file.Lines(j.in.path), format.JSON[event]())
}

func (j *job) timed() *trident.Stream { return j.events().EventTime("time", time.Second) }

// count is the plain count, which every operation is compared with.
func count(s *trident.Stream) *trident.Table {
	return s.GroupBy("user").PersistentAggregate("counts", ops.Count().As("n"))
}

// sumOf reads the sum of a table's column n.
func sumOf(table *trident.Table) reading {
	return sumBy(table, func(row struct{ N float64 }) float64 { return row.N })
}

func sumBy[Row any](table *trident.Table, f func(Row) float64) reading {
	return func() (float64, error) {
		rows, _, err := trident.Rows[Row](context.Background(), table)
		return lo.SumBy(rows, f), err
	}
}

// squaresOf reads the sum of the squares of a table's column n.
func squaresOf(table *trident.Table) reading {
	return sumBy(table, func(row struct{ N float64 }) float64 { return row.N * row.N })
}

// lengthOf reads how many rows a stream has had.
func lengthOf(s *trident.Stream) reading {
	return sumOf(s.PersistentAggregate("length", ops.Count().As("n")))
}

// measurement is what one run cost for so many rows.
type measurement struct {
	process.Cost
	rows int
	// plain is the CPU time of the operation's plain loop.
	plain time.Duration
	// spent is how long it all took, with the check and without the set-up.
	spent time.Duration
}

// run measures the job and then its plain loop.
func (o operation) run(in *input, s *servers) (m measurement, err error) {
	j := &job{Topology: trident.New("operations"), in: in, servers: s, dir: filepath.Join(filepath.Dir(in.path), "job")}
	if err := os.Mkdir(j.dir, 0o755); err != nil {
		return m, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(j.dir)) }()
	if o.setUp != nil {
		if err := o.setUp(j); err != nil {
			return m, err
		}
	}
	began := time.Now()
	m, err = o.measure(j)
	if err == nil && o.plain.prepare != nil {
		m.plain, err = o.plain.measure(j)
	}
	m.spent = time.Since(began)
	return m, err
}

// measure returns what the job cost, from its start to its close, but for reading the answer.
// For an operation with reads, it returns what those cost.
func (o operation) measure(j *job) (measurement, error) {
	read := o.build(j)
	config := trident.Config{Dir: filepath.Join(j.dir, "state"), Finish: true, Logger: slog.New(slog.DiscardHandler)}
	if o.serves {
		config.HTTP = "127.0.0.1:0"
	}
	whole := measurement{rows: len(j.in.users)}
	runtime.GC()
	err := whole.Add(func() (err error) {
		j.running, err = j.Start(context.Background(), config)
		if err != nil {
			return err
		}
		return j.running.Wait()
	})
	if j.running == nil {
		return whole, err
	}
	if err != nil || o.reads == nil {
		err = errors.Join(err, o.check(j.in, read), whole.Add(j.running.Close))
		return whole, err
	}
	var reads measurement
	runtime.GC()
	err = reads.Add(func() (err error) {
		reads.rows, err = o.reads(j)
		return err
	})
	return reads, errors.Join(err, o.check(j.in, read), j.running.Close())
}

func (o operation) check(in *input, read reading) error {
	got, err := read()
	if err != nil {
		return err
	}
	if want := float64(o.want(in)); math.Abs(got-want) > o.within*want {
		return fmt.Errorf("it came to %.0f, not %.0f", got, want)
	}
	return nil
}
