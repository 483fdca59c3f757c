package stage

import (
	"encoding/binary"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
)

// Late means too late for one step. A row's limit is the greater of its partition's
// watermark at that row and the previous batch's stream watermark. Neither depends on
// batching, and the limit is never below the watermark by which a step has closed windows.
//
//  1. A Clock finds the rows that are behind their limits.
//  2. The decoding task marks those that some step would miss. The mark has the limit and
//     a number for the row, and stays with it, and with the rows that functions make of it.
//  3. A Deadline stands before each step that goes by event time. It takes out the
//     marked rows that its step misses, and tells the DeadLetters task.
//  4. That task counts each row once, and makes one dead letter of all its misses.
//
// The decoding task cannot decide by itself, since a filter may drop the row before
// the step. Marks are a column beside the rows, nil unless one of them has a mark, so
// that rows in time pay nothing.

const markSize = 16

// newMark marks a row of the run at p. No two rows of a batch get the same mark.
func newMark(limit int64, p place, row int) []byte {
	return p.appendOrder(binary.BigEndian.AppendUint64(make([]byte, 0, markSize), uint64(limit)), row)
}

func limitOf(mark []byte) int64 { return int64(binary.BigEndian.Uint64(mark)) }

var marksSchema = batch.Schema{{Name: "mark", Type: batch.Bytes}}

// gatherMarks returns nil if none of the picked rows has a mark.
func gatherMarks(marks *batch.Column, picked []int32) *batch.Column {
	if marks == nil || !slices.ContainsFunc(picked, func(row int32) bool { return !marks.IsNull(int(row)) }) {
		return nil
	}
	return marks.Gather(picked)
}

// concatMarked is concat for a step that passes its rows on, and so their marks too.
func concatMarked(parts []data, schema batch.Schema, ordered bool) (rows *batch.Batch, marks *batch.Column) {
	if !slices.ContainsFunc(parts, func(d data) bool { return d.Marks != nil }) {
		return concat(parts, schema, ordered), nil
	}
	wider := slices.Concat(marksSchema, schema)
	parts = lo.Map(parts, func(d data, _ int) data {
		if d.Marks == nil {
			d.Marks = batch.BytesColumn(make([][]byte, d.Rows.Len()))
		}
		d.Rows = batch.New(wider, append([]*batch.Column{d.Marks}, d.Rows.Columns()...), d.Rows.Len())
		return d
	})
	all := concat(parts, wider, ordered)
	return batch.New(schema, all.Columns()[1:], all.Len()), all.Column(0)
}

// loss is how much of a step a row has come too late for.
type loss int

const (
	missesNothing loss = iota
	missesSomeWindows
	missesStep
)

// lossIn judges a row for a step with these windows. A Process has the zero Window.
func lossIn(window ops.Window, t, limit int64) loss {
	if t >= limit {
		return missesNothing
	}
	if window.Slide == 0 {
		// The row could change a session that has closed, or come before one that Process has seen.
		return missesStep
	}
	g := newGrid(window)
	first, last := g.windows(t)
	switch open := g.firstOpen(limit); {
	case open <= first:
		return missesNothing
	case open <= last:
		return missesSomeWindows
	default:
		return missesStep
	}
}

// Deadline keeps from a step that goes by event time the rows that are too late for it.
type Deadline struct {
	// Step is the step's name and its place in the user's source.
	Step   string
	Window ops.Window
	// Keeps has the columns that the step needs. Time is among them.
	Keeps Columns
	Time  Column
	Next  []Operator
}

func (d *Deadline) start() operator { return &deadline{Deadline: d, fork: startAll(d.Next)} }

type deadline struct {
	*Deadline
	fork
	origins []int32
}

// push leaves a mark only on the rows that miss some of their sliding windows.
func (d *deadline) push(w *work, r rows) error {
	if r.marks == nil {
		return d.fork.push(w, r)
	}
	misses := lo.Must(batch.NewWriter[miss](""))
	partly := make([][]byte, r.n)
	var taken, missed []int32
	for row, t := range r.columns[d.Time.ID].Ints() {
		mark := valueAt(r.marks, row)
		lost := missesNothing
		if mark != nil {
			lost = lossIn(d.Window, t, limitOf(mark))
		}
		if lost != missesNothing {
			lo.Must0(misses.Write(&miss{Mark: mark, Step: d.Step, Partly: lost == missesSomeWindows}))
		}
		if lost == missesSomeWindows {
			partly[row] = mark
		}
		if lost == missesStep {
			missed = append(missed, r.origins[row])
		} else {
			taken = append(taken, int32(row))
		}
	}
	w.passed(rows{origins: missed}) // a late row is no sign of a wrong schema
	if misses.Len() > 0 {
		w.send(DeadLettersID, 0, data{Side: missesSide, Rows: misses.Finish()})
	}
	r.marks = batch.BytesColumn(partly)
	return d.fork.push(w, r.gather(d.Keeps, taken, &d.origins))
}
