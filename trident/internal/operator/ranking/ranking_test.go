package ranking_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/test/operatortest"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

type event struct {
	At     time.Time
	Key    string
	Amount int
}

type ranked struct {
	Start     time.Time `gale:"window_start"`
	Key       string
	Sum, Rank int
}

func TestRankingsOfFallingSumsCloseInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	start := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	var events []event
	sums := map[ranked]int{}
	for range 900 {
		e := event{start.Add(time.Duration(random.IntN(30)) * time.Minute), fmt.Sprint("k", random.IntN(12)), random.IntN(21) - 10}
		events = append(events, e)
		sums[ranked{Start: e.At, Key: e.Key}] += e.Amount
	}
	all := lo.MapToSlice(sums, func(r ranked, sum int) ranked { return ranked{r.Start, r.Key, sum, 0} })
	slices.SortFunc(all, func(a, b ranked) int { return cmp.Or(a.Start.Compare(b.Start), b.Sum-a.Sum, cmp.Compare(a.Key, b.Key)) })
	var want []ranked
	for _, window := range lo.PartitionBy(all, func(r ranked) time.Time { return r.Start }) {
		for i, r := range window[:5] {
			r.Rank = i + 1
			want = append(want, r)
		}
	}

	operatortest.Each(t, func(t *testing.T, tuning operatortest.Tuning) {
		topology, out := trident.New("best"), tridenttest.NewOutput[ranked]()
		operatortest.Stream(topology, "events", events).EventTime("At", time.Hour).GroupBy("Key").Window(ops.Tumbling(time.Minute)).
			PersistentAggregate("sums", ops.Sum("Amount")).TopN("best", 5, "sum").Closed().To("out", out.Sink())
		operatortest.Finish(t, topology, tuning)
		operatortest.Equal(t, out.Rows(), want)
	})
}
