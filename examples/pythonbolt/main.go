// Pythonbolt counts the words of its arguments with a topology in which a
// Python bolt does the splitting. It needs a Python that has pystorm:
//
//	go run ./examples/pythonbolt "The man said" "the moon"
package main

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/multilang"
)

//go:embed split.py
var splitScript string

func main() {
	log.SetFlags(0)
	python := flag.String("python", "python3", "a Python that has pystorm")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: pythonbolt [-python PROGRAM] SENTENCE...")
	}
	if err := countWords(context.Background(), *python, flag.Args(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func countWords(ctx context.Context, python string, sentences []string, w io.Writer) error {
	b := core.NewBuilder("pythonbolt")
	b.Spout("sentences", func() core.Spout {
		return core.SpoutFunc(func(out *core.SpoutCollector) error {
			if len(sentences) == 0 {
				return io.EOF
			}
			next := sentences[0]
			sentences = sentences[1:]
			return out.Emit(next)
		})
	}).Output("sentence")

	b.Bolt("split", multilang.Bolt(multilang.Command{Args: []string{python, "-c", splitScript}})).
		From("sentences", core.Shuffle()).Output("word").Executors(2)

	counts := map[string]int{}
	b.BasicBolt("count", func() core.Bolt {
		return core.BoltFunc(func(in core.Tuple, _ *core.Collector) error {
			counts[in.Field("word").(string)]++
			return nil
		})
	}).From("split", core.Global())

	topology, err := b.Build()
	if err != nil {
		return err
	}
	// The spout replays nothing, so any error would leave the counts short.
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	if err := topology.Run(ctx, core.Config{OnError: func(e *core.TaskError) { abort(e) }}); err != nil {
		return err
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	for _, word := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(w, "%s\t%d\n", word, counts[word])
	}
	return nil
}
