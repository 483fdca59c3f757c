package changes_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

// These rankings keep only their best rows, since their streams only add.
func TestRankingsOfRowsThatOnlyComeAgreeWithBruteForce(t *testing.T) {
	type sale struct {
		Shop, Item, Price int64
		At                time.Time
	}
	type place struct {
		Start                     time.Time `gale:"window_start"`
		Shop, Item, By, Sum, Rank int64
	}
	type largest struct{ Shop, Price, Rank int64 }
	eachSeed(t, *seeds/2, func(t *testing.T, random *rand.Rand) {
		h := newHarness(t, random)
		input := tridenttest.NewInput[sale](h, 1)
		n, descending, withTies, options := (&builder{Rand: random}).rankOptions()
		by := aggregators[[]int{0, 2, 3}[random.IntN(3)]]
		topology := trident.New("rising")
		sales := topology.Stream("sales", input.Source(), format.JSON[sale]()).EventTime("at", trident.NeverLate)
		items := sales.Rename("price", "b").GroupBy("shop", "item").Window(ops.Tumbling(time.Hour)).
			PersistentAggregate("items", by.As("by"), ops.Sum("b"))
		byShop := sales.GroupBy("shop")
		bestItems := lo.Ternary(descending, items.TopN, items.BottomN)("best", n, "by", append(options, trident.Per("shop"))...)
		bestSales := lo.Ternary(descending, byShop.TopN, byShop.BottomN)("largest", n, "price", options...)
		h.Start(topology)

		var all []sale
		for range 8 {
			more := lo.Times(random.IntN(80), func(int) sale {
				return sale{random.Int64N(2), random.Int64N(12) - 3, random.Int64N(40) - 10, dawn.Add(time.Duration(random.IntN(2)) * time.Hour)}
			})
			all = slices.Concat(all, more)
			input.Feed(more...)

			var places []place
			for _, group := range lo.GroupBy(all, func(s sale) string { return fmt.Sprint(s.Shop, s.At) }) {
				byItem := lo.GroupByMap(group, func(s sale) (int64, row) { return s.Item, row{some(s.Item), some(s.Price)} })
				for i, r := range best(by.byA(slices.Concat(lo.Values(byItem)...)), n, descending, withTies) {
					sum := lo.SumBy(byItem[r.a.n], func(r row) int64 { return r.b.n })
					places = append(places, place{group[0].At, group[0].Shop, r.a.n, r.b.n, sum, int64(i + 1)})
				}
			}
			wantRows(t, h, bestItems, places...)
			var rows []largest
			for shop, group := range lo.GroupByMap(all, func(s sale) (int64, row) { return s.Shop, row{b: some(s.Price)} }) {
				for i, r := range best(group, n, descending, withTies) {
					rows = append(rows, largest{shop, r.b.n, int64(i + 1)})
				}
			}
			wantRows(t, h, bestSales, rows...)
		}
	})
}
