// Package firstn keeps the first rows of each batch by a column.
package firstn

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/task"
)

// FirstN describes the operator, which has one task. Its input has its order, and is the Output's columns and then By.
type FirstN struct {
	N          int
	By         batch.Field
	Descending bool
	Output     task.Output
}

// Bolt implements task.Spec.
func (f *FirstN) Bolt(budget *task.Budget) func() core.Bolt {
	return operator.Bolt(budget, operator.State{}, func(c *operator.Context) operator.Operator {
		return &firstN{FirstN: f, out: c.Emitter(&f.Output)}
	})
}

type firstN struct {
	*FirstN
	out *task.Emitter
}

func (f *firstN) Process(b *operator.Batch) error {
	all := b.Parts.Merge(append(f.Output.Columns.Schema(), f.By))
	passed := len(f.Output.Columns)
	by := all.Rows.Column(passed)
	ranks := col.Build(all.Len(), func(dst []byte, row int) []byte { return by.AppendOrdered(dst, row, f.Descending) })
	picked := col.Sequence(all.Len())
	slices.SortFunc(picked, func(a, b int32) int {
		return cmp.Or(bytes.Compare(ranks.Bytes(int(a)), ranks.Bytes(int(b))), cmp.Compare(a, b))
	})
	first := all.Gather(picked[:min(f.N, len(picked))])
	return f.out.Emit(b.Work, task.Emission{Columns: first.Rows.Columns()[:passed], Len: first.Len(), Marks: first.Marks})
}
