package stage

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/galestream/gale/core"
)

// FirstN describes the bolt, of one task, that keeps the first rows of each
// batch by a column. Its input is the Output's columns, then By, then the order.
type FirstN struct {
	N          int
	Descending bool
	Input      Columns
	Output     Output
}

// NewBolt returns the task.
func (f *FirstN) NewBolt() core.Bolt { return &batchBolt{head: &firstNHead{FirstN: f}} }

type firstNHead struct {
	*FirstN
	buffered
	out output
}

func (h *firstNHead) begin(*task) { h.out = h.Output.start() }

func (h *firstNHead) finish(w *work) error {
	all, marks := concatMarked(w.parts, h.Input.Schema(), true)
	n := len(h.Output.Columns)
	var arena []byte
	ranks := make([][]byte, all.Len())
	for row := range ranks {
		start := len(arena)
		arena = all.Column(n).AppendOrdered(arena, row, h.Descending)
		ranks[row] = arena[start:]
	}
	picked := sequence(all.Len())
	slices.SortFunc(picked, func(a, b int32) int { return cmp.Or(bytes.Compare(ranks[a], ranks[b]), cmp.Compare(a, b)) })
	picked = picked[:min(h.N, len(picked))]
	return h.out.pushLast(w, gatherAll(all.Columns()[:n], picked), len(picked), gatherMarks(marks, picked))
}
