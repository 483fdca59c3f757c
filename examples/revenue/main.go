// Revenue keeps each shop's revenue by the minute, from a Kafka topic to a
// PostgreSQL table, exactly once.
//
//	go run ./examples/revenue -kafka localhost:9092 -postgres postgres://localhost/shop
//
// It reads orders such as {"time":"2026-01-05T10:00:07Z","shop":"acme","paid":true,"amount":19.99}
// from the topic "orders", and writes each minute to the table "revenue" when it is over.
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
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/kafka"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/sqlsink"
)

type order struct {
	Time   time.Time
	Shop   string
	Paid   bool
	Amount batch.Decimal `gale:"amount,scale=2"`
}

func revenue(orders coordinator.Source, to coordinator.Sink) *trident.Topology {
	t := trident.New("revenue")
	t.Stream("orders", orders, format.JSON[order]()).
		EventTime("time", 30*time.Second).
		Each(ops.Filter("paid", func(paid bool) bool { return paid })).
		GroupBy("shop").Window(ops.Tumbling(time.Minute)).
		PersistentAggregate("minutes", ops.Count().As("orders"), ops.Sum("amount").As("revenue")).
		Keep(24*time.Hour).
		Closed().To("postgres", to)
	return t
}

func run(brokers, postgres, dir string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	db, err := sql.Open("pgx", postgres)
	if err != nil {
		return err
	}
	t := revenue(kafka.Topic(strings.Split(brokers, ","), "orders"), sqlsink.Postgres(db, "revenue"))
	job, err := t.Run(ctx, trident.Config{Dir: dir})
	if err == nil {
		err = job.Close()
	}
	return errors.Join(err, db.Close())
}

func main() {
	brokers := flag.String("kafka", "localhost:9092", "brokers, parted by commas")
	postgres := flag.String("postgres", "", "a connection string (default: from the PG* environment variables)")
	dir := flag.String("state", "data/revenue", "the job's state folder")
	flag.Parse()
	if err := run(*brokers, *postgres, *dir); err != nil {
		log.Fatal(err)
	}
}
