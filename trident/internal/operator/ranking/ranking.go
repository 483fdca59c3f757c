// Package ranking keeps the best N rows of a table, or of each of its windows.
//
// Each of the table's tasks has a [Feed], which sends the [Ranking] its changed rows that could
// be in the top N, and any key whose value went down. While values only rise, that is all. For a top 2:
//
//	stored            a=9 b=7
//	c rises to 8      a=9 c=8     c is ahead of the old last row, so nothing else can be
//	a falls to 1      c=8 ?       some row that did not change, such as b=7, may now be second
//
// In the last case the Ranking asks each task for its best N, which is a refill. The task scans its
// part of the table, and from then on keeps an index of its best rows, so that refills are cheap.
package ranking

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/codec"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyindex"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/operator/window"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// Ranking describes the operator.
type Ranking struct {
	window.Table
	Feed *Feed
	// From is the table's bolt.
	From string
}

// Bolt implements task.Spec.
func (r *Ranking) Bolt(budget *task.Budget) func() core.Bolt {
	return operator.Bolt(budget, r.State, func(c *operator.Context) operator.Operator {
		closer := window.NewCloser(c, &r.Table)
		closer.RowsPerWindow = r.Feed.N
		c.KeepBatchesWhole() // it may wait for refills
		return &ranking{Closer: closer, spec: r, newValues: c.Emitter(&r.NewValues)}
	})
}

type ranking struct {
	*window.Closer
	spec      *Ranking
	newValues *task.Emitter
	// update is that of the batch being prepared, while it waits for refills.
	update *update
}

// update is what a batch does to a task's rankings.
type update struct {
	*state.Touched
	// lists has the rows of each entry.
	lists [][]table.Ranked
	// refilling has the index of each entry that awaits refills, and awaited counts those.
	refilling map[string]int
	awaited   int
}

func (r *ranking) Process(b *operator.Batch) (err error) {
	if r.update == nil {
		r.update, err = r.merge(b)
		if err != nil {
			return err
		}
	}
	u := r.update
	if u.awaited > 0 {
		return task.ErrWaiting
	}
	r.update = nil
	entries, changed := batch.NewBuilder(batch.Bytes), batch.NewBuilder(batch.Bytes)
	for i, list := range u.lists {
		var value []byte
		for _, row := range r.best(list) {
			value = row.Append(value)
		}
		col.Append(entries, value)
		if bytes.Equal(value, u.Values.Bytes(i)) {
			value = nil
		}
		col.Append(changed, value)
	}
	rows, err := r.Layout.Spans(u.Keys, changed.Finish())
	if err != nil {
		return err
	}
	if err := window.EmitSpans(b.Work, r.newValues, &r.Layout, rows); err != nil {
		return err
	}
	values := entries.Finish()
	if err := r.Write(b, u.Touched, values, u.Groups[1]); err != nil {
		return err
	}
	return r.Notify(b, u.Keys, values, nil) // a ranking cannot be ranked
}

func (r *ranking) best(list []table.Ranked) []table.Ranked {
	slices.SortFunc(list, func(a, b table.Ranked) int { return cmp.Compare(a.Rank, b.Rank) })
	return list[:min(len(list), r.spec.Feed.N)]
}

// load finds the entries that have rows or are due, and for a rebuild all.
func (r *ranking) load(b *operator.Batch, rows task.Part, rebuild bool) (*state.Touched, error) {
	due, err := r.DueEntries(b)
	if err != nil {
		return nil, err
	}
	lists := []state.Keys{rows.StateKeys(), due}
	if rebuild {
		err := r.Values.Scan(func(keys, _ *batch.Column) error {
			lists = append(lists, state.Keys{Keys: keys, Hashes: batch.Hash(nil, keys)})
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return r.Values.Load(b.Work, lists...)
}

// merge lays the batch's rows over the stored rankings, and asks for a refill where that is not enough.
func (r *ranking) merge(b *operator.Batch) (*update, error) {
	rebuild := r.spec.Feed.Rebuild && b.First()
	rows := b.Parts.Merge(candidateSchema)
	touched, err := r.load(b, rows, rebuild)
	if err != nil {
		return nil, err
	}
	n := touched.Keys.Len()
	u := &update{Touched: touched, lists: make([][]table.Ranked, n), refilling: map[string]int{}}
	ask := refill{Batch: b.ID, Ranking: r.Component(), From: r.ID()}
	byEntry := keyindex.Bucket(touched.Groups[0], n)
	for i := range n {
		var old []table.Ranked
		stored := codec.Reader{Rest: touched.Values.Bytes(i)}
		for !rebuild && stored.More() {
			old = append(old, table.ReadRanked(&stored))
		}
		if stored.Err != nil {
			return nil, r.Values.Wrap(stored.Err)
		}
		list := r.best(replace(old, rows, byEntry.Of(i)))
		// Of the rows that did not change, all that is known is that they rank after the old last.
		if last := r.spec.Feed.N - 1; len(old) <= last || len(list) > last && list[last].Rank <= old[last].Rank {
			u.lists[i] = list
			continue
		}
		entry := touched.Keys.Bytes(i)
		u.refilling[string(entry)] = i
		ask.Windows = append(ask.Windows, windowOf(&r.Layout, entry))
	}
	if len(ask.Windows) > 0 {
		for _, to := range r.Tasks(r.spec.From) {
			u.awaited++
			r.Send(to, ask)
		}
	}
	return u, nil
}

// replace returns the picked rows that have values, and the old rows whose keys none of them has.
func replace(old []table.Ranked, rows task.Part, picked []int32) (list []table.Ranked) {
	stays := make(map[string]bool, len(old))
	for _, row := range old {
		stays[string(row.Key)] = true
	}
	for _, i := range picked {
		row := candidateAt(rows, int(i))
		delete(stays, string(row.Key))
		if row.Value != nil {
			list = append(list, row)
		}
	}
	for _, row := range old {
		if stays[string(row.Key)] {
			list = append(list, row)
		}
	}
	return list
}

// Receive implements operator.Receiver.
func (r *ranking) Receive(m task.Message) error {
	answer, ok := m.(refilled)
	if !ok {
		return nil
	}
	u := r.update
	for row := range answer.Len() {
		i := u.refilling[answer.Keys.Text(row)]
		u.lists[i] = append(u.lists[i], candidateAt(answer.Part, row))
	}
	u.awaited--
	return nil
}
