package stage

import (
	"errors"
	"fmt"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state"
)

// Table describes the bolt that keeps a persistent aggregate.
type Table struct {
	Name     string
	Store    *state.Store
	Grouping *Grouping
	// Next gets the new values.
	Next []Operator
}

// NewBolt returns one task.
func (t *Table) NewBolt() core.Bolt {
	return &batchBolt{head: &tableHead{Table: t, reducer: reducer{grouping: t.Grouping, operators: t.Next}}}
}

type tableHead struct {
	*Table
	reducer
	// part outlives attempts: it may hold a change that has committed but is not yet published.
	part *state.Part
}

func (h *tableHead) begin(t *task) {
	h.reset()
	if h.part == nil {
		h.part = h.Store.Table(h.Name).Part(t.Index(), len(t.Tasks(t.Component())))
	}
}

func (h *tableHead) finish(w *work) error {
	sortByPlace(w.parts)
	chunks := make([]state.Keys, len(w.parts))
	for i, part := range w.parts {
		chunks[i] = state.Keys{Keys: part.Rows.Column(0), Hashes: part.Rows.Column(1).Uints()}
	}
	touched, err := h.part.Load(StateID(w.id), StateID(w.prepare.Previous), chunks)
	if err = errors.Join(err, failpoint.Hit("table/loaded")); err != nil {
		return h.blame(err)
	}
	old, err := batch.DecodeRows(h.layout.State, touched.Values)
	if err != nil {
		return h.blame(fmt.Errorf("%w: %w", state.ErrCorrupt, err))
	}
	if err := h.accs.load(old); err != nil {
		return err
	}
	values, err := h.reduce(w.parts, touched.Groups)
	if err != nil {
		return err
	}
	if err := h.pushResults(w, touched.Keys, values); err != nil {
		return err
	}
	delta, err := h.part.Prepare(batch.EncodeRows(values, touched.Keys.Len()))
	if err = errors.Join(err, failpoint.Hit("table/prepared")); err != nil {
		return h.blame(err)
	}
	w.task.tell(prepared(w, delta))
	return nil
}

func (h *tableHead) publish(id coordinator.BatchID) error {
	if err := failpoint.Hit("table/publish"); err != nil {
		return h.blame(err)
	}
	if err := h.part.Publish(StateID(id)); err != nil {
		return h.blame(err)
	}
	return nil
}

func (h *tableHead) blame(err error) error { return fmt.Errorf("table %s: %w", h.Name, err) }

func prepared(w *work, delta state.Delta) coordinator.Prepared {
	p := coordinator.Prepared{Batch: w.id, Task: int(w.task.ID())}
	if delta.Size > 0 {
		p.Deltas = []coordinator.Delta{coordinator.Delta(delta)}
	}
	return p
}
