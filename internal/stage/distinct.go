package stage

import (
	"slices"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
)

// Distinct describes the bolt that passes on the first row of each key. Its
// state is ExpiresField, and its input the Output's columns and then the order.
type Distinct struct {
	Kept
	Remember time.Duration
	Input    Columns
	Output   Output
}

// NewBolt returns one task.
func (d *Distinct) NewBolt() core.Bolt {
	return &batchBolt{head: &distinctHead{spec: d, kept: kept{Kept: &d.Kept}}}
}

type distinctHead struct {
	kept
	spec *Distinct
	out  output
}

func (h *distinctHead) begin(t *task) {
	h.kept.begin(t)
	h.out = h.spec.Output.start()
}

func (h *distinctHead) finish(w *work) error {
	now := w.prepare.After.Clock
	rows, marks := concatMarked(w.parts, slices.Concat(keyedSchema, h.spec.Input.Schema()), true)
	due, err := h.timers.dueKeys(now)
	if err != nil {
		return err
	}
	touched, err := h.entries.load(w, keysOf(rows), due)
	if err != nil {
		return err
	}
	old, err := batch.DecodeRows(h.Layout.State, touched.Values)
	if err != nil {
		return h.entries.blame(err)
	}
	expires, unknown := slices.Clone(old[0].Ints()), make([]bool, touched.Keys.Len())
	for g := range unknown {
		unknown[g] = old[0].IsNull(g) || expires[g] <= now
	}
	var first []int32
	for row, g := range touched.Groups[0] {
		if unknown[g] {
			first, unknown[g], expires[g] = append(first, int32(row)), false, now+int64(h.spec.Remember)
			h.arm(touched.Keys.Bytes(int(g)), expires[g])
		}
	}
	passed := rows.Columns()[len(keyedSchema):][:len(h.out.Columns)]
	if err := h.out.pushLast(w, gatherAll(passed, first), len(first), gatherMarks(marks, first)); err != nil {
		return err
	}
	if err := h.timers.saveOnClock(w); err != nil {
		return err
	}
	return h.store(w, touched.Keys, nullWhere(batch.EncodeRows([]*batch.Column{timesColumn(expires)}, len(expires)), unknown))
}
