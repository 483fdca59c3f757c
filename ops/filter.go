package ops

import (
	"context"
	"slices"

	"github.com/galestream/gale/batch"
)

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
		step, err := filterStep(in, func(v T) bool {
			f(v)
			return true
		})
		step.KeepsAll = true
		return step, err
	})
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
