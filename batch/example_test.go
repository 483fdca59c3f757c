package batch_test

import (
	"fmt"
	"log"

	"github.com/galestream/gale/batch"
)

func Example() {
	type Order struct {
		Shop   string
		Paid   bool
		Amount batch.Decimal `gale:"amount,scale=2"`
	}
	w, err := batch.NewWriter[Order]("")
	if err != nil {
		log.Fatal(err)
	}
	for _, order := range []Order{{"acme", true, batch.NewDecimal(199, 1)}, {"zenith", false, batch.NewDecimal(5, 0)}} {
		if err := w.Write(&order); err != nil {
			log.Fatal(err)
		}
	}
	orders := w.Finish()

	// Work on a column, and then pick the rows.
	var rows []int32
	for row := range orders.Len() {
		if orders.Column(1).Bool(row) {
			rows = append(rows, int32(row))
		}
	}
	paid := orders.Gather(rows)

	r, err := batch.NewReader[Order](paid.Schema())
	if err != nil {
		log.Fatal(err)
	}
	for row := range paid.Len() {
		var order Order
		if err := r.Read(paid, row, &order); err != nil {
			log.Fatal(err)
		}
		fmt.Println(order.Shop, order.Amount)
	}
	// Output: acme 19.90
}

func ExampleDecimal_Round() {
	tax, err := batch.NewDecimal(1999, 2).Mul(batch.NewDecimal(25, 2))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tax, tax.Round(2))
	// Output: 4.9975 5.00
}
