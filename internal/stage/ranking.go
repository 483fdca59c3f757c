package stage

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
)

// Ranking describes the bolt that keeps the best N rows of a table, or of each of its windows.
type Ranking struct {
	Kept
	Feed *RankFeed
	// From is the table's bolt.
	From string
}

// NewBolt returns one task.
func (r *Ranking) NewBolt() core.Bolt {
	return &batchBolt{head: &rankingHead{spec: r, kept: kept{Kept: &r.Kept}}}
}

type rankingHead struct {
	kept
	spec *Ranking

	// These are of the batch being prepared, while it waits for refills.
	touched *state.Touched
	lists   [][]ranked
	byEntry map[string]int
	awaited int
}

func (h *rankingHead) begin(t *task) {
	h.kept.begin(t)
	h.touched = nil
}

func (h *rankingHead) finish(w *work) error {
	if h.touched == nil {
		if err := h.merge(w); err != nil {
			return err
		}
	}
	if h.awaited > 0 {
		return errPending
	}
	touched, values := h.touched, make([][]byte, len(h.lists))
	changed := batch.NewBuilder(batch.Bytes)
	for i, list := range h.lists {
		for _, row := range h.cut(list) {
			values[i] = row.appendTo(values[i])
		}
		if bytes.Equal(values[i], touched.Values.Bytes(i)) {
			changed.AppendNull()
		} else {
			appendValue(changed, values[i])
		}
	}
	h.touched, h.lists = nil, nil
	rows, err := h.Layout.spans(touched.Keys, changed.Finish())
	if err != nil {
		return err
	}
	if err := h.newValues.pushSpans(w, h.Layout, rows); err != nil {
		return err
	}
	return h.conclude(w, touched, batch.BytesColumn(values), touched.Groups[1])
}

func (h *rankingHead) cut(list []ranked) []ranked {
	slices.SortFunc(list, func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) })
	return list[:min(len(list), h.spec.Feed.N)]
}

// merge lays the batch's rows over the stored rankings, and asks for a refill where that is not enough.
func (h *rankingHead) merge(w *work) error {
	rebuild, rows := h.spec.Feed.Rebuild && w.first(), concat(w.parts, slices.Concat(keyedSchema, rankSchema), false)
	due, err := h.dueEntries(w)
	if err != nil {
		return err
	}
	chunks := []state.Keys{keysOf(rows), due}
	if rebuild {
		err = h.entries.scan(func(keys, _ *batch.Column) error {
			chunks = append(chunks, state.Keys{Keys: keys, Hashes: batch.Hash(nil, keys)})
			return nil
		})
	}
	if err == nil {
		h.touched, err = h.entries.load(w, chunks...)
	}
	if err != nil {
		return err
	}
	n := h.touched.Keys.Len()
	h.lists, h.byEntry, h.awaited = make([][]ranked, n), map[string]int{}, 0
	ask, byEntry := refill{Batch: w.id, Ranking: w.task.Component(), From: w.task.ID()}, bucket(h.touched.Groups[0], n)
	for i := range n {
		var old []ranked
		f := fields{rest: h.touched.Values.Bytes(i)}
		for !rebuild && f.more() {
			old = append(old, f.ranked())
		}
		if f.err != nil {
			return h.entries.blame(f.err)
		}
		list, last := h.cut(replace(old, rows, byEntry.of(i))), h.spec.Feed.N-1
		// Of the rows that did not change, all that is known is that they rank after the old last.
		if len(old) <= last || len(list) > last && list[last].rank <= old[last].rank {
			h.lists[i] = list
			continue
		}
		entry, window := h.touched.Keys.Bytes(i), int64(0)
		if h.Layout.Window != nil {
			_, window = cutSuffix(entry)
			window /= h.Layout.slide()
		}
		h.byEntry[string(entry)], ask.Windows = i, append(ask.Windows, window)
	}
	for _, task := range w.task.Tasks(h.spec.From) {
		if len(ask.Windows) > 0 {
			h.awaited++
			w.task.Send(task, ask)
		}
	}
	return nil
}

// replace returns the picked rows that have values, and the old rows whose keys none of them has.
func replace(old []ranked, rows *batch.Batch, picked []int32) (list []ranked) {
	stays := make(map[string]bool, len(old))
	for _, row := range old {
		stays[string(row.key)] = true
	}
	for _, i := range picked {
		row := rankedAt(rows, int(i))
		if delete(stays, string(row.key)); row.value != nil {
			list = append(list, row)
		}
	}
	for _, row := range old {
		if stays[string(row.key)] {
			list = append(list, row)
		}
	}
	return list
}

func (h *rankingHead) receive(m message) error {
	rows := m.(refilled).Rows
	for row := range rows.Len() {
		i := h.byEntry[rows.Column(0).Text(row)]
		h.lists[i] = append(h.lists[i], rankedAt(rows, row))
	}
	h.awaited--
	return nil
}
