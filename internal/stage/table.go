package stage

import (
	"bytes"
	"slices"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
)

// ExpiresField is the last column in the state of a table whose keys expire.
var ExpiresField = batch.Field{Name: "#expires", Type: batch.Time}

// Table describes the bolt that keeps a persistent aggregate without windows.
type Table struct {
	Kept
	Grouping *Grouping
	// Expire, if set, is how long after its last row a key is deleted.
	Expire time.Duration
}

// NewBolt returns one task.
func (t *Table) NewBolt() core.Bolt {
	return &batchBolt{head: &tableHead{spec: t, kept: kept{Kept: &t.Kept}}}
}

type tableHead struct {
	kept
	spec *Table
	accs accumulators
	// stored has the columns that the table holds until the batch storedBy is published, if nothing else has them.
	stored   []*batch.Column
	storedBy protocol.BatchID
}

func (h *tableHead) begin(t *task) {
	h.kept.begin(t)
	h.accs = newAccumulators(h.spec.Grouping)
}

// tableBatch is what a batch does to a Table's task.
type tableBatch struct {
	touched *state.Touched
	// parts has the rows, and groups their keys.
	parts  []data
	groups [][]uint32
	// old is the committed state. wiped, unless it is nil, has the keys that begin anew.
	old   []*batch.Column
	wiped []bool
	// woken has the keys whose timers fired.
	woken []uint32
}

func (h *tableHead) finish(w *work) error {
	b, err := h.load(w)
	if err != nil {
		return err
	}
	if h.storedBy == w.prepare.Previous { // which loading has published
		batch.Recycle(h.stored...)
	}
	h.stored = nil
	start := b.old
	if b.wiped != nil {
		if start, err = batch.DecodeRows(h.Layout.State, nullWhere(b.touched.Values, b.wiped)); err != nil {
			return h.entries.blame(err)
		}
	}
	if err := h.accs.load(start); err != nil {
		return err
	}
	if err := h.accs.feedParts(b.parts, b.groups); err != nil {
		return err
	}
	state, err := h.accs.state()
	if err != nil {
		return err
	}
	h.recycleRows(w)
	if b.wiped != nil || h.spec.Expire > 0 {
		return h.finishWithDeletes(w, b, state)
	}
	keys := b.touched.Keys
	if err := h.newValues.pushGroups(w, h.Layout, keys, state); err != nil {
		return err
	}
	values := batch.EncodeRows(state, keys.Len())
	if !h.newValues.wanted() && len(h.feeders)+len(h.Queries) == 0 {
		h.stored, h.storedBy = []*batch.Column{keys, b.touched.Values, values}, w.id
		if h.spec.Grouping.forgets() {
			batch.Recycle(append(state, b.old...)...)
			state, b.old = nil, nil
		}
	}
	return h.storeRows(w, keys, values, b.old, state)
}

// recycleRows ends the use of a batch's input.
func (h *tableHead) recycleRows(w *work) {
	forgets := h.spec.Grouping.forgets()
	for _, part := range w.parts {
		if columns := part.Rows.Columns(); part.gathered && forgets {
			batch.Recycle(columns...)
		} else if part.gathered {
			batch.Recycle(columns[:len(keyedSchema)]...)
		}
	}
	w.parts = nil
}

func (h *tableHead) load(w *work) (b tableBatch, err error) {
	b.parts = h.spec.Grouping.inOrder(onSide(w.parts, rowsSide))
	var chunks []state.Keys
	for _, part := range b.parts {
		chunks = append(chunks, keysOf(part.Rows))
	}
	tombstones, due := concat(onSide(w.parts, tombstonesSide), slices.Concat(keyedSchema, tombstoneSchema), true), new(keyList).finish()
	if h.spec.Expire > 0 {
		if due, err = h.timers.dueKeys(w.prepare.After.Clock); err != nil {
			return b, err
		}
	}
	if b.touched, err = h.entries.load(w, append(chunks, keysOf(tombstones), due)...); err != nil {
		return b, err
	}
	if b.old, err = batch.DecodeRows(h.Layout.State, b.touched.Values); err != nil {
		return b, h.entries.blame(err)
	}
	b.groups, b.woken = b.touched.Groups[:len(chunks)], b.touched.Groups[len(chunks)+1]
	if tombstones.Len() > 0 {
		b.bury(b.touched.Groups[len(chunks)], tombstones.Column(len(keyedSchema)))
	}
	for _, g := range b.woken {
		if expires := b.old[len(b.old)-1]; expires.Ints()[g] <= w.prepare.After.Clock {
			b.wipe(g)
		}
	}
	return b, nil
}

func (b *tableBatch) wipe(group uint32) {
	if b.wiped == nil {
		b.wiped = make([]bool, b.touched.Keys.Len())
	}
	b.wiped[group] = true
}

// bury drops all that came before each key's last tombstone. The rows are in one part, in order.
func (b *tableBatch) bury(buried []uint32, at *batch.Column) {
	last := make([][]byte, b.touched.Keys.Len())
	for i, g := range buried {
		last[g] = at.Bytes(i)
		b.wipe(g)
	}
	rows := b.parts[0].Rows
	var picked []int32
	var groups []uint32
	for row, g := range b.groups[0] {
		if bytes.Compare(rows.Column(len(rows.Columns())-1).Bytes(row), last[g]) >= 0 {
			picked, groups = append(picked, int32(row)), append(groups, g)
		}
	}
	b.parts, b.groups = []data{{Rows: rows.Gather(picked)}}, [][]uint32{groups}
}

// finishWithDeletes ends a batch in which some of the loaded keys may have had no rows.
func (h *tableHead) finishWithDeletes(w *work, b tableBatch, state []*batch.Column) error {
	keys := b.touched.Keys
	fed, deleted := marks(keys.Len(), b.groups...), make([]bool, keys.Len())
	var changed []int32
	for g := range fed {
		if deleted[g] = !fed[g] && b.wiped != nil && b.wiped[g]; fed[g] {
			changed = append(changed, int32(g))
		}
	}
	if err := h.newValues.pushGroups(w, h.Layout, keys.Gather(changed), gatherAll(state, changed)); err != nil {
		return err
	}
	if h.spec.Expire > 0 {
		old := b.old[len(b.old)-1]
		expires, woken := slices.Clone(old.Ints()), marks(keys.Len(), b.woken)
		for g := range expires {
			if fed[g] {
				expires[g] = w.prepare.After.Clock + int64(h.spec.Expire)
			}
			// A key has one timer, which is set again when it fires too early.
			if !deleted[g] && (woken[g] || old.IsNull(g) || expires[g] < old.Ints()[g]) {
				h.arm(keys.Bytes(g), expires[g])
			}
		}
		if err := h.timers.saveOnClock(w); err != nil {
			return err
		}
		state = append(state, timesColumn(expires))
	}
	return h.storeRows(w, keys, nullWhere(batch.EncodeRows(state, keys.Len()), deleted), b.old, state)
}
