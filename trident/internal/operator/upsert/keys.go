package upsert

import (
	"context"
	"fmt"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
)

// RequireKey returns a function that makes a dead letter of each row with a null in one of some columns.
func RequireKey(table string, names []string) ops.Function {
	return func(in batch.Schema) (ops.Step, error) {
		step := ops.Step{Name: "Table(" + table + ")", KeepsAll: true, Forgets: true, NewRunner: func() ops.Runner { return requireKey }}
		for _, name := range names {
			if i, err := in.Index(name); err == nil { // the table reports one that is not there
				step.Reads = append(step.Reads, i)
			}
		}
		return step, nil
	}
}

func requireKey(_ context.Context, keys *batch.Batch) (out ops.Output, _ error) {
	out.Rows = make([]int32, 0, keys.Len())
	for row := range keys.Len() {
		null := slices.IndexFunc(keys.Columns(), func(c *batch.Column) bool { return c.IsNull(row) })
		if null < 0 {
			out.Rows = append(out.Rows, int32(row))
			continue
		}
		cause := fmt.Errorf("it has no key: %s is null or missing (Debezium's events need its own format)", keys.Schema()[null].Name)
		out.Rejected = append(out.Rejected, batch.Refusal{Index: row, Cause: cause})
	}
	return out, nil
}
