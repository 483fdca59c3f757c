// Package best keeps the best N rows of each group, and of each of its windows.
//
// While rows are only added, one that falls out of a ranking never returns, so the ranking is all that is kept. So
// it is for a table whose values only get better, as counts do: a key returns only with a new row.
// On a change stream any row may come to be among the best. All of a group's are then kept in a
// collection, best first, and the ranking is a copy of its first entries.
package best

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/codec"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/keyindex"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/operator/window"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// Best describes the operator. Its input comes by group. It has the ranking's keys and any window, the
// column to rank by, what Input says, and then all the results, packed.
type Best struct {
	window.Table
	N int
	// By is an index in the layout's State.
	By         int
	Descending bool
	// WithTies also keeps the rows that tie with the last.
	WithTies bool
	Input    Input
}

// Input says what is ranked.
type Input int

// The kinds of input.
const (
	// Appended rows tie by their values.
	Appended Input = iota
	// Changes do too. They have the identity and then the weight as further columns.
	Changes
	// TableChanges tie by their keys, and have only the weight.
	TableChanges
	// Rising is the new rows of a table in which none gets worse or goes. They tie by their keys.
	Rising
)

// CanFall reports whether a row can leave a ranking without being beaten.
func (i Input) CanFall() bool { return i == Changes || i == TableChanges }

// Bolt implements task.Spec.
func (b *Best) Bolt(budget *task.Budget) func() core.Bolt {
	return operator.Bolt(budget, b.State, func(c *operator.Context) operator.Operator {
		own := &best{Closer: window.NewCloser(c, &b.Table), spec: b, newValues: c.Emitter(&b.NewValues)}
		own.RowsPerWindow = b.N
		c.ForgetsInput()
		if b.Input.CanFall() {
			own.collections = c.Collections()
			own.OnDrop = func(entry, _ []byte) error { return own.collectionOf(entry).Clear() }
		}
		return own
	})
}

type best struct {
	*window.Closer
	spec        *Best
	collections *keyed.Collections
	newValues   *task.Emitter
	// ranked and stored are scratch.
	ranked []table.Ranked
	stored []byte
}

func (r *best) collectionOf(entry []byte) *keyed.Collection {
	return r.collections.Of(r.Layout.Shard(entry), entry)
}

// incoming is a batch's rows.
type incoming struct {
	task.Part
	// scores sort the best first. keys and values are encoded.
	scores, keys *batch.Column
	values       [][]byte
	// These are set for changes, but identities not for a table's.
	sortKeys, identities, weights *batch.Column
}

func (in *incoming) ranked(row int) table.Ranked {
	return table.Ranked{Rank: in.scores.Text(row), Key: in.keys.Bytes(row), Value: in.values[row]}
}

func (r *best) Process(b *operator.Batch) error {
	in := r.gather(b.Parts)
	due, err := r.DueEntries(b)
	if err != nil {
		return err
	}
	touched, err := r.Values.Load(b.Work, r.entriesOf(in), due)
	if err != nil {
		return err
	}
	rowsOf := in.byEntry(touched)
	builder := batch.NewBuilder(batch.Bytes)
	builder.Grow(touched.Keys.Len(), touched.Values.Size()+lo.SumBy(b.Parts, task.Part.Size))
	var value []byte
	for g := range touched.Keys.Len() {
		if !r.spec.Input.CanFall() {
			err = r.offer(touched.Values.Bytes(g), in, rowsOf(g))
		} else {
			err = r.revise(r.collectionOf(touched.Keys.Bytes(g)), in, rowsOf(g))
		}
		if err != nil {
			return err
		}
		value = value[:0]
		for _, row := range r.ranked {
			value = row.Append(value)
		}
		if len(value) == 0 {
			builder.AppendNull()
		} else {
			builder.AppendBytes(value)
		}
	}
	values := builder.Finish()
	if err := r.emitChanged(b.Work, touched, values); err != nil {
		return err
	}
	if err := r.Write(b, touched, values, touched.Groups[1]); err != nil {
		return err
	}
	if r.Layout.Window == nil && !r.Observed() {
		r.Values.Lend(b.Work, touched.Keys, touched.Values, values)
	}
	return r.NotifyEntries(b, touched, values)
}

func (r *best) gather(parts task.Parts) *incoming {
	schema := r.Layout.Schema()
	by := len(schema) - 1 - len(r.Layout.State)
	schema = append(schema[:by], r.Layout.State[r.spec.By])
	if r.spec.Input == Changes {
		schema = append(schema, batch.Field{Name: "#identity", Type: batch.Bytes})
	}
	if r.spec.Input.CanFall() {
		schema = append(schema, batch.Field{Name: "#weight", Type: batch.Int})
	}
	in := &incoming{Part: parts.Merge(schema), values: parts.Packed()}
	columns := in.Rows.Columns()
	in.keys = batch.EncodeRows(columns[:len(r.Layout.Keys)], in.Len())
	in.scores = col.Build(in.Len(), func(dst []byte, row int) []byte { return columns[by].AppendOrdered(dst, row, r.spec.Descending) })
	if r.spec.Input == Rising {
		in.scores = withKeys(in.scores, columns[:len(r.Layout.Keys)])
	}
	if r.spec.Input == Changes {
		in.identities = columns[by+1]
	}
	if r.spec.Input.CanFall() {
		in.weights = columns[len(schema)-1]
		in.sortKeys = col.Build(in.Len(), func(dst []byte, row int) []byte { return r.appendTie(append(dst, in.scores.Bytes(row)...), in, row) })
	}
	return in
}

// byEntry returns a function that gives each entry's rows, once. Those of changes are in the order of their sort keys.
func (in *incoming) byEntry(touched *state.Touched) func(g int) []int32 {
	if in.sortKeys == nil {
		return keyindex.Bucket(touched.Groups[0], touched.Keys.Len()).Of
	}
	sorted := col.Order(in.sortKeys)
	places := keyindex.Bucket(col.Pick(touched.Groups[0], sorted), touched.Keys.Len())
	return func(g int) []int32 {
		rows := places.Of(g)
		for i, place := range rows {
			rows[i] = sorted[place]
		}
		return rows
	}
}

// entriesOf returns each row's ranking.
func (r *best) entriesOf(in *incoming) state.Keys {
	if r.Layout.Window == nil {
		return in.StateKeys()
	}
	entries := keyed.NewKeyList(in.Len(), in.Keys.Size()+table.SuffixSize*in.Len())
	hashes := in.Hashes.Uints()
	var entry []byte
	for row, start := range in.Rows.Column(len(r.Layout.Keys)).Ints() {
		entry = table.WithSuffix(entry[:0], in.Keys.Bytes(row), start)
		entries.Add(state.ShardOf(hashes[row]), entry)
	}
	return entries.Finish()
}

// withKeys follows each score with its row's key and then its own length, so that those which tie are in order.
func withKeys(scores *batch.Column, keys []*batch.Column) *batch.Column {
	return col.Build(scores.Len(), func(dst []byte, row int) []byte {
		dst = task.AppendOrdered(append(dst, scores.Bytes(row)...), keys, row)
		return binary.BigEndian.AppendUint32(dst, uint32(len(scores.Bytes(row))))
	})
}

// scoreOf undoes withKeys, if a rank has had that.
func (r *best) scoreOf(rank string) string {
	const lengthSize = 4
	if r.spec.Input != Rising || len(rank) < lengthSize {
		return rank
	}
	return rank[:min(int(binary.BigEndian.Uint32([]byte(rank[len(rank)-lengthSize:]))), len(rank))]
}

// takes reports whether a ranking that has some rows so far takes the next best.
func (r *best) takes(ranked []table.Ranked, rank string) bool {
	return len(ranked) < r.spec.N || r.spec.WithTies && r.scoreOf(ranked[len(ranked)-1].Rank) == r.scoreOf(rank)
}

// offer leaves in r.ranked the best of a stored ranking and some rows.
func (r *best) offer(stored []byte, in *incoming, rows []int32) (err error) {
	r.ranked, err = table.ReadAllRanked(r.ranked[:0], stored)
	if err != nil {
		return r.Values.Wrap(err)
	}
	had := len(r.ranked)
	for _, row := range rows {
		if had < r.spec.N || r.scoreOf(in.scores.Text(int(row))) <= r.scoreOf(r.ranked[had-1].Rank) {
			r.ranked = append(r.ranked, in.ranked(int(row)))
		}
	}
	if len(r.ranked) == had {
		return nil
	}
	if r.spec.Input == Rising {
		r.dropReplaced(had)
	}
	slices.SortFunc(r.ranked, func(a, b table.Ranked) int {
		if order := strings.Compare(a.Rank, b.Rank); order != 0 {
			return order
		}
		return bytes.Compare(a.Value, b.Value)
	})
	n := 0
	for n < len(r.ranked) && r.takes(r.ranked[:n], r.ranked[n].Rank) {
		n++
	}
	r.ranked = r.ranked[:n]
	return nil
}

// dropReplaced takes out those of the first so many of r.ranked whose keys are among the rest.
func (r *best) dropReplaced(had int) {
	isNew := lo.SliceToMap(r.ranked[had:], func(row table.Ranked) (string, bool) { return string(row.Key), true })
	kept := slices.DeleteFunc(r.ranked[:had], func(row table.Ranked) bool { return isNew[string(row.Key)] })
	r.ranked = append(kept, r.ranked[had:]...)
}

// revise applies some rows to a collection, and leaves its best in r.ranked. An entry's sort key begins
// with the row's score, and its value is the length of that, the row's key and its state.
func (r *best) revise(all *keyed.Collection, in *incoming, rows []int32) error {
	weights := in.weights.Ints()
	// Of a removal and an addition with one sort key, the addition counts.
	distinct := rows[:0]
	for _, row := range rows {
		last := len(distinct) - 1
		if last < 0 || !bytes.Equal(in.sortKeys.Bytes(int(distinct[last])), in.sortKeys.Bytes(int(row))) {
			distinct = append(distinct, row)
		} else if weights[row] > 0 {
			distinct[last] = row
		}
	}
	sortKey := func(i int) []byte { return in.sortKeys.Bytes(int(distinct[i])) }
	err := all.Revise(len(distinct), sortKey, func(i int, _ []byte) []byte {
		if weights[distinct[i]] < 0 {
			return nil
		}
		row := in.ranked(int(distinct[i]))
		r.stored = append(codec.AppendBytes(binary.AppendVarint(r.stored[:0], int64(len(row.Rank))), row.Key), row.Value...)
		return r.stored
	})
	if err != nil {
		return err
	}
	r.ranked = r.ranked[:0]
	var malformed error
	err = all.Ascend(nil, func(sortKey, value []byte) bool {
		parts := codec.Reader{Rest: value}
		row := table.Ranked{Rank: string(sortKey[:min(max(parts.Int(), 0), int64(len(sortKey)))]), Key: parts.Bytes()}
		row.Value = parts.Rest
		malformed = parts.Err
		if malformed != nil || !r.takes(r.ranked, row.Rank) {
			return false
		}
		r.ranked = append(r.ranked, row)
		return true
	})
	return cmp.Or(err, r.collections.Wrap(malformed))
}

func (r *best) appendTie(dst []byte, in *incoming, row int) []byte {
	if r.spec.Input == TableChanges {
		return task.AppendOrdered(dst, in.Rows.Columns()[:len(r.Layout.Keys)], row)
	}
	return append(append(dst, in.values[row]...), in.identities.Bytes(row)...)
}

// emitChanged emits the whole of each ranking that has a new value.
func (r *best) emitChanged(w *task.Work, touched *state.Touched, values *batch.Column) error {
	if !r.newValues.Wanted() {
		return nil
	}
	changed := slices.DeleteFunc(col.Sequence(values.Len()), func(g int32) bool {
		return bytes.Equal(values.Bytes(int(g)), touched.Values.Bytes(int(g)))
	})
	rows, err := r.Layout.Spans(touched.Keys.Gather(changed), values.Gather(changed))
	if err != nil {
		return r.Values.Wrap(err)
	}
	return window.EmitSpans(w, r.newValues, &r.Layout, rows)
}
