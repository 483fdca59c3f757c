package trident_test

import (
	"context"
	"fmt"
	"log"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

func Example() {
	type Order struct {
		Shop   string
		Paid   bool
		Amount batch.Decimal `gale:"amount,scale=2"`
	}

	t := trident.New("revenue")
	shops := t.Stream("orders", file.Lines("testdata/orders.jsonl"), format.JSON[Order]()).
		Each(ops.Filter("paid", func(paid bool) bool { return paid })).
		GroupBy("shop").
		PersistentAggregate("shops", ops.Count(), ops.Sum("amount").As("revenue"))

	ctx := context.Background()
	job, err := t.Run(ctx, trident.Config{Temporary: true})
	if err != nil {
		log.Fatal(err)
	}
	row, at, err := trident.Get[struct{ Revenue batch.Decimal }](ctx, shops, "acme")
	fmt.Println(row.Revenue, "as of batch", at.Txid, err)
	if err := job.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: 20.29 as of batch 1 <nil>
}
