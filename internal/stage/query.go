package stage

import (
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
)

// changesSide is the input on which a Query gets the entries that its table's batch wrote.
const changesSide = 1

// Query describes the bolt that looks rows up in a table. It waits for the
// batch's Prepare, so that the committed table is the previous batch's, and lays
// over it whatever changes it has been sent. In a DRPC call it reads the call's pin.
type Query struct {
	Table  string
	Store  *state.Store
	Layout Layout
	Calls  *Calls
	// All is set when each row, which then goes to every task, is joined with all the table's.
	All bool
	// Input is the first of the Output's columns.
	Input  Columns
	Output Output
}

// NewBolt returns one task.
func (q *Query) NewBolt() core.Bolt { return &batchBolt{head: &queryHead{Query: q}} }

type queryHead struct {
	*Query
	buffered
	out output
}

func (h *queryHead) begin(*task) { h.out = h.Output.start() }

func (h *queryHead) finish(w *work) error {
	if parts := onSide(w.parts, rowsSide); len(parts) > 0 {
		if err := h.answer(w, parts); err != nil {
			return err
		}
	}
	return h.out.next.finish(w)
}

func (h *queryHead) answer(w *work, parts []data) (err error) {
	var at view
	if w.task.serves() {
		at = h.Calls.view(w.id.Txid)
	} else {
		if at.pin, err = h.Store.Pin(); err != nil {
			return err
		}
		defer at.pin.Release()
		at.time = w.prepare.After
	}
	written := concat(onSide(w.parts, changesSide), slices.Concat(keyedSchema, changeSchema), false)
	c := &changes{keys: written.Column(0), values: written.Column(len(keyedSchema))}
	if h.All {
		return h.joinAll(w, parts, at, c)
	}
	sortByPlace(parts)
	return h.lookUp(w, parts, at, c)
}

func (h *queryHead) lookUp(w *work, parts []data, at view, c *changes) error {
	var index keyIndex
	groups := make([][]uint32, len(parts))
	for i, part := range parts {
		groups[i] = index.assignRows(part.Rows)
	}
	var unchanged keyList
	changed := make([]int, index.len())
	for g, hash := range index.hashes {
		if changed[g] = c.find(index.key(g)); changed[g] < 0 {
			unchanged.add(state.ShardOf(hash), index.key(g))
		}
	}
	committed, err := at.pin.GetAll(h.Table, unchanged.finish())
	if err != nil {
		return err
	}
	values, next := batch.NewBuilder(batch.Bytes), 0
	for _, i := range changed {
		if i >= 0 {
			appendValue(values, valueAt(c.values, i))
		} else {
			appendValue(values, valueAt(committed, next))
			next++
		}
	}
	state, err := batch.DecodeRows(h.Layout.State, values.Finish())
	for i := 0; i < len(parts) && err == nil; i++ {
		columns, picked := slices.Clone(parts[i].Rows.Columns()[len(keyedSchema):]), make([]int32, len(groups[i]))
		for row, g := range groups[i] {
			picked[row] = int32(g)
		}
		for _, result := range h.Layout.Results {
			columns = append(columns, state[result].Gather(picked))
		}
		w.place = parts[i].Place
		err = h.out.pushMarked(w, columns, len(picked), parts[i].Marks)
	}
	return err
}

func (h *queryHead) joinAll(w *work, parts []data, at view, c *changes) error {
	asking, marks := concatMarked(parts, h.Input.Schema(), false)
	scan := func(f func(keys, values *batch.Column) error) error {
		return at.pin.ScanPart(h.Table, w.task.Index(), w.task.peers(), f)
	}
	return c.over(scan, func(keys, values *batch.Column) error {
		return h.Layout.Rows(keys, values, at.time, func(rows *batch.Batch) error {
			for row := range int32(asking.Len()) {
				same := slices.Repeat([]int32{row}, rows.Len())
				columns := append(gatherAll(asking.Columns(), same), rows.Columns()...)
				if err := h.out.pushMarked(w, columns, rows.Len(), gatherMarks(marks, same)); err != nil {
					return err
				}
			}
			return nil
		})
	})
}
