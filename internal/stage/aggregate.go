package stage

import (
	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/core"
)

// Aggregate describes the bolt that aggregates within each batch. Without keys
// it must have one task.
type Aggregate struct {
	Grouping *Grouping
	Next     []Operator
}

// NewBolt returns one task.
func (a *Aggregate) NewBolt() core.Bolt {
	return &batchBolt{head: &aggregateHead{reducer: reducer{grouping: a.Grouping, operators: a.Next}}}
}

type aggregateHead struct {
	reducer
	keys keyIndex
}

func (h *aggregateHead) begin(*task) {
	h.reset()
	h.keys = keyIndex{}
}

func (h *aggregateHead) finish(w *work) error {
	if len(h.grouping.Keys) == 0 {
		none := batch.EncodeRows(nil, 1)
		h.keys.assign(nil, none, batch.Hash(nil, none))
	}
	sortByPlace(w.parts)
	groups := make([][]uint32, len(w.parts))
	for i, part := range w.parts {
		groups[i] = h.keys.assign(nil, part.Rows.Column(0), part.Rows.Column(1).Uints())
	}
	h.accs.init(h.keys.len())
	keys, _ := h.keys.take()
	state, err := h.reduce(w.parts, groups)
	if err != nil {
		return err
	}
	return h.pushResults(w, keys, state)
}

// reducer is the receiving end of a shuffle.
type reducer struct {
	buffered
	grouping  *Grouping
	operators []Operator

	layout Layout
	accs   accumulators
	next   fork
}

func (r *reducer) reset() {
	r.layout, r.accs, r.next = r.grouping.Layout(), newAccumulators(r.grouping), startAll(r.operators)
}

// reduce adds each part's rows to their groups, and returns the groups' state.
func (r *reducer) reduce(parts []data, groups [][]uint32) ([]*batch.Column, error) {
	for i, part := range parts {
		add := r.accs.add
		if part.Combined {
			add = r.accs.merge
		}
		if err := add(groups[i], part.Rows.Columns()[len(keyedSchema):]); err != nil {
			return nil, err
		}
	}
	return r.accs.state()
}

// pushResults runs the operators on each group's key and results.
func (r *reducer) pushResults(w *work, keys *batch.Column, state []*batch.Column) error {
	if len(r.next) == 0 {
		return nil
	}
	results, err := r.layout.rows(keys, state)
	if err != nil {
		return err
	}
	encoder := format.JSONEncoder()
	w.origin = func(row int) DeadLetter {
		text, err := encoder.AppendRow(nil, results, row)
		if err != nil {
			panic(err) // fails the batch, rather than lose the row
		}
		return DeadLetter{Row: string(text)}
	}
	if err := r.next.push(w, newRows(r.grouping.Outputs(), results.Columns(), sequence(results.Len()))); err != nil {
		return err
	}
	return r.next.finish(w)
}
