package trident_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

type Visit struct {
	Time       time.Time
	User, Page string
}

func visits(t *trident.Topology) *trident.Stream {
	return t.Stream("visits", file.Lines("testdata/visits.jsonl"), format.JSON[Visit]())
}

// printing is a sink that prints the columns that T names.
func printing[T any]() coordinator.Sink {
	return trident.Deliver(func(_ context.Context, _ string, row T) error {
		_, err := fmt.Printf("%+v\n", row)
		return err
	})
}

func runOnce(t *trident.Topology) *trident.Job {
	return lo.Must(t.Run(context.Background(), trident.Config{Temporary: true}))
}

func ExampleStream_Each() {
	t := trident.New("carts")
	visits(t).
		Each(ops.Filter("page", func(page string) bool { return page == "cart" })).
		Each(ops.Apply("user", "name", strings.ToUpper)).
		To("out", printing[struct{ User, Name string }]())

	defer runOnce(t).Close()
	// Output:
	// {User:ann Name:ANN}
	// {User:bob Name:BOB}
}

func ExampleStream_Map() {
	type Link struct{ Path string }

	t := trident.New("links")
	links := visits(t).Map(ops.Row(func(_ context.Context, v Visit, emit func(Link)) error {
		if v.User == "bob" {
			emit(Link{"/" + v.Page})
			emit(Link{"/mobile/" + v.Page})
		}
		return nil
	}))
	fmt.Println(links.Schema())
	links.To("out", printing[Link]())

	defer runOnce(t).Close()
	// Output:
	// (Path string)
	// {Path:/home}
	// {Path:/mobile/home}
	// {Path:/cart}
	// {Path:/mobile/cart}
}

func ExampleStream_Merge() {
	t := trident.New("names")
	users := t.Stream("users", file.Lines("testdata/users.jsonl"), format.JSON[struct{ User string }]())
	all := visits(t).Project("user").Merge(users).PersistentAggregate("all", ops.Count(), ops.ApproxDistinct("user"))

	defer runOnce(t).Close()
	row, _, err := trident.Get[struct{ Count, Distinct int }](context.Background(), all)
	fmt.Printf("%+v %v\n", row, err)
	// Output: {Count:9 Distinct:3} <nil>
}

func ExampleStream_StateQuery() {
	type User struct{ User, Plan string }

	t := trident.New("plans")
	plans := t.Stream("users", file.Lines("testdata/users.jsonl"), format.JSON[User]()).Preload().
		GroupBy("user").PersistentAggregate("plans", ops.Last("plan").As("plan"))
	byPlan := visits(t).StateQuery(plans, "user").GroupBy("plan").PersistentAggregate("visits", ops.Count())

	defer runOnce(t).Close()
	for _, plan := range []any{"free", "pro", nil} {
		row, _, err := trident.Get[struct{ Count int }](context.Background(), byPlan, plan)
		fmt.Println(plan, row.Count, err)
	}
	// Output:
	// free 2 <nil>
	// pro 3 <nil>
	// <nil> 1 <nil>
}

func ExampleGrouped_Distinct() {
	t := trident.New("landings")
	visits(t).GroupBy("user").Distinct("seen", 24*time.Hour).To("out", printing[struct{ User, Page string }]())

	defer runOnce(t).Close()
	// Output:
	// {User:ann Page:home}
	// {User:bob Page:home}
	// {User:cat Page:help}
}

func ExampleTable_TopN() {
	t := trident.New("pages")
	top := visits(t).GroupBy("page").PersistentAggregate("pages", ops.Count()).TopN("top", 2, "count")

	defer runOnce(t).Close()
	rows, _, err := trident.Rows[struct {
		Rank  int
		Page  string
		Count int
	}](context.Background(), top)
	fmt.Println(rows, err)
	// Output: [{1 home 3} {2 cart 2}] <nil>
}

// A table's new values can fill another table, or a sink.
func ExampleTable_NewValues() {
	t := trident.New("total")
	visits(t).PersistentAggregate("total", ops.Count()).NewValues().To("out", printing[struct{ Count int }]())

	job := lo.Must(t.Run(context.Background(), trident.Config{Temporary: true, BatchRows: 4}))
	defer job.Close()
	// Output:
	// {Count:4}
	// {Count:6}
}

func ExampleTopology_DRPC() {
	t := trident.New("pages")
	pages := visits(t).GroupBy("page").PersistentAggregate("pages", ops.Count())
	t.DRPC("views").Each(ops.Split("args", "page")).StateQuery(pages, "page").Aggregate(ops.Sum("count")).Return()

	job := runOnce(t)
	defer job.Close()
	rows, _, err := trident.Call[struct{ Sum int }](context.Background(), job, "views", "home help")
	fmt.Println(rows[0].Sum, err)
	// Output: 4 <nil>
}

// Join pairs the rows of one batch, which here is one call.
func ExampleGrouped_Join() {
	t := trident.New("pages")
	pages := visits(t).GroupBy("page").PersistentAggregate("pages", ops.Count())
	call := t.DRPC("known")
	asked := call.Each(ops.Split("args", "page")).Project("page")
	known := call.StateQueryAll(pages).Project("page", "count")
	asked.GroupBy("page").Join(known.GroupBy("page"), trident.InnerJoin).FirstN(10, "count", trident.Descending).Return()

	job := runOnce(t)
	defer job.Close()
	answer, err := job.Call(context.Background(), "known", "cart nowhere home")
	fmt.Println(string(answer), err)
	// Output: {"txid":1,"rows":[{"page":"home","count":3},{"page":"cart","count":2}]} <nil>
}
