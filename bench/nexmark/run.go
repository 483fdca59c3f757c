package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/galestream/gale/bench/nexmark/internal/events"
	"github.com/galestream/gale/bench/nexmark/internal/queries"
	"github.com/galestream/gale/kafka"
	"github.com/galestream/gale/trident/file"
)

// A measurement is of one query on one engine.
type measurement struct {
	// events is the number of those that were timed.
	events    int64
	wall, cpu time.Duration
	result    digest
}

func (m measurement) rate() float64 { return float64(m.events) / m.wall.Seconds() }

// cpuPerEvent is in microseconds.
func (m measurement) cpuPerEvent() float64 { return m.cpu.Seconds() * 1e6 / float64(m.events) }

type engine interface {
	name() string
	// measure runs a query over all events. It may write files to the folder, which does not exist yet.
	measure(ctx context.Context, q queries.Query, folder string) (measurement, error)
	// readFolder returns DuckDB's SQL for the rows that q10 has written to a folder.
	readFolder(folder string) string
}

// A checker knows the right results.
type checker struct {
	duckDB
	answers map[string]digest
}

func run(ctx context.Context, o options) (err error) {
	scratch := filepath.Join(o.work, "scratch")
	if err := errors.Join(os.RemoveAll(scratch), os.MkdirAll(scratch, 0o755)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	in, err := makeInput(o.work, events.Generator{Seed: o.seed, Gap: events.UsualGap}, o.events)
	if err != nil {
		return err
	}
	var check *checker
	if o.check {
		if check, err = newChecker(ctx, o, in); err != nil {
			return err
		}
	}

	gale := galeEngine{input: in, source: file.Lines(in.eventsFile), scratch: scratch, profile: o.profile}
	var address string
	if !o.fromFile {
		node, startErr := startBroker(ctx, o, in)
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, node.Stop()) }()
		address = node.Address
		gale.source = kafka.Topic([]string{address}, in.name, kafka.StopAtEnd())
	}
	var engines []engine
	if o.gale {
		engines = append(engines, gale)
	}
	if o.flink {
		flink, startErr := newFlink(ctx, o, in, address, scratch)
		if startErr != nil {
			return startErr
		}
		defer flink.stop()
		engines = append(engines, flink)
	}
	return runQueries(ctx, o.queries, engines, check, filepath.Join(scratch, "output"))
}

func newChecker(ctx context.Context, o options, in input) (*checker, error) {
	d, err := installDuckDB(ctx, o.work)
	if err != nil {
		return nil, err
	}
	answers, err := d.keptDigests(ctx, o.work, in, o.queries)
	return &checker{d, answers}, err
}

// runQueries goes on after a query that fails, which then has no figures.
func runQueries(ctx context.Context, chosen []queries.Query, engines []engine, check *checker, folder string) error {
	r := newReport(os.Stdout, engines)
	var failures []error
	for _, q := range chosen {
		row := make([]*measurement, len(engines))
		for i, e := range engines {
			m, err := e.measure(ctx, q, folder)
			if err == nil && check != nil {
				err = check.verify(ctx, q, e, &m, folder)
			}
			err = errors.Join(err, os.RemoveAll(folder))
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err != nil {
				log.Printf("%s on %s: %v", q.Name, e.name(), err)
				failures = append(failures, fmt.Errorf("%s failed on %s", q.Name, e.name()))
				continue
			}
			row[i] = &m
		}
		r.add(q, row)
	}
	r.finish()
	return errors.Join(failures...)
}

// verify also fills in the result of a query that writes a folder.
func (c *checker) verify(ctx context.Context, q queries.Query, e engine, m *measurement, folder string) error {
	if q.WritesFolder {
		read, err := c.ask(ctx, request{Questions: []question{{Name: q.Name, SQL: e.readFolder(folder)}}})
		if err != nil {
			return err
		}
		m.result = read[q.Name].digest
	}
	if want := c.answers[q.Name]; m.result != want {
		return fmt.Errorf("the result is %v, and DuckDB's is %v", m.result, want)
	}
	return nil
}
