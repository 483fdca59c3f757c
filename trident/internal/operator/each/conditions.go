package each

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/col"
)

// ConditionName returns that of the column which Conditions adds for a list.
func ConditionName(list int) string { return fmt.Sprint("#where", list) }

// Conditions returns a function that keeps every row. For each list of filters
// that is not empty, it adds a column that says whether the row passes them all.
func Conditions(lists [][]ops.Function) ops.Function {
	return func(in batch.Schema) (ops.Step, error) {
		step := ops.Step{Name: "the aggregators' Where", KeepsAll: true}
		var bound [][]ops.Step
		var errs []error
		for i, filters := range lists {
			if len(filters) == 0 {
				continue
			}
			step.Adds = append(step.Adds, batch.Field{Name: ConditionName(i), Type: batch.Bool})
			bound = append(bound, lo.Map(filters, func(f ops.Function, _ int) ops.Step {
				filter, err := bindFilter(f, in)
				errs = append(errs, err)
				step.Reads = lo.Union(step.Reads, filter.Reads)
				step.Calls = max(step.Calls, filter.Calls)
				return filter
			}))
		}
		step.NewRunner = func() ops.Runner { return newConditions(bound, step.Reads).run }
		return step, errors.Join(errs...)
	}
}

func bindFilter(f ops.Function, in batch.Schema) (ops.Step, error) {
	if f == nil {
		return ops.Step{}, errors.New("an aggregator's Where has a nil function")
	}
	step, err := f(in)
	if err == nil && (len(step.Adds) > 0 || step.Repeats) {
		err = fmt.Errorf("an aggregator's Where takes a filter, such as ops.Filter or ops.Where, and %s makes columns or rows", step.Name)
	}
	return step, err
}

// conditions has the filters of each column.
type conditions [][]filter

type filter struct {
	run ops.Runner
	// reads has indexes among the columns that all of the filters read.
	reads []int
}

func newConditions(bound [][]ops.Step, reads []int) conditions {
	return lo.Map(bound, func(steps []ops.Step, _ int) []filter {
		return lo.Map(steps, func(s ops.Step, _ int) filter {
			return filter{run: s.NewRunner(), reads: lo.Map(s.Reads, func(read, _ int) int { return slices.Index(reads, read) })}
		})
	})
}

func (c conditions) run(ctx context.Context, in *batch.Batch) (out ops.Output, _ error) {
	for _, filters := range c {
		passing := col.Sequence(in.Len())
		for _, f := range filters {
			rows := in.Select(f.reads)
			if len(passing) < in.Len() {
				rows = rows.Gather(passing)
			}
			kept, err := f.run(ctx, rows)
			if err != nil {
				return out, err
			}
			for _, refusal := range kept.Rejected {
				out.Rejected = append(out.Rejected, batch.Refusal{Index: int(passing[refusal.Index]), Cause: refusal.Cause})
			}
			passing = col.Pick(passing, kept.Rows)
		}
		passes := make([]bool, in.Len())
		for _, row := range passing {
			passes[row] = true
		}
		out.Columns = append(out.Columns, col.Of(batch.Bool, passes, (*batch.Builder).AppendBool))
	}
	out.Rows = col.Sequence(in.Len())
	if len(out.Rejected) > 0 {
		dropRejected(&out)
	}
	return out, nil
}

// dropRejected takes out the rows that any filter has rejected, and leaves one refusal for each.
func dropRejected(out *ops.Output) {
	slices.SortStableFunc(out.Rejected, func(a, b batch.Refusal) int { return cmp.Compare(a.Index, b.Index) })
	out.Rejected = slices.CompactFunc(out.Rejected, func(a, b batch.Refusal) bool { return a.Index == b.Index })
	for _, refusal := range out.Rejected {
		out.Rows[refusal.Index] = -1
	}
	out.Rows = slices.DeleteFunc(out.Rows, func(row int32) bool { return row < 0 })
	out.Columns = col.Gather(out.Columns, out.Rows)
}
