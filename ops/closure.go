package ops

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
)

var errNilFunc = errors.New("the function is nil")

// Filter keeps the rows for which keep returns true, given one column's value.
func Filter[T any](name string, keep func(T) bool) Function {
	return onColumn("Filter("+name+")", name, func(in batch.Schema) (Step, error) {
		return filterStep(in, keep)
	})
}

// Where keeps the rows for which keep returns true. T is a struct of the
// columns that it needs.
func Where[T any](keep func(T) bool) Function {
	return named("Where("+typeName[T]()+")", func(in batch.Schema) (Step, error) {
		return filterStep(in, keep)
	})
}

// Peek calls f for each row, as a struct of the columns that it needs, and
// passes the row on. After a failure f may see a row again.
func Peek[T any](f func(T)) Function {
	return named("Peek("+typeName[T]()+")", func(in batch.Schema) (Step, error) {
		if f == nil {
			return Step{}, errNilFunc
		}
		return filterStep(in, func(v T) bool {
			f(v)
			return true
		})
	})
}

// Apply appends the column to, computed from the column from.
func Apply[In, Out any](from, to string, f func(In) Out) Function {
	return onColumn("Apply("+from+" -> "+to+")", from, func(in batch.Schema) (Step, error) {
		if f == nil {
			return Step{}, errNilFunc
		}
		return rowStep(in, to, func(_ context.Context, v In, emit func(Out)) error {
			emit(f(v))
			return nil
		})
	})
}

// Row calls f for each row, as a struct of the columns that it needs. Each call
// of emit makes one output row: the input's columns, then Out's fields. A row
// that is rejected leaves none of its output behind. The context ends when the
// job is aborted; emit must not be used after f returns.
func Row[In, Out any](f func(ctx context.Context, in In, emit func(Out)) error) Function {
	return named("Row("+typeName[In]()+" -> "+typeName[Out]()+")", func(in batch.Schema) (Step, error) {
		if f == nil {
			return Step{}, errNilFunc
		}
		step, err := rowStep(in, "", f)
		step.Repeats = true
		if err == nil && len(step.Adds) == 1 && step.Adds[0].Name == "" {
			err = fmt.Errorf("it emits %s; emit a struct, whose fields name the new columns", typeName[Out]())
		}
		return step, err
	})
}

func typeName[T any]() string { return lo.CoalesceOrEmpty(reflect.TypeFor[T]().Name(), "struct") }

// named gives a function's step, and its errors, a name.
func named(name string, f Function) Function {
	return func(in batch.Schema) (Step, error) {
		step, err := f(in)
		if err != nil {
			err = fmt.Errorf("%s: %w", name, err)
		}
		step.Name = name
		return step, err
	}
}

// onColumn shows f only one column, of one of the kinds.
func onColumn(name, columnName string, f Function, kinds ...batch.Kind) Function {
	return named(name, func(in batch.Schema) (Step, error) {
		i, err := column(in, columnName, kinds...)
		if err != nil {
			step, _ := f(nil) // for its Adds
			return step, err
		}
		step, err := f(in[i : i+1])
		step.Reads = []int{i}
		return step, err
	})
}

// narrowReader finds the columns that T uses, and returns a reader of just those.
func narrowReader[T any](in batch.Schema) (*batch.Reader[T], []int, error) {
	wide, err := batch.NewReader[T](in)
	if err != nil {
		return nil, nil, err
	}
	reads := lo.Uniq(wide.Columns())
	reader, err := batch.NewReader[T](in.Select(reads))
	return reader, reads, err
}

func filterStep[T any](in batch.Schema, keep func(T) bool) (Step, error) {
	if keep == nil {
		return Step{}, errNilFunc
	}
	reader, reads, err := narrowReader[T](in)
	return Step{Reads: reads, Forgets: !slices.ContainsFunc(in.Select(reads), isText), NewRunner: func() Runner {
		values := &readAhead[T]{reader: reader}
		var rows []int32
		return func(_ context.Context, in *batch.Batch) (Output, error) {
			rows = slices.Grow(rows[:0], in.Len())[:in.Len()]
			kept := 0
			rejected, err := values.each(in, func(row *int, run []T) error {
				for i := range run {
					// Every row is written and only some are counted, so there is no branch to guess.
					rows[kept] = int32(*row)
					step := 0
					if keep(run[i]) {
						step = 1
					}
					kept += step
					*row++
				}
				return nil
			}, func(int) {})
			return Output{Rows: rows[:kept], Rejected: rejected}, err
		}
	}}, err
}

func rowStep[In, Out any](in batch.Schema, to string, f func(context.Context, In, func(Out)) error) (Step, error) {
	reader, reads, readErr := narrowReader[In](in)
	writer, writeErr := batch.NewWriter[Out](to)
	if writeErr != nil {
		return Step{}, errors.Join(readErr, writeErr)
	}
	return Step{Reads: reads, Adds: writer.Schema(), Forgets: !slices.ContainsFunc(in.Select(reads), isText), NewRunner: func() Runner {
		r := &rowRunner[In, Out]{f: f, in: readAhead[In]{reader: reader}, writer: lo.Must(batch.NewWriter[Out](to))}
		return r.run
	}}, readErr
}

// rowRunner holds the row's input and output in fields, so that neither escapes
// to the heap anew for each row.
type rowRunner[In, Out any] struct {
	f      func(context.Context, In, func(Out)) error
	in     readAhead[In]
	writer *batch.Writer[Out]

	row      int
	out      Out
	writeErr error
	rows     []int32
}

func (r *rowRunner[In, Out]) run(ctx context.Context, in *batch.Batch) (Output, error) {
	r.rows = r.rows[:0]
	emit := r.emit
	rejected, err := r.in.each(in, func(row *int, run []In) error {
		r.writeErr = nil
		for i := range run {
			r.row = *row
			if err := r.f(ctx, run[i], emit); err != nil {
				return err
			}
			if r.writeErr != nil {
				return Reject(r.writeErr)
			}
			*row++
		}
		return nil
	}, r.undo)
	if err != nil {
		r.writer.Truncate(0)
		return Output{}, err
	}
	return Output{Rows: r.rows, Columns: r.writer.Finish().Columns(), Rejected: rejected}, nil
}

func (r *rowRunner[In, Out]) emit(out Out) {
	r.out = out
	if err := r.writer.Write(&r.out); err != nil {
		r.writeErr = err
		return
	}
	r.rows = append(r.rows, int32(r.row))
}

func (r *rowRunner[In, Out]) undo(row int) {
	for len(r.rows) > 0 && int(r.rows[len(r.rows)-1]) == row {
		r.rows = r.rows[:len(r.rows)-1]
	}
	r.writer.Truncate(len(r.rows))
}
