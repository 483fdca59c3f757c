// Clicks matches each impression of an ad with the clicks of the next ten minutes, and
// prints how many of each ad's impressions were clicked and how many were not.
//
//	go run ./examples/clicks impressions.jsonl clicks.jsonl
//
// An impression is {"id":"i1","ad":"boots","time":"2026-03-02T09:00:00Z"}, and a
// click is {"impression":"i1","time":"2026-03-02T09:04:10Z"}.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

type impression struct {
	ID, Ad string
	Time   time.Time
}

type click struct {
	Impression string
	Time       time.Time
}

type outcome struct {
	Ad               string
	Clicked, Ignored int64
}

func outcomes(t *trident.Topology, impressions, clicks coordinator.Source) *trident.Table {
	shown := t.Stream("impressions", impressions, format.JSON[impression]()).EventTime("time", time.Minute)
	clicked := t.Stream("clicks", clicks, format.JSON[click]()).EventTime("time", time.Minute)
	hasClick := ops.Filter("clicks.time", func(at *time.Time) bool { return at != nil })
	hasNone := ops.Filter("clicks.time", func(at *time.Time) bool { return at == nil })
	return shown.Join("matched", clicked, trident.LeftJoin, trident.On("id", "impression"), trident.Within(0, 10*time.Minute)).
		GroupBy("ad").
		PersistentAggregate("outcomes", ops.CountDistinct("id").Where(hasClick).As("clicked"), ops.Count().Where(hasNone).As("ignored"))
}

func run(ctx context.Context, impressions, clicks string) error {
	t := trident.New("clicks")
	table := outcomes(t, file.Lines(impressions), file.Lines(clicks))
	job, err := t.Run(ctx, trident.Config{Temporary: true})
	if err != nil {
		return err
	}
	rows, _, err := trident.Rows[outcome](ctx, table)
	for _, row := range rows {
		fmt.Printf("%s: %d clicked, %d ignored\n", row.Ad, row.Clicked, row.Ignored)
	}
	return errors.Join(err, job.Close())
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: clicks IMPRESSIONS CLICKS")
	}
	if err := run(context.Background(), os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}
