package tridenttest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

type Order struct {
	Time   time.Time
	Shop   string
	Amount int64
}

type Total struct {
	Shop string
	Sum  int64
}

func Example() {
	inTest(func(t testing.TB) {
		h := tridenttest.New(t)
		orders, topology := tridenttest.NewInput[Order](h, 1), trident.New("revenue")
		shops := topology.Stream("orders", orders.Source(), format.JSON[Order]()).
			GroupBy("shop").PersistentAggregate("shops", ops.Sum("amount"))
		h.Start(topology)

		orders.Feed(Order{Shop: "acme", Amount: 5})
		h.Crash()
		orders.Feed(Order{Shop: "acme", Amount: 7})
		orders.FeedRaw(0, "{broken")
		fmt.Println(tridenttest.Rows[Total](h, shops), len(h.DeadLetters()))
	})
	// Output: [{acme 12}] 1
}

func ExampleHarness_Advance() {
	inTest(func(t testing.TB) {
		h := tridenttest.New(t)
		orders, topology := tridenttest.NewInput[Order](h, 1), trident.New("revenue")
		recent := topology.Stream("orders", orders.Source(), format.JSON[Order]()).
			GroupBy("shop").PersistentAggregate("recent", ops.Sum("amount")).Expire(time.Hour)
		h.Start(topology)

		orders.Feed(Order{Shop: "acme", Amount: 5})
		for range 2 {
			h.Advance(30 * time.Minute)
			fmt.Println(tridenttest.Get[Total](h, recent, "acme"))
		}
	})
	// Output:
	// {acme 5} true
	// { 0} false
}

func ExampleHarness_Finish() {
	inTest(func(t testing.TB) {
		h := tridenttest.New(t)
		orders, closed, topology := tridenttest.NewInput[Order](h, 1), tridenttest.NewOutput[Total](), trident.New("revenue")
		topology.Stream("orders", orders.Source(), format.JSON[Order]()).EventTime("time", 0).
			GroupBy("shop").Window(ops.Tumbling(time.Minute)).PersistentAggregate("minutes", ops.Sum("amount")).
			Closed().To("closed", closed.Sink())
		h.Start(topology)

		orders.Feed(Order{h.Now().Add(-time.Minute), "acme", 5}, Order{h.Now(), "acme", 7})
		fmt.Println(closed.Rows())
		h.Finish()
		fmt.Println(closed.Rows())
	})
	// Output:
	// [{acme 5}]
	// [{acme 5} {acme 7}]
}
