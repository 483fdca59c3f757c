package changes

import (
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyindex"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/task"
)

// The sides of Marked's input.
const (
	addedSide = iota
	removedSide
)

// Marked describes the operator that makes a change stream ready for a sink. Its output has one
// more column than its input, which says whether the row is deleted.
//
// The input comes by identity, unless the stream is Keyed. It then comes by that key, and a removal is left out when a row with that key is added. So
// the sink gets an update as one row that replaces another, and at most one row for a key in each batch.
type Marked struct {
	State  operator.State
	Keyed  bool
	Output task.Output
}

// Bolt implements task.Spec.
func (m *Marked) Bolt(budget *task.Budget) func() core.Bolt {
	return operator.Bolt(budget, m.State, func(c *operator.Context) operator.Operator {
		return &marked{Marked: m, out: c.Emitter(&m.Output)}
	})
}

type marked struct {
	*Marked
	out   *task.Emitter
	added keyindex.Index
}

func (m *marked) Process(b *operator.Batch) error {
	b.Parts.SortByPlace()
	added, removed := b.Parts.OnSide(addedSide), b.Parts.OnSide(removedSide)
	if m.Keyed && len(removed) > 0 {
		m.dropReplaced(removed, added)
	}
	for _, part := range slices.Concat(removed, added) {
		deleted := col.Of(batch.Bool, slices.Repeat([]bool{part.Side == removedSide}, part.Len()), (*batch.Builder).AppendBool)
		columns := append(slices.Clip(part.Rows.Columns()), deleted)
		if err := m.out.Emit(b.Work, task.Emission{Columns: columns, Len: part.Len()}); err != nil {
			return err
		}
	}
	return nil
}

func (m *marked) dropReplaced(removed, added task.Parts) {
	defer m.added.Take()
	for _, part := range added {
		m.added.AssignHashed(part.StateKeys())
	}
	for i, part := range removed {
		isReplaced := func(row int32) bool { return m.added.Find(part.Keys.Bytes(int(row))) >= 0 }
		removed[i] = part.Gather(slices.DeleteFunc(col.Sequence(part.Len()), isReplaced))
	}
}
