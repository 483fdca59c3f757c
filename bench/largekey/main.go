// Largekey times changes to one group and one join key, when that has few rows and when it has many, and checks the results.
//
//	cd bench && go run ./largekey
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/bench/internal/process"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

var (
	most    = flag.Int("rows", 1_000_000, "orders of the customer in the larger run")
	commits = flag.Int("commits", 1000, "commits of one changed order that are timed")
	parent  = flag.String("dir", ".", "where the state goes")
)

type order struct{ ID, Customer, Amount int }

type customer struct {
	ID     int
	Region string
}

type total struct {
	Region             string
	Sum, Max, Distinct int
}

// shop has one customer, who has all the orders.
type shop struct {
	orders, customers *memlog.Log
	amounts           []int
	totals, largest   *trident.Table
}

func main() {
	flag.Parse()
	fmt.Println("| Orders of the customer | CPU ms to change one | CPU µs an order when the customer moves |\n|---|---|---|")
	for _, rows := range []int{*most / 1000, *most} {
		change, move, err := run(rows)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("| %d | %.2f | %.2f |\n", rows, 1e3*change.CPU.Seconds()/float64(*commits), 1e6*move.CPU.Seconds()/float64(rows))
	}
}

func (s *shop) build() *trident.Topology {
	t := trident.New("largekey")
	customers := t.Table("customers", s.customers.Follow(), format.JSON[customer](), "id")
	byRegion := t.Table("orders", s.orders.Follow(), format.JSON[order](), "id").
		Join("placed", customers, trident.InnerJoin, trident.On("customer", "id")).GroupBy("region")
	s.totals = byRegion.PersistentAggregate("totals", ops.Sum("amount"), ops.Max("amount"), ops.CountDistinct("amount"))
	s.largest = byRegion.TopN("largest", 1, "amount")
	return t
}

func (s *shop) price(id, amount int) {
	s.amounts[id] = amount
	s.orders.Append(0, fmt.Sprintf(`{"id":%d,"customer":1,"amount":%d}`, id, amount))
}

func run(rows int) (change, move process.Cost, err error) {
	dir, err := os.MkdirTemp(*parent, ".run-")
	if err != nil {
		return change, move, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	s := &shop{orders: memlog.New("orders", 1), customers: memlog.New("customers", 1), amounts: make([]int, rows)}
	random := rand.New(rand.NewPCG(1, 2))
	s.customers.Append(0, `{"id":1,"region":"north"}`)
	for id := range rows {
		s.price(id, random.IntN(1e9))
	}
	ctx := context.Background()
	job, err := s.build().Start(ctx, trident.Config{Dir: dir, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return change, move, err
	}
	defer func() { err = errors.Join(err, job.Close()) }()
	changeOrders := func() (err error) {
		for i := 0; i < *commits && err == nil; i++ {
			s.price(random.IntN(rows), random.IntN(1e9))
			err = job.Sync(ctx)
		}
		return err
	}
	moveCustomer := func() error {
		s.customers.Append(0, `{"id":1,"region":"south"}`)
		return job.Sync(ctx)
	}
	// The first round of changes lets the store finish writing what was loaded.
	err = errors.Join(changeOrders(), change.Add(changeOrders), move.Add(moveCustomer), s.check(ctx))
	return change, move, err
}

func (s *shop) check(ctx context.Context) error {
	want := total{Region: "south", Sum: lo.Sum(s.amounts), Max: slices.Max(s.amounts), Distinct: len(lo.Uniq(s.amounts))}
	totals, _, err := trident.Rows[total](ctx, s.totals)
	if err != nil {
		return err
	}
	largest, _, err := trident.Rows[struct{ Amount int }](ctx, s.largest)
	if err == nil && (!slices.Equal(totals, []total{want}) || len(largest) != 1 || largest[0].Amount != want.Max) {
		return fmt.Errorf("the totals are %v and the largest order %v; want %v", totals, largest, want)
	}
	return err
}
