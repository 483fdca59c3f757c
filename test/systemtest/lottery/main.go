// Lottery is the program of the chaos run. It draws a random number for each event, so a
// batch that is tried again never has the same rows, and sends it to three tables and three sinks.
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/kafka"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/sqlsink"
)

var (
	broker   = flag.String("broker", "", "Kafka's address")
	input    = flag.String("input", "", "the topic of events")
	output   = flag.String("output", "", "the topic for a copy of each")
	closed   = flag.String("closed", "", "the topic for closed windows")
	postgres = flag.String("postgres", "", "the URL of a database for another copy")
)

type event struct {
	N     int64     `json:"n"`
	User  string    `json:"user"`
	Bytes int64     `json:"bytes"`
	Time  time.Time `json:"time"`
}

type ticket struct {
	Luck int64 `json:"luck"`
	Pot  int64 `json:"pot"`
}

func draw(_ context.Context, _ event, emit func(ticket)) error {
	emit(ticket{Luck: rand.Int64N(1 << 30), Pot: rand.Int64N(200)})
	return nil
}

func run(ctx context.Context) error {
	t, brokers := trident.New("lottery"), []string{*broker}
	// No partition is ever idle, so no row is late however long its reader was away.
	tickets := t.Stream("events", kafka.Topic(brokers, *input), format.JSON[event]()).
		EventTime("time", 0, trident.IdleAfter(24*time.Hour)).Each(ops.Row(draw))

	count, luck := ops.Count(), ops.Sum("luck").As("luck")
	tickets.GroupBy("user").PersistentAggregate("users", count, luck, ops.Sum("bytes"), ops.Max("n").As("last"))
	tickets.GroupBy("pot").PersistentAggregate("pots", count, luck)
	tickets.GroupBy("pot").Window(ops.Tumbling(time.Second)).PersistentAggregate("seconds", count, luck).Keep(time.Second).
		Closed().To("closed", kafka.Sink(brokers, *closed))

	copies := tickets.Project("n", "user", "bytes", "luck", "pot")
	copies.To("topic", kafka.Sink(brokers, *output))
	if *postgres != "" {
		db, err := sql.Open("pgx", *postgres)
		if err != nil {
			return err
		}
		copies.To("database", sqlsink.Postgres(db, "tickets"))
	}

	// Snapshots, flushes and evictions come often, for faults to fall on.
	limits.MinCheckpointCost = 4 << 20
	job, err := t.Start(ctx, trident.Config{Cluster: cluster.FromEnv(), HTTP: os.Getenv("LOTTERY_HTTP"), BatchRows: 1000, Memory: 256 << 10})
	if err != nil && ctx.Err() != nil {
		return nil // it was told to end before it had begun
	} else if err != nil {
		return fmt.Errorf("cannot start: %w", err)
	}
	return errors.Join(job.Wait(), job.Close())
}

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
