package stage

import (
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
)

const (
	// maxCombined keeps a combiner's table within the processor's cache.
	maxCombined = 1 << 16
	// A combiner that saw at least minSample rows and removed under a quarter of
	// them is skipped for the next restFactor times as many.
	minSample  = 1 << 12
	restFactor = 16
)

// Shuffle sends rows to the tasks of a Table or an Aggregate, by their keys.
type Shuffle struct {
	Grouping *Grouping
	// To is the receiving bolt, and Tasks its number of tasks.
	To    string
	Tasks int
}

func (s *Shuffle) start() operator {
	inputs := s.Grouping.Inputs()
	return &shuffle{
		Shuffle: s, inputs: inputs, reads: slices.Concat(s.Grouping.Keys, inputs),
		combines:    s.Grouping.Combines(),
		rawSchema:   slices.Concat(keyedSchema, inputs.Schema()),
		stateSchema: slices.Concat(keyedSchema, s.Grouping.Layout().State),
		combiners:   map[uint64]*combiner{},
		byTask:      make([][]int32, s.Tasks),
	}
}

// keyedSchema is how shuffled rows begin. The key is hashed once, for the
// combiner, the shuffle and the table.
var keyedSchema = batch.Schema{{Name: "key", Type: batch.Bytes}, {Name: "hash", Type: batch.Uint}}

type shuffle struct {
	*Shuffle
	inputs, reads          Columns
	rawSchema, stateSchema batch.Schema

	combines bool
	// rest counts the rows that are still to go around the combiner.
	rest      int
	combiners map[uint64]*combiner // by txid
	spare     *combiner

	hashes  []uint64
	groups  []uint32
	origins []int32
	byTask  [][]int32
}

// combiner holds the partial results of one batch.
type combiner struct {
	keys keyIndex
	accs accumulators
	rows int
}

func (s *shuffle) push(w *work, r rows) error {
	r = s.check(w, r)
	w.passed(r)
	keys := batch.EncodeRows(r.values(s.Grouping.Keys), r.n)
	s.hashes = batch.Hash(s.hashes[:0], keys)
	if !s.combines || s.rest > 0 {
		s.rest = max(0, s.rest-r.n)
		s.send(w, false, keys, s.hashes, r.values(s.inputs))
		return nil
	}
	c := s.combiner(w.id.Txid)
	s.groups = c.keys.assign(s.groups[:0], keys, s.hashes)
	c.rows += r.n
	c.accs.init(c.keys.len())
	if err := c.accs.add(s.groups, r.values(s.inputs)); err != nil {
		return err
	}
	if c.keys.len() >= maxCombined {
		return s.finish(w)
	}
	return nil
}

// check takes out the rows that any aggregator refuses, so that a row counts in all or none.
func (s *shuffle) check(w *work, r rows) rows {
	for _, a := range s.Grouping.Aggregations {
		if a.Check == nil {
			continue
		}
		refused := a.Check(r.batch(a.Inputs))
		if len(refused) == 0 {
			continue
		}
		kept := sequence(r.n)
		for _, refusal := range refused {
			w.reject(s.Grouping.Name, int(r.origins[refusal.Index]), refusal.Cause)
			kept[refusal.Index] = -1
		}
		r = r.gather(s.reads, slices.DeleteFunc(kept, func(row int32) bool { return row < 0 }), &s.origins)
	}
	return r
}

func (s *shuffle) combiner(txid uint64) *combiner {
	c := s.combiners[txid]
	if c == nil {
		if c, s.spare = s.spare, nil; c == nil {
			c = &combiner{accs: newAccumulators(s.Grouping)}
		}
		s.combiners[txid] = c
	}
	return c
}

func (s *shuffle) finish(w *work) error {
	c := s.combiners[w.id.Txid]
	if c == nil {
		return nil
	}
	if c.rows >= minSample && 4*c.keys.len() > 3*c.rows {
		s.rest = restFactor * c.rows
	}
	keys, hashes := c.keys.take()
	partial, err := c.accs.state()
	if err != nil {
		return err
	}
	s.send(w, true, keys, hashes, partial)
	delete(s.combiners, w.id.Txid)
	c.rows, s.spare = 0, c
	return nil
}

func (s *shuffle) send(w *work, combined bool, keys *batch.Column, hashes []uint64, values []*batch.Column) {
	for task := range s.byTask {
		s.byTask[task] = s.byTask[task][:0]
	}
	column := batch.NewBuilder(batch.Uint)
	column.Grow(len(hashes), 0)
	var owners [state.Shards]int
	for shard := range owners {
		owners[shard] = state.Owner(shard, s.Tasks)
	}
	for row, hash := range hashes {
		column.AppendUint(hash)
		task := owners[state.ShardOf(hash)]
		s.byTask[task] = append(s.byTask[task], int32(row))
	}
	schema := s.rawSchema
	if combined {
		schema = s.stateSchema
	}
	all := batch.New(schema, append([]*batch.Column{keys, column.Finish()}, values...), len(hashes))
	for task, picked := range s.byTask {
		switch len(picked) {
		case 0:
		case all.Len():
			w.send(s.To, task, data{Rows: all, Combined: combined})
		default:
			w.send(s.To, task, data{Rows: all.Gather(picked), Combined: combined})
		}
	}
}
