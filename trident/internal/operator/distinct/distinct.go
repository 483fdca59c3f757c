// Package distinct passes on the first row of each key, and drops the others for as long as it remembers the key.
package distinct

import (
	"slices"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/task"
)

// Distinct describes the operator. A key's value is table.ExpiresField. The input is the Output's columns, with their order.
type Distinct struct {
	State    operator.State
	Remember time.Duration
	Output   task.Output
}

// Bolt implements task.Spec.
func (d *Distinct) Bolt(budget *task.Budget) func() core.Bolt {
	return operator.Bolt(budget, d.State, func(c *operator.Context) operator.Operator {
		return &distinct{Distinct: d, values: c.Values(), timers: c.ClockTimers(), out: c.Emitter(&d.Output)}
	})
}

type distinct struct {
	*Distinct
	values *keyed.Values
	timers *keyed.Timers
	out    *task.Emitter
}

func (d *distinct) Process(b *operator.Batch) error {
	rows := b.Parts.Merge(d.Output.Columns.Schema())
	touched, err := d.values.Load(b.Work, rows.StateKeys(), keyed.KeysOf(b.Due))
	if err != nil {
		return err
	}
	stored, err := batch.DecodeRows(d.State.Layout.State, touched.Values)
	if err != nil {
		return d.values.Wrap(err)
	}
	expires := slices.Clone(stored[0].Ints())
	forgotten := make([]bool, len(expires))
	for g := range forgotten {
		forgotten[g] = stored[0].IsNull(g) || expires[g] <= b.Now
	}
	var first []int32
	for row, g := range touched.Groups[0] {
		if !forgotten[g] {
			continue
		}
		first = append(first, int32(row))
		forgotten[g] = false
		expires[g] = b.Now + int64(d.Remember)
		d.timers.Set(keyed.Timer{At: expires[g], Shard: state.ShardOf(rows.Hashes.Uints()[row]), Key: touched.Keys.Bytes(int(g))})
	}
	passed := task.Emission{Columns: col.Gather(rows.Rows.Columns(), first), Len: len(first), Marks: task.GatherMarks(rows.Marks, first)}
	if err := d.out.Emit(b.Work, passed); err != nil {
		return err
	}
	values := batch.EncodeRows([]*batch.Column{col.Times(expires)}, len(expires))
	return d.values.Write(b.Work, col.NullWhere(values, forgotten))
}
