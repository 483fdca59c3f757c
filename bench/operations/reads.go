package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

// A lookup over HTTP is so much dearer than a Get that it is made for only one row of the input in so many.
const rowsForRequest = 100

type total struct {
	User string
	N    int
}

// readingBy reads a table of each user's bytes, by a function that adds what it gets to the job's sum.
func readingBy(name string, want answer, read func(j *job) (int, error)) operation {
	return operation{name: name, want: want, reads: read, build: func(j *job) reading {
		j.table = j.events().GroupBy("user").PersistentAggregate("totals", ops.Sum("bytes").As("n"))
		return func() (float64, error) { return float64(j.sum), nil }
	}}
}

func overHTTP(name string, want answer, urls func(base string, in *input) []string) operation {
	o := readingBy(name, want, func(j *job) (rows int, err error) {
		rows, j.sum, err = fetch(urls(j.running.URL(), j.in))
		return rows, err
	})
	o.serves = true
	return o
}

// lookedUp returns the users of the input's first rows, one for so many rows.
func (in *input) lookedUp(oneIn int) []int { return in.users[:max(1, len(in.users)/oneIn)] }

func lookups(oneIn int) answer {
	return func(in *input) int {
		totals := map[int]int{}
		for row, user := range in.users {
			totals[user] += in.bytes[row]
		}
		return lo.SumBy(in.lookedUp(oneIn), func(user int) int { return totals[user] })
	}
}

// passes is how often the whole table is read, to get about a fifth as many rows as the input has.
func (in *input) passes() int { return max(1, len(in.users)/5/len(in.rowsOf)) }

func allPasses(in *input) int { return in.passes() * allBytes(in) }

func getEach(j *job) (int, error) {
	for _, user := range j.in.users {
		row, _, err := trident.Get[tally](context.Background(), j.table, j.in.names[user])
		if err != nil {
			return 0, err
		}
		j.sum += row.N
	}
	return len(j.in.users), nil
}

func readRows(j *job) (rows int, err error) {
	for range j.in.passes() {
		totals, _, err := trident.Rows[total](context.Background(), j.table)
		if err != nil {
			return 0, err
		}
		rows += len(totals)
		for _, row := range totals {
			j.sum += row.N
		}
	}
	return rows, nil
}

func scan(j *job) (rows int, err error) {
	column, err := j.table.Schema().Index("n")
	if err != nil {
		return 0, err
	}
	for range j.in.passes() {
		_, err := j.table.Scan(context.Background(), func(b *batch.Batch) error {
			rows += b.Len()
			// A sum of integers is a decimal with no places.
			for _, n := range b.Column(column).Decimals() {
				j.sum += int(n.LowBits())
			}
			return nil
		})
		if err != nil {
			return 0, err
		}
	}
	return rows, nil
}

func keyURLs(base string, in *input) []string {
	return lo.Map(in.lookedUp(rowsForRequest), func(user, _ int) string { return base + "/api/tables/totals?key=" + in.names[user] })
}

func pageURLs(limit int) func(base string, in *input) []string {
	return func(base string, in *input) []string {
		return slices.Repeat([]string{fmt.Sprint(base, "/api/tables/totals?limit=", limit)}, in.passes())
	}
}

var answering = plainLoop{does: "Gives one fixed answer with net/http", prepare: func(j *job) (func() error, error) {
	return func() error {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"txid":1,"rows":[{"user":"user-0000001","n":1000000}],"cursor":null}`) // The client reports a failure.
		}))
		defer server.Close()
		_, _, err := fetch(keyURLs(server.URL, j.in))
		return err
	}, nil
}}

var reads = []operation{
	readingBy("Read by Get", lookups(1), getEach),
	readingBy("Read by Rows", allPasses, readRows),
	readingBy("Read by Scan", allPasses, scan),
	overHTTP("Read over HTTP, by key", lookups(rowsForRequest), keyURLs).beside(answering),
	overHTTP("Read over HTTP, pages of 100", allPasses, pageURLs(100)),
	overHTTP("Read over HTTP, pages of 10,000", allPasses, pageURLs(10_000)),
}
