package ops

import (
	"fmt"
	"math"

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

type quantiles struct {
	q        float64
	sketches []*ddsketch.DDSketch
}

func (q *quantiles) Init(n int)                       { q.sketches = grown(q.sketches, n) }
func (q *quantiles) Load(state []*batch.Column) error { return loadByMerge(q, state) }

func (q *quantiles) of(group uint32) *ddsketch.DDSketch {
	if q.sketches[group] == nil {
		q.sketches[group] = ddsketch.NewDDSketchFromStoreProvider(buckets, store.BufferedPaginatedStoreConstructor)
	}
	return q.sketches[group]
}

func (q *quantiles) Add(groups []uint32, in *batch.Batch) (err error) {
	for row := 0; row < len(groups) && err == nil; row++ {
		if !in.Column(0).IsNull(row) {
			err = q.of(groups[row]).Add(floatAt(in.Column(0), row))
		}
	}
	return err
}

func (q *quantiles) Merge(groups []uint32, state []*batch.Column) (err error) {
	for row := 0; row < len(groups) && err == nil; row++ {
		if !state[1].IsNull(row) {
			err = q.of(groups[row]).DecodeAndMergeWith(state[1].Bytes(row))
		}
	}
	return err
}

func (q *quantiles) State() ([]*batch.Column, error) {
	results, stored := batch.NewBuilder(batch.Float), make([][]byte, len(q.sketches))
	for g, sketch := range q.sketches {
		if sketch == nil {
			results.AppendNull()
			continue
		}
		value, err := sketch.GetValueAtQuantile(q.q)
		if err != nil {
			return nil, err
		}
		results.AppendFloat(value)
		sketch.Encode(&stored[g], true)
	}
	q.sketches = nil
	return []*batch.Column{results.Finish(), batch.BytesColumn(stored)}, nil
}
