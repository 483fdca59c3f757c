package stage

import (
	"cmp"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
)

// WindowJoin describes the bolt that joins two inputs within tumbling windows.
// A row waits as the payload of a timer for its window's end. Each side's input
// is its columns, the event time and the order.
type WindowJoin struct {
	Kept
	Join Join
	Size int64
}

// NewBolt returns one task.
func (j *WindowJoin) NewBolt() core.Bolt {
	return &batchBolt{head: &windowJoinHead{spec: j, kept: kept{Kept: &j.Kept}}}
}

type windowJoinHead struct {
	kept
	spec *WindowJoin
	out  output
}

func (h *windowJoinHead) begin(t *task) {
	h.kept.begin(t)
	h.out = h.spec.Join.Output.start()
}

func (h *windowJoinHead) finish(w *work) error {
	for _, part := range w.parts {
		values := part.Rows.Columns()[len(keyedSchema):]
		n := len(values) - 2
		rows, times := newWaiting(w, values[:n], values[n+1]), values[n].Ints()
		for row, hash := range part.Rows.Column(1).Uints() {
			end := (floorDiv(times[row], h.spec.Size) + 1) * h.spec.Size
			h.timers.add(timer{end, state.ShardOf(hash), part.Rows.Column(0).Bytes(row), rows.payload(part.Side, row)})
		}
	}
	_, watermark := h.watermarks(w)
	due, err := h.timers.due(watermark)
	if err != nil {
		return err
	}
	for due = sortDue(due); len(due) > 0; {
		n, _ := slices.BinarySearchFunc(due, due[0].at+1, func(t timer, at int64) int { return cmp.Compare(t.at, at) })
		if err := h.joinWindow(w, due[:n]); err != nil {
			return err
		}
		due = due[n:]
	}
	if err := h.out.next.finish(w); err != nil {
		return err
	}
	return h.timers.save(w)
}

func (h *windowJoinHead) joinWindow(w *work, rows []timer) error {
	var sides [2]*batch.Batch
	for side, schema := range h.spec.Join.Sides {
		keys, encoded := batch.NewBuilder(batch.Bytes), batch.NewBuilder(batch.Bytes)
		keys.Grow(len(rows), keyBytes(rows))
		encoded.Grow(len(rows), 0)
		for _, row := range rows {
			if place, value := row.waited(); int(place[0]) == side {
				keys.AppendBytes(row.key)
				encoded.AppendBytes(value)
			}
		}
		values, err := batch.DecodeRows(schema, encoded.Finish())
		if err != nil {
			return h.timers.blame(err)
		}
		column := keys.Finish()
		sides[side] = keyed(column, batch.Hash(nil, column), schema, values)
	}
	end, pairs := rows[0].at, 0
	return h.spec.Join.match(sides, func(keys, others []*batch.Column, n int) error {
		same := func(t int64) []int64 { return slices.Repeat([]int64{t}, n) }
		window := []*batch.Column{timesColumn(same(end - h.spec.Size)), timesColumn(same(end))}
		times := same(end - 1)
		order := byTimeAnd(times, keys)
		return h.out.pushStamped(w, slices.Concat(keys, window, others), n, stamp{times: times, order: func(dst []byte, row int) []byte {
			pairs++
			return appendCount(order(dst, row), pairs)
		}})
	})
}
