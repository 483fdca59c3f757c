package stage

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
		given := lo.Times(random.IntN(30), func(i int) timer { return timer{at: random.Int64N(distinct) - 2, shard: i} })
		got := slices.Clone(given)
		if sortByTime(got); !slices.IsSortedFunc(got, func(a, b timer) int { return cmp.Compare(a.at, b.at) }) {
			t.Fatalf("%v is sorted as %v", given, got)
		}
		slices.SortFunc(got, func(a, b timer) int { return cmp.Compare(a.shard, b.shard) })
		if !slices.EqualFunc(got, given, func(a, b timer) bool { return a.at == b.at && a.shard == b.shard }) {
			t.Fatalf("%v has become %v", given, got)
		}
	}
}
