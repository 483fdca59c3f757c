package trident

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/ops"
)

// Deliver returns a sink that calls f for each row, as a struct of the columns
// wanted, after the row has committed and in order.
//
// A call cannot be made atomic with the job's progress, so after a crash f may get the rows
// of about the last second again. They come with the same id, which is unique to the row:
// pass it on as an idempotency key. After a graceful stop the next run goes on from the next row.
//
// For a change stream, T needs a bool field with the tag `gale:"_deleted"`, which is true for a delete.
//
// An error is retried for as long as it takes, unless it is from [ops.Reject], which
// stops the job and names the row. The context ends when the job stops, which waits for f to return.
func Deliver[T any](f func(ctx context.Context, id string, row T) error) coordinator.Sink {
	return &callback[T]{f: f}
}

type callback[T any] struct {
	f func(context.Context, string, T) error
}

func (*callback[T]) Info() coordinator.SinkInfo {
	return coordinator.SinkInfo{Output: "a function", Unmarked: true, TakesParts: true, Deletes: true}
}

func (*callback[T]) CheckColumns(spec coordinator.SinkSpec) error {
	return coordinator.CheckReadsDeletes[T](spec)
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

// progressEvery is how often a slow function's progress is noted, which bounds what a crash repeats.
const progressEvery = time.Second

func (w *callbackWriter[T]) Write(ctx context.Context, d coordinator.Delivery) error {
	whole, _ := d.To.Split()
	stem := slices.Grow(fmt.Appendf(nil, "%s-%s-%d-", whole.Incarnation, w.name, whole.Txid), 20)
	turn, cancel := context.WithTimeout(ctx, progressEvery)
	defer cancel()
	var row, zero T
	for i, number := range d.Numbers[0] {
		if turn.Err() != nil {
			return &coordinator.PartialWrite{Rows: i, Cause: ctx.Err()}
		}
		row = zero
		if err := w.reader.Read(d.Rows[0], i, &row); err != nil {
			return &coordinator.PartialWrite{Rows: i, Cause: &coordinator.RefusedRow{Index: i, Cause: err}}
		}
		err := w.f(ctx, string(strconv.AppendInt(stem, int64(number), 10)), row)
		if err == nil {
			continue
		}
		if ops.IsReject(err) {
			err = &coordinator.RefusedRow{Index: i, Cause: err}
		}
		return &coordinator.PartialWrite{Rows: i, Cause: err}
	}
	return nil
}

func (*callbackWriter[T]) Close() error { return nil }
