package trident

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/ops"
)

// Deliver returns a sink that calls f for each row, as a struct of the columns
// wanted, after the row has committed and in order.
//
// A call cannot be made atomic with the job's progress, so after a crash, or a stop in
// the middle of a batch, f may get some rows again. They come with the same id, which is
// unique to the row: pass it on as an idempotency key.
//
// An error is retried for as long as it takes, unless it is from [ops.Reject], which
// stops the job and names the row. The context ends when the job stops, which waits for f to return.
func Deliver[T any](f func(ctx context.Context, id string, row T) error) coordinator.Sink {
	return &callback[T]{f: f}
}

type callback[T any] struct {
	f func(context.Context, string, T) error
	// failed has, by sink name, the id of the row at which a Write failed, so that a retry repeats none before it.
	failed sync.Map
}

func (*callback[T]) Info() coordinator.SinkInfo {
	return coordinator.SinkInfo{Output: "a function", Unmarked: true}
}

func (c *callback[T]) Open(_ context.Context, spec coordinator.SinkSpec) (coordinator.Writer, error) {
	reader, err := batch.NewReader[T](spec.Schema)
	return &callbackWriter[T]{callback: c, name: spec.Name, reader: reader}, coordinator.Permanent(err)
}

type callbackWriter[T any] struct {
	*callback[T]
	name   string
	reader *batch.Reader[T]
}

func (*callbackWriter[T]) Marker(context.Context) (coordinator.Marker, error) {
	return coordinator.Marker{}, nil
}

func (w *callbackWriter[T]) Write(ctx context.Context, d coordinator.Delivery) error {
	stem := slices.Grow(fmt.Appendf(nil, "%s-%s-%d-", d.To.Incarnation, w.name, d.To.Txid), 20)
	id := func(i int) string { return string(strconv.AppendInt(stem, int64(d.Numbers[0][i]), 10)) }
	first := 0
	if failed, ok := w.failed.LoadAndDelete(w.name); ok {
		first = max(0, slices.IndexFunc(lo.Range(d.Rows[0].Len()), func(i int) bool { return id(i) == failed }))
	}
	var row, zero T
	for i := first; i < d.Rows[0].Len(); i++ {
		if err := ctx.Err(); err != nil {
			w.failed.Store(w.name, id(i))
			return err
		}
		row = zero
		if err := w.reader.Read(d.Rows[0], i, &row); err != nil {
			return &coordinator.RefusedRow{Index: i, Cause: err}
		}
		if err := w.f(ctx, id(i), row); ops.IsReject(err) {
			return &coordinator.RefusedRow{Index: i, Cause: err}
		} else if err != nil {
			w.failed.Store(w.name, id(i))
			return err
		}
	}
	return nil
}

func (*callbackWriter[T]) Close() error { return nil }
