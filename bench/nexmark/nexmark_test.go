package main

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/bench/nexmark/internal/events"
	"github.com/galestream/gale/bench/nexmark/internal/queries"
	"github.com/galestream/gale/trident/file"
)

func TestGaleAgreesWithDuckDB(t *testing.T) {
	python := os.Getenv("GALE_TEST_PYTHON")
	d := duckDB{cmp.Or(python, "python3")}
	if !d.isInstalled(t.Context()) {
		if python != "" {
			t.Fatalf("%s cannot import duckdb; install %s", python, requirement)
		}
		t.Skip("set GALE_TEST_PYTHON to a Python that has duckdb")
	}
	// Dense events tie in time. Sparse ones fill many windows, end sessions, and reach every part of the day.
	t.Run("dense", func(t *testing.T) { compareAll(t, d, events.UsualGap, 30_000) })
	t.Run("sparse", func(t *testing.T) { compareAll(t, d, time.Second, 30_000) })
}

func compareAll(t *testing.T, d duckDB, gap time.Duration, count int64) {
	t.Parallel()
	in, err := makeInput(t.TempDir(), events.Generator{Seed: 1, Gap: gap}, count)
	if err != nil {
		t.Fatal(err)
	}
	r := newRequest(in, queries.All)
	r.Lines = true
	r.Questions = append(r.Questions, question{Name: "bids", SQL: "FROM bids"})
	answers, err := d.ask(t.Context(), r)
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(answers["bids"].Lines)
	for _, q := range queries.All {
		t.Run(q.Name, func(t *testing.T) {
			compare(t, galeAnswer(t, d, in, q, answers["bids"].Lines), answers[q.Name])
		})
	}
}

// galeAnswer also checks that a row which was picked from tied ones is one of the bids, which are sorted.
func galeAnswer(t *testing.T, d duckDB, in input, q queries.Query, bids []string) (a answer) {
	const bidColumns = 7
	g := galeEngine{input: in, source: file.Lines(in.eventsFile), scratch: t.TempDir()}
	folder := filepath.Join(t.TempDir(), "output")
	_, err := g.run(t.Context(), q, folder, func(rows *batch.Batch) {
		a.add(q, rows)
		checked := checkedColumns(q, rows)
		for i := range rows.Len() {
			for range copiesOf(q, rows, i) {
				a.Lines = append(a.Lines, line(checked, i))
			}
			if q.Arbitrary == nil {
				continue
			}
			picked := line(rows.Columns()[:bidColumns], i)
			if _, found := slices.BinarySearch(bids, picked); !found {
				t.Errorf("no bid is %q", picked)
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	if !q.WritesFolder {
		return a
	}
	read, err := d.ask(t.Context(), request{Questions: []question{{Name: q.Name, SQL: g.readFolder(folder)}}, Lines: true})
	if err != nil {
		t.Fatal(err)
	}
	return read[q.Name]
}

func line(columns []*batch.Column, i int) string {
	var values []string
	for _, column := range columns {
		switch {
		case column.IsNull(i):
			values = append(values, "null")
		case column.Type().Kind == batch.KindString:
			values = append(values, column.Text(i))
		default:
			values = append(values, strconv.FormatInt(number(column, i), 10))
		}
	}
	return strings.Join(values, "\t")
}

func compare(t *testing.T, got, want answer) {
	if want.Rows == 0 {
		t.Error("DuckDB has no rows, so this input checks nothing")
	}
	if got.digest != want.digest {
		t.Errorf("got %v, want %v", got.digest, want.digest)
	}
	slices.Sort(got.Lines)
	slices.Sort(want.Lines)
	for i := range min(len(got.Lines), len(want.Lines)) {
		if got.Lines[i] != want.Lines[i] {
			t.Fatalf("in order, row %d is\n%q, want\n%q", i, got.Lines[i], want.Lines[i])
		}
	}
}
