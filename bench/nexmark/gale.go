package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"runtime/pprof"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/bench/internal/process"
	"github.com/galestream/gale/bench/nexmark/internal/queries"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

var warnings = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))

// galeEngine runs Gale in this process.
type galeEngine struct {
	input            input
	source           coordinator.Source
	scratch, profile string
}

func (galeEngine) name() string { return "Gale" }

func (galeEngine) readFolder(folder string) string {
	return fmt.Sprintf(`SELECT "bid.auction", "bid.bidder", "bid.price", "bid.dateTime", "bid.extra", date + to_hours(hour::INT)
		FROM read_json(%s, hive_partitioning = true, columns = {"bid.auction": 'BIGINT', "bid.bidder": 'BIGINT',
			"bid.price": 'BIGINT', "bid.dateTime": 'TIMESTAMP', "bid.extra": 'VARCHAR'})`, quoteSQL(folder+"/*/*/*.jsonl"))
}

func (g galeEngine) measure(ctx context.Context, q queries.Query, folder string) (measurement, error) {
	m := measurement{events: g.input.count}
	cost, err := g.run(ctx, q, folder, func(rows *batch.Batch) { m.result.add(q, rows) })
	m.wall = cost.Wall
	m.cpu = cost.CPU
	return m, err
}

// run times a job from its start to its last commit and delivery. It passes the result to consume:
// a stream's rows as they are delivered, and a table's after the clock has stopped.
func (g galeEngine) run(ctx context.Context, q queries.Query, folder string, consume func(*batch.Batch)) (cost process.Cost, err error) {
	p := &queries.Pipeline{Topology: trident.New(q.Name), Events: g.source, SideInput: file.Lines(g.input.sideFile), Folder: folder}
	result := q.Build(p)
	if result.Stream != nil {
		result.Stream.To("result", &sink{consume: consume})
	}
	state := filepath.Join(g.scratch, "state")
	defer func() {
		err = errors.Join(err, os.RemoveAll(state))
		debug.FreeOSMemory() // so that the next job starts as in a new process
	}()

	var job *trident.Job
	err = g.profiled(q, func() error {
		return cost.Add(func() (err error) {
			job, err = p.Start(ctx, trident.Config{Dir: state, Finish: true, Logger: warnings})
			if err != nil {
				return err
			}
			return job.Wait()
		})
	})
	if job == nil {
		return cost, err
	}
	if dead := job.Stats().DeadLetters; dead > 0 {
		err = errors.Join(err, fmt.Errorf("%d records became dead letters", dead))
	}
	if err == nil && result.Table != nil {
		err = scan(ctx, result, consume)
	}
	return cost, errors.Join(err, job.Close())
}

func (g galeEngine) profiled(q queries.Query, do func() error) error {
	if g.profile == "" {
		return do()
	}
	if err := os.MkdirAll(g.profile, 0o755); err != nil {
		return err
	}
	f, err := os.Create(filepath.Join(g.profile, q.Name+".cpu.prof"))
	if err != nil {
		return err
	}
	if err := pprof.StartCPUProfile(f); err != nil {
		return errors.Join(err, f.Close())
	}
	err = do()
	pprof.StopCPUProfile()
	return errors.Join(err, f.Close())
}

func scan(ctx context.Context, result queries.Result, consume func(*batch.Batch)) error {
	var positions []int
	for _, name := range result.Columns {
		position, err := result.Table.Schema().Index(name)
		if err != nil {
			return err
		}
		positions = append(positions, position)
	}
	_, err := result.Table.Scan(ctx, func(rows *batch.Batch) error {
		consume(rows.Select(positions))
		return nil
	})
	return err
}
