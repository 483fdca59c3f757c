package ops

import "github.com/galestream/gale/batch"

// Count counts rows, into an int column named "count".
func Count() Aggregator {
	return Aggregator{Name: "count", Bind: func(batch.Schema) (Aggregation, error) {
		return Aggregation{
			Signature:      "count()",
			Kind:           Counts,
			State:          []batch.Type{batch.Int},
			Forgets:        true,
			NewAccumulator: func() Accumulator { return new(counter) },
		}, nil
	}}
}

type counter struct{ counts []int64 }

func (c *counter) Init(n int) { c.counts = grown(c.counts, n) }

func (c *counter) Size() int { return sizeOf(c.counts) }

func (c *counter) Load(state []*batch.Column) error {
	c.counts = append(c.counts[:0], state[0].Ints()...)
	return nil
}

func (c *counter) Add(groups []uint32, _ *batch.Batch) error {
	for _, g := range groups {
		c.counts[g]++
	}
	return nil
}

func (c *counter) Remove(groups []uint32, _ *batch.Batch) error {
	for _, g := range groups {
		c.counts[g]--
	}
	return nil
}

func (c *counter) Merge(groups []uint32, state []*batch.Column) error {
	for i, n := range state[0].Ints() {
		c.counts[groups[i]] += n
	}
	return nil
}

func (c *counter) Spread(from, to uint32, state []*batch.Column, row int) error {
	n, counts := state[0].Ints()[row], c.counts[from:to]
	for g := range counts {
		counts[g] += n
	}
	return nil
}

func (c *counter) State() ([]*batch.Column, error) {
	b := batch.NewBuilder(batch.Int)
	b.AppendInts(c.counts)
	c.counts = c.counts[:0]
	return []*batch.Column{b.Finish()}, nil
}
