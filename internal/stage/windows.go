package stage

import (
	"cmp"
	"math"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/state"
)

// Windows describes the bolt that keeps a table of tumbling or sliding windows.
type Windows struct {
	Kept
	Grouping *Grouping
}

// NewBolt returns one task.
func (t *Windows) NewBolt() core.Bolt {
	return &batchBolt{head: &windowsHead{kept: kept{Kept: &t.Kept}, grouping: t.Grouping, grid: newGrid(*t.Grouping.Window)}}
}

type windowsHead struct {
	kept
	grouping *Grouping
	grid     grid
	accs     accumulators
	panes    keyIndex
	cutter   cutter
	// spans serves batch after batch.
	spans []span
}

// piece is the windows of one entry that one incoming row falls in. from and to
// are at first their places in the block, and then those of their segments.
type piece struct{ part, row, from, to int32 }

func (h *windowsHead) begin(t *task) {
	h.kept.begin(t)
	h.accs, h.panes, h.cutter = newAccumulators(h.grouping), keyIndex{}, newCutter(h.grid)
}

func (h *windowsHead) finish(w *work) error {
	parts, err := h.byPane(w.parts)
	if err != nil {
		return err
	}
	pieces, entries := h.piecesOf(parts)
	due, err := h.dueEntries(w)
	if err != nil {
		return err
	}
	touched, err := h.entries.load(w, entries, due)
	if err != nil {
		return err
	}
	cut, err := h.cutter.cut(touched, pieces)
	if err != nil {
		return h.entries.blame(err)
	}
	old, err := batch.DecodeRows(h.Layout.State, cut.old)
	if err != nil {
		return h.entries.blame(err)
	}
	if err := h.accs.load(old); err != nil {
		return err
	}
	if err := h.spread(parts, pieces); err != nil {
		return err
	}
	state, err := h.accs.state()
	if err != nil {
		return err
	}
	encoded := batch.EncodeRows(state, cut.old.Len())
	if err := h.conclude(w, touched, cut.values(touched, encoded), touched.Groups[1]); err != nil {
		return err
	}
	if !h.newValues.wanted() && len(h.feeders) == 0 {
		return nil
	}
	changed := cut.changed(h.spans[:0], h.grid, touched, encoded)
	defer func() { h.spans = changed.items; clear(h.spans) }()
	if err := h.rank(w, changed, old, state); err != nil {
		return err
	}
	return h.newValues.pushSpans(w, h.Layout, changed)
}

// byPane merges the rows of each key and pane, where each would be spread over several windows.
func (h *windowsHead) byPane(parts []data) ([]data, error) {
	if h.grid.perBlock == 1 || h.grouping.Order.ID != 0 {
		return h.grouping.inOrder(parts), nil
	}
	state, err := h.accs.reduce(&h.panes, parts)
	if err != nil {
		return nil, err
	}
	keys, hashes := h.panes.take()
	return []data{{Rows: keyed(keys, hashes, h.Layout.State, state), Combined: true}}, nil
}

func (h *windowsHead) piecesOf(parts []data) ([]piece, state.Keys) {
	rows, size := 0, 0
	for _, part := range parts {
		rows, size = rows+part.Rows.Len(), size+part.Rows.Column(0).Size()
	}
	each := int(min(h.grid.perBlock, 2))
	pieces, entries := make([]piece, 0, each*rows), newKeyList(each*rows, each*size)
	var entry []byte
	for p, part := range parts {
		for row, hash := range part.Rows.Column(1).Uints() {
			key, pane := cutSuffix(part.Rows.Column(0).Bytes(row))
			open := int64(math.MinInt64)
			if pane == latePane {
				key, pane, open = cutLatePane(key)
			}
			first, last := h.grid.windows(pane)
			for first = max(first, open); first <= last; {
				block := floorDiv(first, h.grid.perBlock)
				base := block * h.grid.perBlock
				end := min(last+1, base+h.grid.perBlock)
				entry = withSuffix(entry[:0], key, block)
				entries.add(state.ShardOf(hash), entry)
				pieces, first = append(pieces, piece{int32(p), int32(row), int32(first - base), int32(end - base)}), end
			}
		}
	}
	return pieces, entries.finish()
}

// spread feeds each row to its segments, in order.
func (h *windowsHead) spread(parts []data, pieces []piece) error {
	for p, part := range parts {
		n, _ := slices.BinarySearchFunc(pieces, int32(p+1), func(piece piece, part int32) int { return cmp.Compare(piece.part, part) })
		if err := h.accs.spread(pieces[:n], part.Rows.Columns()[len(keyedSchema):], part.Combined); err != nil {
			return err
		}
		pieces = pieces[n:]
	}
	return nil
}

func (a accumulators) spread(pieces []piece, values []*batch.Column, combined bool) error {
	if !combined {
		return copyOut(pieces, values, a.add)
	}
	return a.withState(values, func(acc ops.Accumulator, own []*batch.Column) (err error) {
		spreader, ok := acc.(ops.Spreader)
		if !ok {
			return copyOut(pieces, own, acc.(ops.Merger).Merge)
		}
		for i := 0; i < len(pieces) && err == nil; i++ {
			err = spreader.Spread(uint32(pieces[i].from), uint32(pieces[i].to), own, int(pieces[i].row))
		}
		return err
	})
}

// copyOut passes f a copy of each piece's row for each of its segments, some at a time.
func copyOut(pieces []piece, values []*batch.Column, f func(groups []uint32, values []*batch.Column) error) error {
	var rows []int32
	var groups []uint32
	for i, p := range pieces {
		for segment := p.from; segment < p.to; segment++ {
			rows, groups = append(rows, p.row), append(groups, uint32(segment))
		}
		if i+1 < len(pieces) && len(rows) < chunkRows {
			continue
		}
		if err := f(groups, gatherAll(values, rows)); err != nil {
			return err
		}
		rows, groups = rows[:0], groups[:0]
	}
	return nil
}
