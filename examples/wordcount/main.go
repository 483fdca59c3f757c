// Wordcount prints each word of a text file and its count, most frequent first.
//
//	go run ./examples/wordcount README.md
//
// On a cluster the table stays up for "gale query", and each worker prints all of it to its log.
package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

type wordCount struct {
	Word  string
	Count int64
}

func countWords(ctx context.Context, path string, w io.Writer) (err error) {
	t := trident.New("wordcount")
	counts := t.Stream("lines", file.Lines(path), format.Text("line")).
		Each(ops.Split("line", "word")).
		GroupBy("word").
		PersistentAggregate("counts", ops.Count())

	// With Dir in place of Temporary, the next run counts only the lines added since.
	job, err := t.Run(ctx, trident.Config{Temporary: true, Cluster: cluster.FromEnv()})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, job.Close()) }()

	rows, _, err := trident.Rows[wordCount](ctx, counts)
	if err != nil {
		return err
	}
	slices.SortFunc(rows, func(a, b wordCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Word, b.Word))
	})
	out := bufio.NewWriter(w)
	for _, row := range rows {
		_, _ = fmt.Fprintf(out, "%s\t%d\n", row.Word, row.Count) // Flush reports the error
	}
	if n := job.Stats().DeadLetters; n > 0 {
		err = fmt.Errorf("%d lines could not be read and were not counted", n)
	}
	return errors.Join(err, out.Flush())
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Print("usage: wordcount FILE")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := countWords(ctx, os.Args[1], os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
