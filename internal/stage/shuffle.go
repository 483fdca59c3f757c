package stage

import (
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
)

const (
	// maxCombined keeps a combiner's table within the processor's cache.
	maxCombined = 1 << 16
	// A combiner that saw at least minSample rows and removed under a quarter of
	// them is skipped for the next restFactor times as many.
	minSample  = 1 << 12
	restFactor = 16
)

// Shuffle sends rows by their keys to a bolt that aggregates them.
type Shuffle struct {
	Grouping *Grouping
	To       string
}

func (s *Shuffle) start() operator {
	return &shuffle{Shuffle: s, grouper: newGrouper(s.Grouping), stateSchema: s.Grouping.Layout().State}
}

type shuffle struct {
	*Shuffle
	grouper
	stateSchema batch.Schema
	// rest counts the rows that are still to go around the combiner.
	rest   int
	hashes []uint64
}

func (s *shuffle) push(w *work, r rows) error {
	r, keys := s.keysOf(w, r)
	if s.Grouping.Order.ID != 0 || s.rest > 0 {
		s.rest = max(0, s.rest-r.n)
		w.sendAndRecycleKeys(s.To, data{Rows: keyed(keys, s.hashAll(keys), s.sent.Schema(), r.values(s.sent))})
		return nil
	}
	c, err := s.combine(w, r, keys)
	if err == nil && c.keys.len() >= maxCombined {
		return s.finish(w)
	}
	return err
}

func (s *shuffle) hashAll(keys *batch.Column) []uint64 {
	if s.grouping.Window == nil {
		s.hashes = batch.Hash(s.hashes[:0], keys)
		return s.hashes
	}
	s.hashes = s.hashes[:0]
	for row := range keys.Len() {
		s.hashes = append(s.hashes, paneHash(row, keys.Bytes(row)))
	}
	return s.hashes
}

func (s *shuffle) finish(w *work) error {
	c := w.combiners[s.Grouping]
	if c == nil {
		return nil
	}
	if c.rows >= minSample && 4*c.keys.len() > 3*c.rows {
		s.rest = restFactor * c.rows
	}
	keys, hashes, partial, err := s.drain(w)
	if err == nil {
		w.sendAndRecycleKeys(s.To, data{Rows: keyed(keys, hashes, s.stateSchema, partial), Combined: true})
		if s.Grouping.forgets() {
			batch.Recycle(partial...)
		}
	}
	return err
}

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

func newGrouper(g *Grouping) grouper { return grouper{grouping: g, reads: g.Reads(), sent: g.sent()} }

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
	g.groups = c.keys.assign(g.groups[:0], keys, lo.Ternary(g.grouping.Window == nil, plainHash, paneHash))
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
