package statejoin

import (
	"bytes"
	"errors"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/keyindex"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/task"
)

// Regular describes a join whose output is, after each batch, the join of all the rows that stand.
//
// A batch parts each side of a key into the rows that are gone, those that are kept and those that are added. A
// pair leaves if either of its rows is gone, and comes if either is added, so no pair does both:
//
//	          gone    kept    added
//	gone      out     out
//	kept      out             in
//	added             in      in
//
// Kept rows are read only if the other side has changed. For an outer join, a side that
// has no rows counts as having one of nulls, which comes and goes like any other.
type Regular struct{ Join }

// Bolt implements task.Spec.
func (r *Regular) Bolt(budget *task.Budget) func() core.Bolt {
	return operator.Bolt(budget, r.State, func(c *operator.Context) operator.Operator {
		c.SliceByCollections()
		c.ForgetsInput()
		return &regular{Join: &r.Join, collections: c.Collections(), out: c.Emitter(&r.Output)}
	})
}

type regular struct {
	*Join
	collections *keyed.Collections
	out         *task.Emitter
	arrivals    arrivals
	// leaving and coming have the batch's output, and gone and added each side's rows of the key in hand.
	leaving, coming pairs
	gone, added     [2][]row
}

// incoming is one side's rows of a batch.
type incoming struct {
	keys     state.Keys
	sortKeys *batch.Column
	values   [][]byte
	// weights is nil unless the side is a change stream.
	weights []int64
	byKey   keyindex.Buckets
}

func (r *regular) Process(b *operator.Batch) error {
	sides := [2]incoming{r.gather(b, left), r.gather(b, right)}
	l, err := r.load(b.Work, r.collections, sides[left].keys, sides[right].keys)
	if err != nil {
		return err
	}
	for side := range sides {
		sides[side].byKey = keyindex.Bucket(l.groups[side], len(l.collections))
	}
	r.leaving = pairs{Join: r.Join, loaded: &l, work: b.Work, out: r.out, removed: true}
	r.coming = pairs{Join: r.Join, loaded: &l, work: b.Work, out: r.out}
	for key := range l.collections {
		for side := range sides {
			r.sortOut(side, &sides[side], key)
		}
		if l.matchesNothing(key) {
			r.padAll(key)
		} else if err := r.update(key, &l.collections[key]); err != nil {
			return err
		}
	}
	err = errors.Join(r.leaving.flush(), r.coming.flush())
	r.leaving, r.coming = pairs{}, pairs{}
	return err
}

func (r *regular) gather(b *operator.Batch, side int) incoming {
	parts := b.Parts.OnSide(side)
	var schema batch.Schema
	if r.Sides[side].Changes {
		schema = changesSchema
	}
	part := parts.Merge(schema)
	in := incoming{keys: part.StateKeys(), values: parts.Packed()}
	identity := func(dst []byte, _ int) []byte { return r.arrivals.appendNext(dst, b.ID.Txid) }
	if r.Sides[side].Changes {
		identities := part.Rows.Column(0)
		identity = func(dst []byte, i int) []byte { return append(dst, identities.Bytes(i)...) }
		in.weights = part.Rows.Column(1).Ints()
	}
	in.sortKeys = col.Build(part.Len(), func(dst []byte, i int) []byte { return identity(append(dst, byte(side)), i) })
	return in
}

// sortOut lists a key's rows that are gone and those that are added. A row that is both is
// neither: that is an update to columns which the join does not have.
func (r *regular) sortOut(side int, in *incoming, key int) {
	gone, added := r.gone[side][:0], r.added[side][:0]
	for _, i := range in.byKey.Of(key) {
		next := row{sortKey: in.sortKeys.Bytes(int(i)), value: in.values[i]}
		if in.weights != nil && in.weights[i] < 0 {
			gone = append(gone, next)
		} else {
			added = append(added, next)
		}
	}
	if len(gone) > 0 && len(added) > 0 {
		gone, added = withoutCommon(gone, added)
	}
	r.gone[side], r.added[side] = gone, added
}

func withoutCommon(a, b []row) (onlyA, onlyB []row) {
	compare := func(x, y row) int {
		if order := bytes.Compare(x.sortKey, y.sortKey); order != 0 {
			return order
		}
		return bytes.Compare(x.value, y.value)
	}
	slices.SortFunc(a, compare)
	slices.SortFunc(b, compare)
	onlyA, onlyB = a[:0], b[:0]
	for len(a) > 0 && len(b) > 0 {
		order := compare(a[0], b[0])
		if order < 0 {
			onlyA = append(onlyA, a[0])
		}
		if order > 0 {
			onlyB = append(onlyB, b[0])
		}
		if order <= 0 {
			a = a[1:]
		}
		if order >= 0 {
			b = b[1:]
		}
	}
	return append(onlyA, a...), append(onlyB, b...)
}

// padAll is for a key with a null, whose rows need not be kept.
func (r *regular) padAll(key int) {
	for side := range r.Sides {
		if !r.Sides[side].Outer {
			continue
		}
		for _, own := range r.gone[side] {
			r.leaving.add(key, side, own, row{})
		}
		for _, own := range r.added[side] {
			r.coming.add(key, side, own, row{})
		}
	}
}

// update applies the batch to one key.
func (r *regular) update(key int, rows *keyed.Collection) error {
	for _, gone := range r.gone {
		for _, own := range gone {
			if err := rows.Delete(own.sortKey); err != nil {
				return err
			}
		}
	}
	// What is in the collection now is kept.
	if err := r.addNullRows(rows); err != nil {
		return err
	}
	pairAll(&r.leaving, key, r.gone)
	pairAll(&r.coming, key, r.added)
	for side := range r.Sides {
		if err := r.pairKept(key, side, rows); err != nil {
			return err
		}
	}
	for _, added := range r.added {
		for _, own := range added {
			if own.sortKey == nil {
				continue
			}
			if err := rows.Put(own.sortKey, own.value); err != nil {
				return err
			}
		}
	}
	return errors.Join(r.leaving.err, r.coming.err)
}

// addNullRows has the row of nulls go from a side that had no others, and come to one that is left with none. Where
// it stays it does both, but is then paired only with the other side's rows that do: see pairKept.
func (r *regular) addNullRows(rows *keyed.Collection) error {
	for side := range r.Sides {
		if !r.Sides[1-side].Outer {
			continue
		}
		hasKept := false
		err := rows.Ascend(sidePrefix[side], func(sortKey, _ []byte) bool {
			hasKept = int(sortKey[0]) == side
			return false
		})
		if err != nil {
			return err
		}
		if !hasKept && len(r.gone[side]) == 0 {
			r.gone[side] = append(r.gone[side], row{})
		}
		if !hasKept && len(r.added[side]) == 0 {
			r.added[side] = append(r.added[side], row{})
		}
	}
	return nil
}

var sidePrefix = [2][]byte{{left}, {right}}

func pairAll(to *pairs, key int, rows [2][]row) {
	for _, l := range rows[left] {
		for _, r := range rows[right] {
			if l.sortKey != nil || r.sortKey != nil {
				to.add(key, left, l, r)
			}
		}
	}
}

// pairKept pairs the kept rows of one side with the other's changes.
func (r *regular) pairKept(key, side int, rows *keyed.Collection) error {
	gone, added := r.gone[1-side], r.added[1-side]
	staysNull := len(gone) == 1 && len(added) == 1 && gone[0].sortKey == nil && added[0].sortKey == nil
	if staysNull || len(gone)+len(added) == 0 {
		return nil
	}
	return rows.Ascend(sidePrefix[side], func(sortKey, value []byte) bool {
		if int(sortKey[0]) != side {
			return false
		}
		kept := row{sortKey: sortKey, value: value}
		for _, other := range gone {
			r.leaving.add(key, side, kept, other)
		}
		for _, other := range added {
			r.coming.add(key, side, kept, other)
		}
		return r.leaving.err == nil && r.coming.err == nil
	})
}
