// Package batchagg aggregates within each batch, and remembers nothing.
package batchagg

import (
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/trident/internal/keyindex"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/shuffle"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// Aggregate describes the operator that aggregates a batch's rows by key. Without keys it must have one task.
type Aggregate struct {
	Grouping *shuffle.Grouping
	Output   task.Output
}

// Bolt implements task.Spec.
func (a *Aggregate) Bolt(budget *task.Budget) func() core.Bolt {
	return operator.Bolt(budget, operator.State{}, func(c *operator.Context) operator.Operator {
		return &aggregate{grouping: a.Grouping, layout: a.Grouping.Layout(), accs: shuffle.NewAccumulators(a.Grouping), out: c.Emitter(&a.Output)}
	})
}

type aggregate struct {
	grouping *shuffle.Grouping
	layout   table.Layout
	keys     keyindex.Index
	accs     shuffle.Accumulators
	out      *task.Emitter
}

func (a *aggregate) Process(b *operator.Batch) error {
	a.grouping.EnsureGroup(&a.keys)
	state, err := a.accs.Reduce(&a.keys, a.grouping.InOrder(b.Parts))
	if err != nil {
		return err
	}
	keys, _ := a.keys.Take()
	return operator.EmitRows(b.Work, a.out, &a.layout, keys, state)
}

// Partition describes the chained operator that aggregates the rows that one task has of each batch.
type Partition struct {
	Grouping *shuffle.Grouping
	Output   task.Output
}

// Open implements task.Chained.
func (p *Partition) Open() task.Consumer {
	return &partition{Combiner: shuffle.NewCombiner(p.Grouping), layout: p.Grouping.Layout(), out: p.Output.Open()}
}

type partition struct {
	*shuffle.Combiner
	layout table.Layout
	out    *task.Emitter
}

func (p *partition) Push(w *task.Work, r task.Rows) error {
	r, keys := p.KeysOf(w, r)
	return p.Add(w, r, keys)
}

func (p *partition) Flush(w *task.Work) error {
	keys, _, state, err := p.Drain(w)
	if err != nil {
		return err
	}
	if err := operator.EmitRows(w, p.out, &p.layout, keys, state); err != nil {
		return err
	}
	return p.out.Flush(w)
}
