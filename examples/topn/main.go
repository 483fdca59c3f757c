// Topn ranks a site's pages by their views, in all and by the minute, and serves
// the rankings on a live dashboard.
//
//	go run ./examples/topn
//
// The views are generated. Kill it however you like: the next run goes on from
// the same counts. With -kafka it reads records such as
// {"time":"2026-01-05T10:00:07Z","page":"/pricing","bytes":5120} from a topic instead.
//
//	go run ./examples/topn -kafka localhost:9092 -topic views
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/kafka"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

type view struct {
	Time  time.Time
	Page  string
	Bytes int64
}

func pageViews(source coordinator.Source) *trident.Topology {
	t := trident.New("page-views")
	byPage := t.Stream("views", source, format.JSON[view]()).
		EventTime("time", 30*time.Second).
		GroupBy("page")

	byPage.PersistentAggregate("pages", ops.Count().As("views"), ops.Sum("bytes").As("bytes")).
		TopN("top-pages", 50, "views")

	byPage.Window(ops.Tumbling(time.Minute)).
		PersistentAggregate("minutes", ops.Count().As("views")).Keep(time.Hour).
		TopN("trending", 50, "views")
	return t
}

// start takes any free port if the one that was asked for cannot be had.
func start(ctx context.Context, t *trident.Topology, config trident.Config) (*trident.Job, error) {
	job, err := t.Start(ctx, config)
	if refusal, ok := errors.AsType[*net.OpError](err); ok && refusal.Op == "listen" {
		fmt.Printf("Taking another port (%v).\n", refusal)
		host, _, _ := net.SplitHostPort(config.HTTP)
		config.HTTP = net.JoinHostPort(host, "0")
		return t.Start(ctx, config)
	}
	return job, err
}

func run(source coordinator.Source, config trident.Config) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	job, err := start(ctx, pageViews(source), config)
	if err != nil {
		return err
	}
	fmt.Printf("Reading %s. The state in %s has %d records so far.\n", source.Info().Input, config.Dir, job.Stats().Records)
	fmt.Printf("The dashboard is at %s\n", job.URL())
	fmt.Println("Stop with Ctrl-C or kill -9; the next run goes on from the same counts.")
	return errors.Join(job.Wait(), job.Close())
}

func main() {
	brokers := flag.String("kafka", "", "brokers, parted by commas (default: generate the views)")
	topic := flag.String("topic", "views", "the topic to read, with -kafka")
	dir := flag.String("state", "", "the job's state folder (default data/topn, or data/topn-TOPIC with -kafka)")
	address := flag.String("http", "localhost:8080", "where to serve the dashboard")
	flag.Parse()

	source, defaultDir := coordinator.Source(traffic{}), "data/topn"
	if *brokers != "" {
		source, defaultDir = kafka.Topic(strings.Split(*brokers, ","), *topic), "data/topn-"+*topic
	} else {
		fmt.Printf("One view in %d is broken on purpose, to show dead letters.\n", brokenEvery)
	}
	if err := run(source, trident.Config{Dir: cmp.Or(*dir, defaultDir), HTTP: *address}); err != nil {
		log.Fatal(err)
	}
}
