package ops

import (
	"cmp"
	"errors"
	"slices"

	"github.com/galestream/gale/batch"
)

// Mean averages a column, into a float column named "mean". It is null for a
// group with no values. It keeps a [Sum] and a count, and rounds only when it divides them.
func Mean(name string) Aggregator {
	return overColumn("mean", name, func(in batch.Field) Aggregation { return meanOf(sumOf(in)) }, numeric...)
}

// WideMean is [Mean] over a [WideSum], so no value is too large for it.
func WideMean(name string) Aggregator {
	return Aggregator{Name: "mean", Bind: func(in batch.Schema) (Aggregation, error) {
		a, err := wideSumOf(name, in)
		if err != nil {
			return Aggregation{}, err
		}
		a.Signature = signature("wide mean", name, in[a.Reads[0]].Type)
		a.Continues = ""
		return meanOf(a), nil
	}}
}

// meanOf makes a mean of a sum.
func meanOf(sum Aggregation) Aggregation {
	a := withCount(sum, batch.Float, means)
	a.ForChanges = new(withCount(*cmp.Or(sum.ForChanges, &sum), batch.Float, means))
	return a
}

// removable gives a sum its form for change streams, which needs a count to know when it is null again.
func removable(sum Aggregation) Aggregation {
	sum.ForChanges = new(withCount(*cmp.Or(sum.ForChanges, &sum), sum.State[0], sumsOrNulls))
	return sum
}

// withCount has a sum count its values too. Its state is a result that is made of the two, the sum's state and the count.
func withCount(sum Aggregation, result batch.Type, finish func(sums *batch.Column, counts []int64) *batch.Column) Aggregation {
	newSum := sum.NewAccumulator
	sum.State = slices.Concat([]batch.Type{result}, sum.State, []batch.Type{batch.Int})
	sum.NewAccumulator = func() Accumulator { return &countedSum{sum: newSum().(Merger), finish: finish} }
	return sum
}

type countedSum struct {
	sum    Merger
	count  counter
	finish func(sums *batch.Column, counts []int64) *batch.Column
}

func (c *countedSum) Init(n int) {
	c.sum.Init(n)
	c.count.Init(n)
}

func (c *countedSum) Size() int { return c.sum.(Sizer).Size() + c.count.Size() }

func (c *countedSum) Load(state []*batch.Column) error {
	last := len(state) - 1
	return errors.Join(c.sum.Load(state[1:last]), c.count.Load(state[last:]))
}

func (c *countedSum) Add(groups []uint32, in *batch.Batch) error {
	c.countValues(groups, in.Column(0), 1)
	return c.sum.Add(groups, in)
}

// Remove is called only on a change stream, where the sum is a Remover.
func (c *countedSum) Remove(groups []uint32, in *batch.Batch) error {
	c.countValues(groups, in.Column(0), -1)
	return c.sum.(Remover).Remove(groups, in)
}

func (c *countedSum) countValues(groups []uint32, values *batch.Column, weight int64) {
	for row, g := range groups {
		if !values.IsNull(row) {
			c.count.counts[g] += weight
		}
	}
}

func (c *countedSum) Merge(groups []uint32, state []*batch.Column) error {
	last := len(state) - 1
	return errors.Join(c.sum.Merge(groups, state[1:last]), c.count.Merge(groups, state[last:]))
}

func (c *countedSum) State() ([]*batch.Column, error) {
	sums, sumErr := c.sum.State()
	counts, countErr := c.count.State()
	if err := errors.Join(sumErr, countErr); err != nil {
		return nil, err
	}
	return slices.Concat([]*batch.Column{c.finish(sums[0], counts[0].Ints())}, sums, counts), nil
}

func means(sums *batch.Column, counts []int64) *batch.Column {
	means := batch.NewBuilder(batch.Float)
	for g, n := range counts {
		if n == 0 {
			means.AppendNull()
		} else {
			means.AppendFloat(floatAt(sums, g) / float64(n))
		}
	}
	return means.Finish()
}

func sumsOrNulls(sums *batch.Column, counts []int64) *batch.Column {
	rows := make([]int32, len(counts))
	for g, n := range counts {
		rows[g] = int32(g)
		if n == 0 {
			rows[g] = int32(len(counts))
		}
	}
	return sums.WithNull().Gather(rows)
}
