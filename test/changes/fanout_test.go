package changes_test

import (
	"sync/atomic"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

func TestCustomerWithManyOrdersMovesByWayOfTheDisk(t *testing.T) {
	type placed struct{ ID, Customer, Amount int64 }
	type customer struct {
		ID     int64
		Region string
	}
	const many = 30_000
	set(t, &limits.SpillBytes, 64<<10)
	h := tridenttest.New(t)
	orders, customers := tridenttest.NewInput[placed](h, 1), tridenttest.NewInput[customer](h, 1)
	topology := trident.New("moving")
	people := topology.Table("customers", customers.Source(), format.JSON[customer](), "id")
	sales := topology.Table("orders", orders.Source(), format.JSON[placed](), "id").
		Join("placed", people, trident.InnerJoin, trident.On("customer", "id")).
		Each(ops.Filter("amount", func(amount int64) bool { return amount%2 == 0 })).
		GroupBy("region").PersistentAggregate("sales", ops.Count(), ops.Max("amount"))
	h.Start(topology)
	type total struct {
		Region     string
		Count, Max int64
	}

	customers.Feed(customer{1, "north"})
	orders.Feed(lo.Times(many, func(i int) placed { return placed{int64(i), 1, int64(i)} })...)
	var spills atomic.Int64
	defer failpoint.Set(func(step string) error {
		if step == "task/spill" {
			spills.Add(1)
		}
		return nil
	})()
	customers.Feed(customer{1, "south"})
	if spills.Load() == 0 {
		t.Error("all the rows of the move were in memory at once")
	}
	wantRows(t, h, sales, total{"south", many / 2, many - 2})

	orders.Remove(placed{ID: many - 2})
	wantRows(t, h, sales, total{"south", many/2 - 1, many - 4})
}
