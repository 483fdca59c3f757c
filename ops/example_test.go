package ops_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

type Order struct {
	Time   time.Time
	Shop   string
	Items  string
	Paid   bool
	Amount batch.Decimal `gale:"amount,scale=2"`
}

// orders begins a pipeline over the five orders in a file.
func orders() (*trident.Topology, *trident.Stream) {
	t := trident.New("example")
	return t, t.Stream("orders", file.Lines("testdata/orders.jsonl"), format.JSON[Order]())
}

// show runs a pipeline to the end of its input, and prints a table's rows and the causes of any dead letters.
func show[Row any](t *trident.Topology, table *trident.Table) {
	ctx := context.Background()
	job, err := t.Run(ctx, trident.Config{Temporary: true, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		log.Fatal(err)
	}
	rows, _, err := trident.Rows[Row](ctx, table)
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = fmt.Sprint(row)
	}
	slices.Sort(lines)
	fmt.Println(strings.Join(lines, "\n"))
	err = errors.Join(err, job.DeadLetters(ctx, func(letter trident.DeadLetter) error {
		fmt.Println("dead letter:", letter.Cause)
		return nil
	}), job.Close())
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	t, stream := orders()
	shops := stream.
		Each(ops.Filter("paid", func(paid bool) bool { return paid })).
		Each(ops.Apply("shop", "name", strings.ToUpper)).
		GroupBy("name").
		PersistentAggregate("shops", ops.Count(), ops.Sum("amount").As("revenue"))

	show[struct {
		Name    string
		Count   int
		Revenue batch.Decimal
	}](t, shops)
	// Output:
	// {ACME 2 24.90}
	// {ZENITH 2 7.50}
}

func ExampleRow() {
	type In struct{ Items string }
	type Out struct{ Item string }

	t, stream := orders()
	items := stream.Each(ops.Row(func(_ context.Context, in In, emit func(Out)) error {
		if in.Items == "" {
			return ops.Reject(errors.New("an order needs an item"))
		}
		for item := range strings.SplitSeq(in.Items, ",") {
			emit(Out{item})
		}
		return nil
	})).GroupBy("item").PersistentAggregate("items", ops.Count())

	show[struct {
		Item  string
		Count int
	}](t, items)
	// Output:
	// {bolt 3}
	// {nut 2}
	// dead letter: an order needs an item
}

func ExampleCombiner() {
	type Tally struct{ Paid, All int }
	paidShare := ops.Combiner("share",
		func(s *Tally, in struct{ Paid bool }) {
			s.All++
			if in.Paid {
				s.Paid++
			}
		},
		func(into *Tally, from Tally) { into.Paid, into.All = into.Paid+from.Paid, into.All+from.All },
		func(s Tally) string { return fmt.Sprint(s.Paid, " of ", s.All) })

	t, stream := orders()
	show[struct{ Shop, Share string }](t, stream.GroupBy("shop").PersistentAggregate("shares", paidShare))
	// Output:
	// {acme 2 of 3}
	// {zenith 2 of 2}
}

func ExampleTumbling() {
	t, stream := orders()
	hours := stream.EventTime("time", time.Minute).Window(ops.Tumbling(time.Hour)).PersistentAggregate("hours", ops.Count())

	show[struct {
		Start time.Time `gale:"window_start"`
		Count int
	}](t, hours)
	// Output:
	// {2026-01-31 09:00:00 +0000 UTC 3}
	// {2026-01-31 10:00:00 +0000 UTC 2}
}

// This finds the shops that have had no order for 45 minutes.
func ExampleStateful() {
	type State struct{ Deadline time.Time }
	type Quiet struct{ Since time.Time }
	const patience = 45 * time.Minute
	watch := ops.Stateful(
		func(_ context.Context, key *ops.Key[State, Quiet], _ struct{}) error {
			if !key.IsNew() {
				key.CancelTimer(key.State.Deadline)
			}
			key.State.Deadline = key.Now().Add(patience)
			key.SetTimer(key.State.Deadline)
			return nil
		},
		func(_ context.Context, key *ops.Key[State, Quiet]) error {
			key.Emit(Quiet{Since: key.Now().Add(-patience)})
			key.Clear()
			return nil
		})

	t, stream := orders()
	quiet, _ := stream.EventTime("time", time.Minute).GroupBy("shop").Process("watch", watch)
	show[struct {
		Shop  string
		First time.Time
	}](t, quiet.GroupBy("shop").PersistentAggregate("quiet", ops.Min("since").As("first")))
	// Output:
	// {acme 2026-01-31 09:20:00 +0000 UTC}
	// {zenith 2026-01-31 10:15:00 +0000 UTC}
}
