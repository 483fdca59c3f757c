package stage

import (
	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
)

// Aggregate describes the bolt that aggregates within each batch. Without keys
// it must have one task.
type Aggregate struct {
	Grouping *Grouping
	Output   Output
}

// NewBolt returns one task.
func (a *Aggregate) NewBolt() core.Bolt { return &batchBolt{head: &aggregateHead{Aggregate: a}} }

type aggregateHead struct {
	*Aggregate
	buffered
	keys keyIndex
	accs accumulators
	out  output
}

func (h *aggregateHead) begin(*task) {
	h.keys, h.accs, h.out = keyIndex{}, newAccumulators(h.Grouping), h.Output.start()
}

func (h *aggregateHead) finish(w *work) error {
	ensureGroup(h.Grouping, &h.keys)
	state, err := h.accs.reduce(&h.keys, h.Grouping.inOrder(w.parts))
	if err != nil {
		return err
	}
	keys, _ := h.keys.take()
	return h.out.pushGroups(w, h.Grouping.Layout(), keys, state)
}

// ensureGroup gives an aggregate without keys its one group, even if there are no rows.
func ensureGroup(g *Grouping, keys *keyIndex) {
	if len(g.Keys) == 0 {
		keys.assign(nil, batch.EncodeRows(nil, 1), plainHash)
	}
}

// pushGroups ends a batch with each group's key and results.
func (o *output) pushGroups(w *work, layout Layout, keys *batch.Column, state []*batch.Column) error {
	if !o.wanted() {
		return nil
	}
	columns, err := layout.columns(keys, state)
	if err != nil {
		return err
	}
	return o.pushLast(w, columns, keys.Len(), nil)
}

// PartitionAggregate aggregates the rows that one task has of each batch.
type PartitionAggregate struct {
	Grouping *Grouping
	Output   Output
}

func (p *PartitionAggregate) start() operator {
	return &partitionAggregate{grouper: newGrouper(p.Grouping), out: p.Output.start()}
}

type partitionAggregate struct {
	grouper
	out output
}

func (p *partitionAggregate) push(w *work, r rows) error {
	r, keys := p.keysOf(w, r)
	_, err := p.combine(w, r, keys)
	return err
}

func (p *partitionAggregate) finish(w *work) error {
	c := p.combiner(w)
	ensureGroup(p.grouping, &c.keys)
	c.accs.init(c.keys.len())
	keys, _, state, err := p.drain(w)
	if err != nil {
		return err
	}
	return p.out.pushGroups(w, p.grouping.Layout(), keys, state)
}
