package debezium_test

import (
	"context"
	"fmt"
	"log"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/debezium"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

// Orders of 10.00 and 20.00 are placed. The first is amended to 15.00, and the second is cancelled.
func ExampleJSON() {
	type order struct {
		ID     int64
		Shop   string
		Amount batch.Decimal `gale:"amount,scale=2"`
	}
	t := trident.New("shops")
	orders := t.Table("orders", file.Lines("testdata/orders.jsonl"), debezium.JSON[order](), "id")
	revenue := orders.Changes().GroupBy("shop").PersistentAggregate("revenue", ops.Count(), ops.Sum("amount"))

	ctx := context.Background()
	job, err := t.Run(ctx, trident.Config{Temporary: true})
	if err != nil {
		log.Fatal(err)
	}
	defer job.Close()
	north, _, err := trident.Get[struct {
		Count int64
		Sum   batch.Decimal
	}](ctx, revenue, "north")
	fmt.Println(north.Count, north.Sum, err)
	// Output: 1 15.00 <nil>
}
