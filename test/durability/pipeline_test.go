package durability

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

// The archives in testdata were made from this input by this pipeline, so neither may change.

type sale struct {
	ID              int64
	Time            time.Time
	User, Shop, Doc string
	Amount          int64
}

// saleAt returns a record of the input, unless it is a broken one.
func saleAt(i int64) (_ sale, sound bool) {
	return sale{
		ID: i, Time: time.Date(2020, 1, 1, 0, 0, 7*int(i), 0, time.UTC), Amount: i * 2654435761 % 1_000_000_007,
		User: fmt.Sprint("u", i*31%97), Shop: fmt.Sprint("s", i%3),
		Doc: lo.Ternary(i%100 == 0, fmt.Sprint("large", i/100%3), fmt.Sprint("d", i%61)),
	}, i%37 != 5
}

// textOf is now and then so long that its delta is a file, and its shard an image.
func textOf(id int64) string {
	return strings.Repeat(fmt.Sprintf("%06d", id), lo.Ternary(id%100 == 0, 50_000, 1000))
}

// extend appends the records from one number up to another.
func extend(log *memlog.Log, from, to int64) *memlog.Log {
	return log.Append(0, lo.Map(lo.RangeWithSteps(from, to, 1), func(i int64, _ int) string {
		s, sound := saleAt(i)
		return lo.Ternary(sound, string(lo.Must(json.Marshal(s))), fmt.Sprint("broken ", i))
	})...)
}

func input(records int64) *memlog.Log { return extend(memlog.New("sales", 1), 0, records) }

type sold struct{ ID int64 }

type reminders struct{ Set, Fired int64 }

func pipeline(from coordinator.Source, to coordinator.Sink) *trident.Topology {
	t := trident.New("sales")
	sales := t.Stream("sales", from, format.JSON[sale]()).EventTime("time", 30*time.Second)
	sales.GroupBy("user").PersistentAggregate("users", ops.Count(), ops.Sum("amount")).TopN("best", 5, "sum")
	sales.Each(ops.Apply("id", "text", textOf)).GroupBy("doc").PersistentAggregate("docs", ops.Last("text"))
	sales.GroupBy("shop").Window(ops.Tumbling(time.Minute)).PersistentAggregate("minutes", ops.Count().As("sales")).
		Closed().GroupBy("shop").PersistentAggregate("closed", ops.Sum("sales"))
	sales.GroupBy("shop").Process("reminders", ops.Stateful(
		func(_ context.Context, k *ops.Key[reminders, sold], _ sold) error {
			k.State.Set++
			k.SetTimer(k.Now().Add(5 * time.Minute))
			return nil
		},
		func(_ context.Context, k *ops.Key[reminders, sold]) error {
			k.State.Fired++
			return nil
		}))
	sales.Project("id").To("sold", to)
	return t
}
