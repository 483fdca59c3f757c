package tridenttest_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

func TestFeedCrashAdvanceAndFinish(t *testing.T) {
	type order struct {
		Time   time.Time
		City   string        `gale:"shop.city"`
		Amount batch.Decimal `gale:"amount,scale=2" json:"amt"`
	}
	type minute struct {
		City string `gale:"shop.city"`
		Sum  float64
	}
	h := tridenttest.New(t)
	h.SetTime(time.Date(2001, 1, 1, 12, 0, 0, 0, time.UTC))
	orders, closed := tridenttest.NewInput[order](h, 2), tridenttest.NewOutput[minute]()
	topology := trident.New("test")
	minutes := topology.Stream("orders", orders.Source(), format.JSON[order]()).EventTime("time", 0).
		GroupBy("shop.city").Window(ops.Tumbling(time.Minute)).PersistentAggregate("minutes", ops.Sum("amount"))
	minutes.Closed().To("closed", closed.Sink())
	expect := func(want ...minute) {
		t.Helper()
		if diff := cmp.Diff(want, closed.Rows()); diff != "" {
			t.Fatal(diff)
		}
	}
	h.Start(topology)

	first := h.Now()
	orders.Feed(order{first, "Oslo", batch.NewDecimal(150, 2)}, order{first.Add(time.Minute), "Oslo", batch.NewDecimal(2, 0)})
	orders.FeedRaw(0, "{")
	h.Crash()
	if row, found := tridenttest.Get[minute](h, minutes, "Oslo", first); !found || row.Sum != 1.5 || len(h.DeadLetters()) != 1 {
		t.Fatal(row, found, h.DeadLetters())
	}
	expect() // the silent partition holds the watermark back

	h.Advance(time.Minute)
	expect(minute{"Oslo", 1.5})
	h.Finish()
	expect(minute{"Oslo", 1.5}, minute{"Oslo", 2})
}
