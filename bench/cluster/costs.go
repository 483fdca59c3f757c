//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/galestream/gale/bench/internal/requests"
)

// A batch of so many rows is next to no work, and has keys for every task.
const smallBatch = 200

func (b *bench) costs(ctx context.Context, w io.Writer, p plan) (err error) {
	security, err := b.config.ClientTLS()
	if err != nil {
		return err
	}
	etcd, err := clientv3.New(clientv3.Config{Endpoints: b.config.Etcd.Endpoints, TLS: security})
	if err != nil {
		return err
	}
	defer func() { _ = etcd.Close() }() // it has only read

	fmt.Fprintf(w, "For each batch of %d rows, over %d of them back to back, less a run of one batch. Links and messages are between processes.\n\n", smallBatch, p.batches)
	fmt.Fprint(w, "| Workers | etcd writes | Bytes in the log | Blob puts | Deletes | Lists | Links opened | Messages | Milliseconds | Links in a run of one batch |\n",
		"|---|---|---|---|---|---|---|---|---|---|\n")
	for _, workers := range p.workers {
		short, shortErr := b.count(ctx, etcd, workers, 1)
		long, longErr := b.count(ctx, etcd, workers, 1+p.batches)
		if err := errors.Join(shortErr, longErr); err != nil {
			return fmt.Errorf("on %d workers: %w", workers, err)
		}
		each := func(what string) float64 {
			return float64(long[what]-short[what]) / float64(long["batches"]-short["batches"])
		}
		fmt.Fprintf(w, "| %d | %.2f | %.0f | %.2f | %.2f | %.3f | %.1f | %.1f | %.1f | %d |\n", workers, each("revisions"), each("log bytes"),
			each("puts"), each("deletes"), each("lists"), each("links"), each("messages"), each("nanoseconds")/1e6, short["links"])
	}
	return nil
}

// count runs so many small batches. Every write to etcd raises its revision by one.
func (b *bench) count(ctx context.Context, etcd *clientv3.Client, workers, batches int) (map[string]int64, error) {
	want, err := requests.Generate(b.in("input.jsonl"), batches*smallBatch, 1000)
	if err != nil {
		return nil, err
	}
	before, beforeErr := etcd.Get(ctx, "revision")
	o, runErr := b.run(ctx, workers, want, "-batch-rows", fmt.Sprint(smallBatch))
	after, afterErr := etcd.Get(ctx, "revision")
	if err := errors.Join(beforeErr, runErr, afterErr); err != nil {
		return nil, err
	}
	o.counts["revisions"] = after.Header.Revision - before.Header.Revision
	return o.counts, nil
}
