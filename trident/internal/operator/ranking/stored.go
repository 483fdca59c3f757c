package ranking

import (
	"bytes"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/operator/window"
	"github.com/galestream/gale/trident/internal/table"
)

func (r *ranking) isPaged() bool { return r.spec.Feed.N > limits.RankingPage }

// deleteAll is for a rebuild.
func (r *ranking) deleteAll(u *update) error {
	return r.Values.Scan(func(keys, _ *batch.Column) error {
		for i := range keys.Len() {
			u.writes.Put(r.Layout.Shard(keys.Bytes(i)), keys.Bytes(i), nil)
		}
		return nil
	})
}

// load fills a list with a stored ranking. Its pages are full but for the last, so each row gets a slot in its own again.
func (r *ranking) load(u *update, whole []byte, l *list) error {
	found, err := r.loadEntry(whole, l)
	if err != nil {
		return err
	}
	if found && r.isPaged() {
		// Stored format 1 has no pages. All of them are dirty now, and take this entry's place.
		u.writes.Put(r.Layout.Shard(whole), whole, nil)
		return nil
	}
	for page, more := 0, r.isPaged(); more && err == nil; page++ {
		more, err = r.loadEntry(table.PageKey(whole, page), l)
	}
	clear(l.dirty)
	return err
}

func (r *ranking) loadEntry(key []byte, l *list) (found bool, _ error) {
	value, err := r.Values.Get(r.Layout.Shard(key), key)
	if err != nil {
		return false, err
	}
	rows, err := table.ReadAllRanked(nil, value)
	for _, row := range rows {
		l.put(candidate{Ranked: row})
	}
	return len(rows) > 0, r.Values.Wrap(err)
}

// write stages the pages that have changed, and passes on the rankings that have.
func (r *ranking) write(b *operator.Batch, u *update) error {
	for _, window := range u.windows {
		r.putDirty(u, window)
	}
	due, err := r.DueEntries(b)
	if err != nil {
		return err
	}
	touched, err := r.Values.Load(b.Work, due, u.writes.Keys.Finish())
	if err != nil {
		return err
	}
	values := u.writes.Over(touched)
	if err := r.emitChanged(b, touched, values); err != nil {
		return err
	}
	for i := range due.Keys.Len() { // it closes, or is dropped
		delete(r.lists, windowOf(&r.Layout, r.Layout.WholeKey(due.Keys.Bytes(i))))
	}
	r.lists.trim(b.ID.Txid, r.spec.Feed.N, r.Peers())
	if err := r.Write(b, touched, values, touched.Groups[0]); err != nil {
		return err
	}
	return r.Notify(b, touched.Keys, values, func() (operator.ChangedRows, error) { return r.changedRows(touched, values) })
}

// changedRows compares whole rankings, since a row's rank follows from all of its ranking's pages.
func (r *ranking) changedRows(touched *state.Touched, values *batch.Column) (rows operator.ChangedRows, _ error) {
	written := map[string][]byte{}
	var wholes []string
	for i := range values.Len() {
		if !bytes.Equal(values.Bytes(i), touched.Values.Bytes(i)) {
			written[string(touched.Keys.Bytes(i))] = values.Bytes(i)
			wholes = append(wholes, string(r.Layout.WholeKey(touched.Keys.Bytes(i))))
		}
	}
	keys, old, now := batch.NewBuilder(batch.Bytes), batch.NewBuilder(batch.Bytes), batch.NewBuilder(batch.Bytes)
	for _, whole := range lo.Uniq(wholes) {
		before, err := r.readWhole([]byte(whole), nil)
		if err != nil {
			return rows, err
		}
		after, err := r.readWhole([]byte(whole), written)
		if err != nil {
			return rows, err
		}
		keys.AppendString(whole)
		old.AppendBytes(before)
		now.AppendBytes(after)
	}
	var err error
	rows.Spans, rows.Old, err = r.Layout.Diff(keys.Finish(), old.Finish(), now.Finish())
	return rows, err
}

// readWhole returns a committed ranking as one value, with some entries laid over it.
func (r *ranking) readWhole(whole []byte, written map[string][]byte) ([]byte, error) {
	var rows []table.Ranked
	for page := -1; ; page++ {
		key := whole
		if page >= 0 {
			key = table.PageKey(whole, page)
		}
		value, isWritten := written[string(key)]
		var err error
		if !isWritten {
			value, err = r.Values.Get(r.Layout.Shard(key), key)
		}
		if err == nil {
			rows, err = table.ReadAllRanked(rows, value)
		}
		if err != nil || page >= 0 && len(value) == 0 {
			return table.EncodeRanking(rows), err
		}
	}
}

func (r *ranking) putDirty(u *update, window int64) {
	l := r.lists[window]
	whole := entryOf(&r.Layout, window)
	shard := r.Layout.Shard(whole)
	for _, page := range slices.Sorted(maps.Keys(l.dirty)) {
		key := whole
		if r.isPaged() {
			key = table.PageKey(whole, page)
		}
		u.writes.Put(shard, key, table.EncodeRanking(l.rows(page*limits.RankingPage, (page+1)*limits.RankingPage)))
	}
	clear(l.dirty)
}

// emitChanged emits the whole of each ranking that has an entry with a new value.
func (r *ranking) emitChanged(b *operator.Batch, touched *state.Touched, values *batch.Column) error {
	if !r.newValues.Wanted() {
		return nil
	}
	entries, wholes := batch.NewBuilder(batch.Bytes), batch.NewBuilder(batch.Bytes)
	emitted := map[int64]bool{}
	for i := range values.Len() {
		whole := r.Layout.WholeKey(touched.Keys.Bytes(i))
		window := windowOf(&r.Layout, whole)
		l := r.lists[window]
		if l != nil && !emitted[window] && !bytes.Equal(values.Bytes(i), touched.Values.Bytes(i)) {
			emitted[window] = true
			entries.AppendBytes(whole)
			col.Append(wholes, table.EncodeRanking(l.rows(0, l.n)))
		}
	}
	rows, err := r.Layout.Spans(entries.Finish(), wholes.Finish())
	if err != nil {
		return err
	}
	return window.EmitSpans(b.Work, r.newValues, &r.Layout, rows)
}
