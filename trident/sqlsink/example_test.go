package sqlsink_test

import (
	"context"
	"database/sql"
	"log"
	"os"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
	"github.com/galestream/gale/trident/sqlsink"
)

// The table revenue gets a row for each shop, which is kept up to date.
func ExamplePostgres() {
	type order struct {
		Shop   string
		Amount batch.Decimal
	}
	db, err := sql.Open("pgx", os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	t := trident.New("shops")
	t.Stream("orders", file.Lines("orders.jsonl"), format.JSON[order]()).
		GroupBy("shop").PersistentAggregate("revenue", ops.Sum("amount")).
		NewValues().To("database", sqlsink.Postgres(db, "revenue"))

	job, err := t.Run(context.Background(), trident.Config{Dir: "state"})
	if err != nil {
		log.Fatal(err)
	}
	defer job.Close()
}
