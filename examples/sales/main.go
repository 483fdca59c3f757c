// Sales keeps each region's ten best products in a PostgreSQL table, while orders are
// amended and cancelled and customers move.
//
//	go run ./examples/sales -kafka localhost:9092 -postgres postgres://localhost/reports
//
// It reads Debezium's events for the tables orders (id, customer, product, amount numeric(10,2)) and
// customers (id, region) from the topics shop.public.orders and shop.public.customers, and writes the table "best".
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/debezium"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/kafka"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/sqlsink"
)

type order struct {
	ID, Customer int64
	Product      string
	Amount       batch.Decimal `gale:"amount,scale=2"`
}

type customer struct {
	ID     int64
	Region *string
}

func sales(orders, customers coordinator.Source, to coordinator.Sink) *trident.Topology {
	t := trident.New("sales")
	people := t.Table("customers", customers, debezium.JSON[customer](), "id")
	t.Table("orders", orders, debezium.JSON[order](), "id").
		Join("placed", people, trident.LeftJoin, trident.On("customer", "id")).
		GroupBy("region", "product").
		PersistentAggregate("sales", ops.Sum("amount").As("revenue"), ops.CountDistinct("customer").As("buyers")).
		TopN("best", 10, "revenue", trident.Per("region")).
		Changes().To("postgres", to)
	return t
}

func run(brokers []string, postgres, dir string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	db, err := sql.Open("pgx", postgres)
	if err != nil {
		return err
	}
	t := sales(kafka.Topic(brokers, "shop.public.orders"), kafka.Topic(brokers, "shop.public.customers"), sqlsink.Postgres(db, "best"))
	job, err := t.Run(ctx, trident.Config{Dir: dir})
	if err == nil {
		err = job.Close()
	}
	return errors.Join(err, db.Close())
}

func main() {
	brokers := flag.String("kafka", "localhost:9092", "brokers, parted by commas")
	postgres := flag.String("postgres", "", "a connection string (default: from the PG* environment variables)")
	dir := flag.String("state", "data/sales", "the job's state folder")
	flag.Parse()
	if err := run(strings.Split(*brokers, ","), *postgres, *dir); err != nil {
		log.Fatal(err)
	}
}
