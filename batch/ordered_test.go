package batch_test

import (
	"bytes"
	"cmp"
	"math"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
)

func ascending[T any](values ...T) *batch.Column {
	w := lo.Must(batch.NewWriter[*T]("v"))
	for _, v := range append(lo.ToSlicePtr(values), nil) {
		lo.Must0(w.Write(&v))
	}
	return w.Finish().Column(0)
}

func TestOrderedBytesSortAsTheValues(t *testing.T) {
	for _, c := range []*batch.Column{
		ascending(false, true),
		ascending[int64](math.MinInt64, -1, 0, 255, 256, math.MaxInt64),
		ascending[uint64](0, 1<<63, math.MaxUint64),
		ascending(math.NaN(), math.Inf(-1), -1.5, -1e-300, 0, 1e-300, math.Inf(1)),
		ascending(batch.NewDecimal(math.MinInt64, 0), batch.NewDecimal(-1, 9), batch.NewDecimal(1, 9), batch.NewDecimal(math.MaxInt64, 0)),
		ascending("", "\x00", "\x00\x00", "\x01", "a", "a\x00", "a\x00b", "ab", "b"),
	} {
		for _, descending := range []bool{false, true} {
			for i := range c.Len() {
				for j := range c.Len() {
					want := cmp.Compare(i, j)
					if descending && !c.IsNull(i) && !c.IsNull(j) {
						want = -want
					}
					// What follows a value must not bear on its order.
					a, b := append(c.AppendOrdered(nil, i, descending), 0xff), append(c.AppendOrdered(nil, j, descending), 0)
					if got := bytes.Compare(a, b); i != j && got != want {
						t.Errorf("%v, descending %v: rows %d and %d compare as %d", c.Type(), descending, i, j, got)
					}
				}
			}
		}
	}
}
