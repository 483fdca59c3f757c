package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/tridenttest"
)

func TestAMinuteIsWrittenOnceWhenItIsOver(t *testing.T) {
	type minute struct {
		Shop    string
		Orders  int
		Revenue batch.Decimal
	}
	h := tridenttest.New(t)
	orders, table := tridenttest.NewInput[order](h, 1), tridenttest.NewOutput[minute]()
	h.Start(revenue(orders.Source(), table.Sink()))
	start := h.Now().Add(-time.Hour).Truncate(time.Minute)
	acme := func(second int, paid bool, cents int64) order {
		return order{start.Add(time.Duration(second) * time.Second), "acme", paid, batch.NewDecimal(cents, 2)}
	}

	orders.Feed(acme(10, true, 1999), acme(20, false, 500), acme(80, true, 100))
	h.Crash()
	orders.Feed(acme(59, true, 2), acme(90, true, 100))
	h.Crash()
	if got := fmt.Sprint(table.Rows()); got != "[{acme 2 20.01}]" {
		t.Error(got)
	}
}
