package keyed

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/samber/lo"
)

func TestSortByTime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		distinct := 1 + random.Int64N(8)
		given := lo.Times(random.IntN(30), func(i int) Timer { return Timer{At: random.Int64N(distinct) - 2, Shard: i} })
		got := slices.Clone(given)
		sortByTime(got)
		if !slices.IsSortedFunc(got, func(a, b Timer) int { return cmp.Compare(a.At, b.At) }) {
			t.Fatalf("%v is sorted as %v", given, got)
		}
		slices.SortFunc(got, func(a, b Timer) int { return cmp.Compare(a.Shard, b.Shard) })
		if !slices.EqualFunc(got, given, func(a, b Timer) bool { return a.At == b.At && a.Shard == b.Shard }) {
			t.Fatalf("%v has become %v", given, got)
		}
	}
}
