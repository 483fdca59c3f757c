package stage

import (
	"slices"

	"github.com/galestream/gale/batch"
)

// combiner holds one task's partial results of one batch.
type combiner struct {
	keys keyIndex
	accs accumulators
	rows int
}

// grouper is the part of an operator that turns rows into keys and partial results.
type grouper struct {
	grouping    *Grouping
	reads, sent Columns
	spare       *combiner

	paner   paner
	groups  []uint32
	origins []int32
}

// hashing gives the hashes that keys are routed by, one at a time or for a whole column.
type hashing struct {
	one hasher
	all func(dst []uint64, keys *batch.Column) []uint64
}

func newGrouper(g *Grouping) grouper {
	return grouper{grouping: g, reads: g.Reads(), sent: g.sent()}
}

// hashing is for the keys that keysOf returned with these rows.
func (g *grouper) hashing(r rows) hashing {
	switch {
	case g.grouping.Window == nil:
		return hashing{plainHash, batch.Hash}
	case r.marks == nil:
		return hashing{paneHash, paneHashes}
	default:
		return hashing{latePaneHash, latePaneHashes}
	}
}

func (g *grouper) keeps(id int) bool {
	return slices.ContainsFunc(g.grouping.Aggregations, func(a Aggregation) bool { return !a.Forgets && a.Inputs.has(id) })
}

// keysOf takes out the rows that any aggregator refuses, so that a row counts in
// all or none. It returns the others, and their keys.
func (g *grouper) keysOf(w *work, r rows) (rows, *batch.Column) {
	for _, a := range g.grouping.Aggregations {
		if a.Check == nil {
			continue
		}
		if refused := a.Check(r.batch(a.Inputs)); len(refused) > 0 {
			for _, refusal := range refused {
				w.reject(g.grouping.Name, int(r.origins[refusal.Index]), refusal.Cause)
			}
			r = r.without(g.reads, refused, &g.origins)
		}
	}
	w.passed(r)
	keys := batch.EncodeRows(r.values(g.grouping.Keys), r.n)
	if g.grouping.Window != nil {
		keys = g.paner.withPanes(*g.grouping.Window, keys, r.columns[g.grouping.Time.ID].Ints())
		if r.marks != nil {
			keys = newGrid(*g.grouping.Window).withLatePanes(keys, r.marks)
		}
	}
	return r, keys
}

func (g *grouper) combiner(w *work) *combiner {
	c := w.combiners[g.grouping]
	if c == nil {
		if c, g.spare = g.spare, nil; c == nil {
			c = &combiner{accs: newAccumulators(g.grouping)}
		}
		w.combiners[g.grouping] = c
	}
	return c
}

// combine adds rows to the batch's combiner, and recycles their keys.
func (g *grouper) combine(w *work, r rows, keys *batch.Column) (*combiner, error) {
	c := g.combiner(w)
	g.groups = c.keys.assign(g.groups[:0], keys, g.hashing(r).one)
	batch.Recycle(keys)
	c.rows += r.n
	c.accs.init(c.keys.len())
	return c, c.accs.add(g.groups, r.values(g.sent))
}

// drain empties the batch's combiner. The hashes are valid until the next combine.
func (g *grouper) drain(w *work) (keys *batch.Column, hashes []uint64, state []*batch.Column, err error) {
	c := g.combiner(w)
	keys, hashes = c.keys.take()
	state, err = c.accs.state()
	delete(w.combiners, g.grouping)
	c.rows, g.spare = 0, c
	return keys, hashes, state, err
}
