package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

// aggregateName names both the job and its table.
const aggregateName = "aggregate"

func aggregateCommand() *cobra.Command {
	var flags aggregateFlags
	cmd := &cobra.Command{
		Use:   "aggregate --input FILE|GLOB|kafka://HOST:PORT/TOPIC [--by FIELDS] [--sum FIELD]",
		Short: "Count and sum JSON records by key, exactly once",
		Long: `Count and sum JSON records by key, exactly once.

Without --follow, it stops at the end that the input had at the start and prints
the whole table. With --state, the next run goes on from there, also after a
crash. SIGTERM or Ctrl-C commits the batches in flight and exits.`,
		Example: `  gale aggregate --input edits.json.gz --by channel --sum added
  gale aggregate --input 'logs/*.jsonl' --by status,request.method --state data
  gale aggregate --input kafka://localhost:9092/edits --by page --state data --follow`,
		Args: cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) error { return aggregate(cmd, &flags) }),
	}
	flags.declare(cmd)
	return cmd
}

func aggregate(cmd *cobra.Command, flags *aggregateFlags) error {
	if err := flags.check(); err != nil {
		return err
	}
	source, err := flags.source()
	if err != nil {
		return err
	}
	ctx, config := cmd.Context(), flags.config(logger(cmd))
	topology, table := flags.pipeline(source)
	fields := fieldCheck{source: source, fields: flags.fields(), config: config}
	if !flags.follow {
		if err := fields.require(ctx); err != nil {
			return err
		}
	}

	began := time.Now()
	job, err := topology.Start(ctx, config)
	if err != nil {
		return err
	}
	if flags.follow {
		config.Logger.Info("following", "input", source.Info().Input, "state", flags.state, "txid", job.Stats().Txid)
		watching, stop := context.WithCancel(ctx)
		var watcher sync.WaitGroup
		watcher.Go(func() { fields.warn(watching) })
		defer watcher.Wait()
		defer stop()
	}
	err = job.Wait()
	if err == nil && !flags.follow {
		err = printTable(ctx, cmd.OutOrStdout(), table)
	}
	if err == nil || job.RunStats().Records > 0 {
		err = errors.Join(err, summarize(cmd, job, flags.state, time.Since(began)))
	}
	if err = errors.Join(withAdvice(err), job.Close()); err != nil {
		return err
	}
	if n := job.RunStats().DeadLetters; n > 0 && !flags.follow {
		return exitError{exitDeadLetters, fmt.Errorf("the table leaves out %s", plural(n, "dead letter"))}
	}
	return nil
}

func withAdvice(err error) error {
	if errors.Is(err, trident.ErrWrongSchema) {
		return fmt.Errorf("%w\nCheck the input and the flags, or pass --skip-trial to go on regardless", err)
	}
	return err
}

func (f *aggregateFlags) pipeline(source coordinator.Source) (*trident.Topology, *trident.Table) {
	var fields []format.Field
	for _, key := range f.by {
		fields = append(fields, format.Field{Name: key, Type: batch.String, AsWritten: true})
	}
	aggregators := []ops.Aggregator{ops.Count()}
	if f.sum != "" {
		column := f.sum
		if slices.Contains(f.by, column) {
			column += " as a number"
		}
		fields = append(fields, format.Field{Name: column, Path: f.sum, Type: batch.DecimalType(f.scale)})
		aggregators = append(aggregators, ops.Sum(column))
	}
	t := trident.New(aggregateName)
	return t, t.Stream("input", source, format.JSONFields(fields...)).
		GroupBy(f.by...).
		PersistentAggregate(aggregateName, aggregators...)
}
