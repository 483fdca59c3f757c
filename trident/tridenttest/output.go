package tridenttest

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
)

// Output stands in for a sink. Like a real one it keeps a marker, so it has each
// row once whatever happens to the job. It is also the smallest example of a
// [coordinator.Sink].
type Output[T any] struct {
	mu     sync.Mutex
	rows   []T
	marker coordinator.Marker
}

// NewOutput returns an empty output of structs of the columns wanted. For a change stream they need a
// bool field with the tag `gale:"_deleted"`.
func NewOutput[T any]() *Output[T] { return new(Output[T]) }

// Rows returns all that has been written, in order.
func (o *Output[T]) Rows() []T {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.rows)
}

// Sink returns the output as a sink, for one stream.
func (o *Output[T]) Sink() coordinator.Sink { return sink[T]{o} }

type sink[T any] struct{ *Output[T] }

func (sink[T]) Info() coordinator.SinkInfo {
	return coordinator.SinkInfo{Output: "a test's output", Deletes: true}
}

func (sink[T]) CheckColumns(spec coordinator.SinkSpec) error {
	return coordinator.CheckReadsDeletes[T](spec)
}

func (s sink[T]) Open(_ context.Context, spec coordinator.SinkSpec) (coordinator.Writer, error) {
	reader, err := batch.NewReader[T](spec.Schema)
	return writer[T]{s.Output, reader}, coordinator.Permanent(err)
}

type writer[T any] struct {
	*Output[T]
	reader *batch.Reader[T]
}

func (w writer[T]) Marker(context.Context) (coordinator.Marker, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.marker, nil
}

func (w writer[T]) Write(_ context.Context, d coordinator.Delivery) error {
	var rows []T
	for _, b := range d.Rows {
		for i := range b.Len() {
			var row T
			if err := w.reader.Read(b, i, &row); err != nil {
				return &coordinator.RefusedRow{Index: len(rows), Cause: err}
			}
			rows = append(rows, row)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.marker != d.From {
		return fmt.Errorf("the marker is at %v, not %v", w.marker, d.From)
	}
	w.rows, w.marker = append(w.rows, rows...), d.To
	return nil
}

func (writer[T]) Close() error { return nil }
