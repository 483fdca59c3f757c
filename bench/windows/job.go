package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

const topN = 10

// runTop counts by user in windows, with durable commits, and checks the top 10 of the
// windows that are kept. It calls during, if that is set, while the job runs.
func runTop(in *input, dir string, window ops.Window, keep time.Duration, during func(*trident.Job)) (took time.Duration, err error) {
	t := trident.New("windows")
	counts := t.Stream("events", file.Lines(in.path), format.JSON[event]()).EventTime("time", time.Second).
		GroupBy("user").Window(window).PersistentAggregate("counts", ops.Count())
	if keep > 0 {
		counts.Keep(keep)
	}
	top := counts.TopN("top", topN, "count")

	ctx, began := context.Background(), time.Now()
	job, err := t.Start(ctx, trident.Config{Dir: dir})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, job.Close(), os.RemoveAll(dir)) }()
	if during != nil {
		during(job)
	}
	if err := job.Wait(); err != nil {
		return 0, err
	}
	took = time.Since(began)
	rows, _, err := trident.Rows[result](ctx, top)
	if err != nil {
		return 0, err
	}
	return took, in.check(rows, window.Size, topN)
}
