//go:build unix

package debezium

import (
	"context"
	"database/sql"
	"log"
	"os"
	"strconv"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/debezium"
	"github.com/galestream/gale/kafka"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/sqlsink"
)

// jobEnv makes the test binary run the job, so that it can be killed.
const jobEnv = "GALE_TEST_DEBEZIUM_JOB"

type order struct {
	ID       int64         `json:"id"`
	Customer *int64        `json:"customer"`
	Product  string        `json:"product"`
	Amount   batch.Decimal `json:"amount" gale:",scale=2"`
	Note     *string       `json:"note"`
}

type customer struct {
	ID     int64   `json:"id"`
	Region *string `json:"region"`
}

// runJob copies each of its tables to one whose name begins with copy_.
func runJob(args []string) {
	broker, ordersTopic, customersTopic, database, dir, parallelism := args[0], args[1], args[2], args[3], args[4], args[5]
	t := trident.New("shop")
	orders := t.Table("orders", kafka.Topic([]string{broker}, ordersTopic), debezium.JSON[order](debezium.DecimalsInBase64()), "id")
	customers := t.Table("customers", kafka.Topic([]string{broker}, customersTopic), debezium.JSON[customer](), "id")
	placed := orders.Join("placed", customers, trident.LeftJoin, trident.On("customer", "id"))
	sales := placed.GroupBy("region", "product").PersistentAggregate("sales",
		ops.Count().As("orders"), ops.Sum("amount").As("revenue"), ops.Max("amount").As("largest"), ops.CountDistinct("customer").As("buyers"))
	best := sales.TopN("best", 3, "revenue", trident.Per("region"))

	db := lo.Must(sql.Open("pgx", database))
	orders.Changes().To("copy_orders", sqlsink.Postgres(db, "copy_orders"))
	placed.To("copy_placed", sqlsink.Postgres(db, "copy_placed"))
	sales.Changes().To("copy_sales", sqlsink.Postgres(db, "copy_sales"))
	best.Changes().To("copy_best", sqlsink.Postgres(db, "copy_best"))
	if _, err := t.Run(context.Background(), trident.Config{Dir: dir, Parallelism: lo.Must(strconv.Atoi(parallelism)), BatchRows: 50}); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}
