// Reach answers, as a DRPC query, how many different people follow anyone who shared a link.
//
//	go run ./examples/reach examples/reach/testdata gale.example/intro
//
// The folder has shares.jsonl, of {"url":…,"user":…}, and follows.jsonl, of {"user":…,"follower":…}.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

type (
	share  struct{ URL, User string }
	follow struct{ User, Follower string }
)

// list keeps a group's names as one string, for ops.Split to take apart again.
func list[Row any](column string, name func(Row) string) ops.Aggregator {
	add := func(names *string, r Row) { *names += " " + name(r) }
	return ops.Reducer(column, add, func(names string) string { return names })
}

func build(dir string) *trident.Topology {
	t := trident.New("reach")
	sharers := t.Stream("shares", file.Lines(filepath.Join(dir, "shares.jsonl")), format.JSON[share]()).
		GroupBy("url").PersistentAggregate("sharers", list("sharers", func(s share) string { return s.User }))
	followers := t.Stream("follows", file.Lines(filepath.Join(dir, "follows.jsonl")), format.JSON[follow]()).
		GroupBy("user").PersistentAggregate("followers", list("followers", func(f follow) string { return f.Follower }))

	t.DRPC("reach").
		StateQuery(sharers, "args").Each(ops.Split("sharers", "sharer")).
		StateQuery(followers, "sharer").Each(ops.Split("followers", "follower")).
		GroupBy("follower").Aggregate(ops.Count()). // one row for each follower
		Aggregate(ops.Count().As("reach")).
		Return()
	return t
}

func reach(ctx context.Context, dir, url string) (_ int, err error) {
	job, err := build(dir).Run(ctx, trident.Config{Temporary: true})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, job.Close()) }()
	// With Config.HTTP, the job also answers at /drpc/reach?args=URL.
	rows, _, err := trident.Call[struct{ Reach int }](ctx, job, "reach", url)
	if err != nil {
		return 0, err
	}
	return rows[0].Reach, nil
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: reach FOLDER URL")
	}
	n, err := reach(context.Background(), os.Args[1], os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(n)
}
