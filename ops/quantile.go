package ops

import (
	"fmt"
	"math"
	"slices"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/DataDog/sketches-go/ddsketch/mapping"
	"github.com/DataDog/sketches-go/ddsketch/store"
	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
)

// buckets is how values fall into a sketch's bins. Stored sketches rely on it.
var buckets = lo.Must(mapping.NewLogarithmicMapping(0.01))

// ApproxQuantile finds the value below which the share q of a column's values lie,
// into a float column named "quantile". It is a DDSketch: the result is within 1%
// of a true value at that rank, whatever the order of the rows. It is null for a
// group with no values. NaN and infinities are dead letters.
func ApproxQuantile(name string, q float64) Aggregator {
	a := overColumn(fmt.Sprint("approx_quantile_", q), name, func(in batch.Field) Aggregation {
		return Aggregation{
			State: []batch.Type{batch.Float, batch.Bytes}, Check: outOfBuckets,
			NewAccumulator: func() Accumulator { return &quantiles{q: q} },
		}
	}, numeric...)
	if q < 0 || q > 1 || math.IsNaN(q) {
		a.Bind = func(batch.Schema) (Aggregation, error) {
			return Aggregation{}, fmt.Errorf("a quantile is from 0 to 1, such as 0.99, and not %v", q)
		}
	}
	return a.As("quantile")
}

func outOfBuckets(in *batch.Batch) (refused []batch.Refusal) {
	for row, v := range in.Column(0).Floats() {
		if math.IsNaN(v) || math.Abs(v) > buckets.MaxIndexableValue() {
			refused = append(refused, batch.Refusal{Index: row, Cause: fmt.Errorf("%s is %v, which has no place in a quantile", in.Schema()[0].Name, v)})
		}
	}
	return refused
}

const (
	// maxPending is how many values a group lists before it gets a sketch of its own.
	maxPending = 256
	// maxEncoded is how far merges may lengthen a group's encoding before that.
	maxEncoded = 4 << 10
	// usualSketch is about the size of a sketch whose values span five orders of magnitude.
	usualSketch = 6 << 10
)

// quantile is one group, which has the values of all three fields. Most groups of a batch
// get few rows, so they go through one shared sketch in State and never have their own.
type quantile struct {
	// encoded is a stored sketch, or several in a row, which decode as their merge. The
	// first is not copied out of its column.
	encoded []byte
	pending []float64
	sketch  *ddsketch.DDSketch
}

func newSketch() *ddsketch.DDSketch {
	return ddsketch.NewDDSketchFromStoreProvider(buckets, store.BufferedPaginatedStoreConstructor)
}

func (g *quantile) size() int {
	if g.sketch != nil {
		return usualSketch
	}
	return cap(g.encoded) + 8*cap(g.pending)
}

// moveTo leaves all of the group's values in an empty sketch.
func (g *quantile) moveTo(sketch *ddsketch.DDSketch) error {
	if err := sketch.DecodeAndMergeWith(g.encoded); err != nil {
		return err
	}
	for _, value := range g.pending {
		if err := sketch.Add(value); err != nil {
			return err
		}
	}
	*g = quantile{sketch: sketch}
	return nil
}

// add is for a group that has no sketch yet.
func (g *quantile) add(value float64) error {
	g.pending = append(g.pending, value)
	if len(g.pending) < maxPending {
		return nil
	}
	return g.moveTo(newSketch())
}

func (g *quantile) merge(stored []byte) error {
	if g.sketch != nil {
		return g.sketch.DecodeAndMergeWith(stored)
	}
	if len(g.encoded) == 0 {
		g.encoded = slices.Clip(stored)
		return nil
	}
	g.encoded = append(g.encoded, stored...)
	if len(g.encoded) < maxEncoded {
		return nil
	}
	return g.moveTo(newSketch())
}

type quantiles struct {
	q      float64
	groups []quantile
	// held is the sum of the groups' sizes.
	held int
}

func (q *quantiles) Init(n int)                       { q.groups = grown(q.groups, n) }
func (q *quantiles) Load(state []*batch.Column) error { return loadByMerge(q, state) }
func (q *quantiles) Size() int                        { return sizeOf(q.groups) + q.held }

func (q *quantiles) Add(groups []uint32, in *batch.Batch) (err error) {
	values := in.Column(0)
	for row := 0; row < len(groups) && err == nil; row++ {
		g := &q.groups[groups[row]]
		switch {
		case values.IsNull(row):
		case g.sketch != nil:
			err = g.sketch.Add(floatAt(values, row))
		default:
			q.held -= g.size()
			err = g.add(floatAt(values, row))
			q.held += g.size()
		}
	}
	return err
}

func (q *quantiles) Merge(groups []uint32, state []*batch.Column) (err error) {
	for row := 0; row < len(groups) && err == nil; row++ {
		g := &q.groups[groups[row]]
		q.held -= g.size()
		err = g.merge(state[1].Bytes(row))
		q.held += g.size()
	}
	return err
}

func (q *quantiles) State() ([]*batch.Column, error) {
	groups := q.groups
	q.groups, q.held = nil, 0
	results := batch.NewBuilder(batch.Float)
	sketches := batch.NewBuilder(batch.Bytes)
	shared := newSketch()
	var stored []byte
	for _, g := range groups {
		if g.sketch == nil {
			shared.Clear()
			if err := g.moveTo(shared); err != nil {
				return nil, err
			}
		}
		if g.sketch.IsEmpty() {
			results.AppendNull()
			sketches.AppendNull()
			continue
		}
		value, err := g.sketch.GetValueAtQuantile(q.q)
		if err != nil {
			return nil, err
		}
		results.AppendFloat(value)
		stored = stored[:0]
		g.sketch.Encode(&stored, true)
		sketches.AppendBytes(stored)
	}
	return []*batch.Column{results.Finish(), sketches.Finish()}, nil
}
