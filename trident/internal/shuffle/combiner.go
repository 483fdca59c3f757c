package shuffle

import (
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/keyindex"
	"github.com/galestream/gale/trident/internal/task"
)

// Combiner is the part of a chained operator that turns rows into keys and partial results.
type Combiner struct {
	grouping      *Grouping
	reads, inputs task.Columns
	// hash and hashAll give the hashes that keys are routed by.
	hash    keyindex.Hasher
	hashAll func(dst []uint64, keys *batch.Column) []uint64

	// spare is a drained partial, which keeps its memory for the next batch.
	spare   *partial
	paner   paner
	groups  []uint32
	origins []int32
}

// partial is one task's partial results of one batch.
type partial struct {
	keys keyindex.Index
	accs Accumulators
	// added is the rows that went in, as they would have been sent without a combiner.
	added volume
}

func (p *partial) size() int { return p.keys.Size() + p.accs.Size() }

// NewCombiner returns one task's.
func NewCombiner(g *Grouping) *Combiner {
	c := &Combiner{grouping: g, reads: g.Reads(), inputs: g.Inputs(), hash: keyindex.PlainHash, hashAll: batch.Hash}
	if g.Window != nil {
		c.hash, c.hashAll = paneHash, paneHashes
	}
	return c
}

// Retains is as in task.Consumer.
func (c *Combiner) Retains(id int) bool {
	return slices.ContainsFunc(c.grouping.Aggregations, func(a Aggregation) bool { return !a.Forgets && a.Inputs.Has(id) })
}

// KeysOf takes out the rows that any aggregator refuses, so that a row counts in
// all or none. It returns the others, and their keys.
func (c *Combiner) KeysOf(w *task.Work, r task.Rows) (task.Rows, *batch.Column) {
	g := c.grouping
	for _, a := range g.Aggregations {
		if a.Check == nil {
			continue
		}
		refused := a.Check(r.Batch(a.Inputs))
		if condition := r.Columns[a.Condition.ID]; condition != nil {
			refused = slices.DeleteFunc(refused, func(refusal batch.Refusal) bool { return !condition.Bool(refusal.Index) })
		}
		for _, refusal := range refused {
			// The removal of a row that was refused is refused too, and needs no second letter.
			if weights := r.Columns[g.Weight.ID]; weights == nil || weights.Ints()[refusal.Index] > 0 {
				w.Reject(g.Name, int(r.Origins[refusal.Index]), refusal.Cause)
			}
		}
		if len(refused) > 0 {
			r = r.Without(c.reads, refused, &c.origins)
		}
	}
	w.Accept(r.Origins)
	keys := batch.EncodeRows(r.Values(g.Keys), r.Len())
	if g.Window != nil {
		keys = c.paner.withPanes(keys, r.Columns[g.Time.ID].Ints())
		if r.Marks != nil {
			keys = c.paner.withLatePanes(keys, r.Marks)
		}
	}
	return r, keys
}

// current returns where a batch's partial is kept. That is nil until it has rows.
func (c *Combiner) current(w *task.Work) **partial { return task.Local[*partial](w, c) }

func (c *Combiner) partial(w *task.Work) *partial {
	current := c.current(w)
	if *current == nil {
		*current, c.spare = c.spare, nil
	}
	if *current == nil {
		*current = &partial{accs: NewAccumulators(c.grouping)}
	}
	return *current
}

// Add adds rows to the batch's partial results, and recycles their keys.
func (c *Combiner) Add(w *task.Work, r task.Rows, keys *batch.Column) error {
	p := c.partial(w)
	inputs := r.Values(c.inputs)
	p.added.add(keys, inputs)
	c.groups = p.keys.Assign(c.groups[:0], keys, c.hash)
	batch.Recycle(keys)
	p.accs.Init(p.keys.Len())
	return p.accs.Add(c.groups, inputs)
}

// EnsureGroup gives an aggregate without keys its one group, even if there are no rows.
func (g *Grouping) EnsureGroup(keys *keyindex.Index) {
	if len(g.Keys) == 0 {
		keys.Assign(nil, batch.EncodeRows(nil, 1), keyindex.PlainHash)
	}
}

// Drain returns the batch's partial results, and empties them. The hashes are valid until the next Add.
func (c *Combiner) Drain(w *task.Work) (keys *batch.Column, hashes []uint64, state []*batch.Column, err error) {
	p := c.partial(w)
	if c.grouping.Window == nil {
		c.grouping.EnsureGroup(&p.keys)
		p.accs.Init(p.keys.Len())
	}
	keys, hashes = p.keys.Take()
	state, err = p.accs.State()
	p.added = volume{}
	c.spare = p
	*c.current(w) = nil
	return keys, hashes, state, err
}
