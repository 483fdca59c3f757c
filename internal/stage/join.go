package stage

import (
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
)

// Join describes the bolt that joins two inputs within each batch. Its output
// is the keys, then each side's columns.
type Join struct {
	Keys  batch.Schema
	Sides [2]batch.Schema
	// Outer says, for each side, whether its rows without a match are kept.
	Outer  [2]bool
	Output Output
}

// NewBolt returns one task.
func (j *Join) NewBolt() core.Bolt { return &batchBolt{head: &joinHead{Join: j}} }

type joinHead struct {
	*Join
	buffered
	out output
}

func (h *joinHead) begin(*task) { h.out = h.Output.start() }

func (h *joinHead) finish(w *work) error {
	var sides [2]*batch.Batch
	for side, schema := range h.Sides {
		sides[side] = concat(onSide(w.parts, side), slices.Concat(keyedSchema, schema), false)
	}
	if err := h.match(sides, func(keys, others []*batch.Column, n int) error {
		return h.out.push(w, slices.Concat(keys, others), n)
	}); err != nil {
		return err
	}
	return h.out.next.finish(w)
}

// match joins keyed rows, and passes the result on in chunks.
func (j *Join) match(sides [2]*batch.Batch, emit func(keys, others []*batch.Column, n int) error) error {
	var index keyIndex
	groups := [2][]uint32{index.assignRows(sides[0]), index.assignRows(sides[1])}
	encoded, _ := index.take()
	keys, err := batch.DecodeRows(j.Keys, encoded)
	if err != nil {
		return err
	}
	members := [2]buckets{bucket(groups[0], encoded.Len()), bucket(groups[1], encoded.Len())}
	values := [2][]*batch.Column{withNullRow(sides[0]), withNullRow(sides[1])}
	var key []int32
	var picked [2][]int32
	flush := func() error {
		err := emit(gatherAll(keys, key), slices.Concat(gatherAll(values[0], picked[0]), gatherAll(values[1], picked[1])), len(key))
		key, picked[0], picked[1] = key[:0], picked[0][:0], picked[1][:0]
		return err
	}
	for g := range encoded.Len() {
		var matched [2][]int32
		for side := range matched {
			if matched[side] = members[side].of(g); len(matched[side]) == 0 && j.Outer[1-side] {
				matched[side] = []int32{int32(sides[side].Len())}
			}
		}
		for pair := range len(matched[0]) * len(matched[1]) {
			key = append(key, int32(g))
			picked[0] = append(picked[0], matched[0][pair/len(matched[1])])
			picked[1] = append(picked[1], matched[1][pair%len(matched[1])])
			if len(key) < chunkRows {
				continue
			}
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}

// withNullRow returns the columns after the key, with one more row, of nulls.
func withNullRow(rows *batch.Batch) (columns []*batch.Column) {
	for _, c := range rows.Columns()[len(keyedSchema):] {
		columns = append(columns, c.WithNull())
	}
	return columns
}

// buckets lists each group's rows, in order.
type buckets struct{ starts, rows []int32 }

func bucket(groups []uint32, n int) buckets {
	b := buckets{starts: make([]int32, n+2), rows: make([]int32, len(groups))}
	for _, g := range groups {
		b.starts[g+2]++
	}
	for g := range n {
		b.starts[g+2] += b.starts[g+1]
	}
	for row, g := range groups {
		b.rows[b.starts[g+1]] = int32(row)
		b.starts[g+1]++
	}
	return b
}

func (b buckets) of(group int) []int32 { return b.rows[b.starts[group]:b.starts[group+1]] }
