package core_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"strings"

	"github.com/galestream/gale/core"
)

// wordsBatch emits the words of a line, each with the batch's id.
type wordsBatch struct{}

func (wordsBatch) Execute(in core.Tuple, out *core.Collector) error {
	for word := range strings.FieldsSeq(in.Field("line").(string)) {
		if err := out.Emit(in.Field("id"), word); err != nil {
			return err
		}
	}
	return nil
}

func (wordsBatch) Finish(any, *core.Collector) error { return nil }

type countBatch struct{ words int }

func (c *countBatch) Execute(core.Tuple, *core.Collector) error {
	c.words++
	return nil
}

func (c *countBatch) Finish(id any, _ *core.Collector) error {
	fmt.Println("line", id, "has", c.words, "words")
	return nil
}

func ExampleBuilder_BatchBolt() {
	b := core.NewBuilder("lengths")
	b.Spout("lines", func() core.Spout {
		return core.SpoutFunc(func(out *core.SpoutCollector) error {
			for id, line := range []string{"the man on the moon", ""} {
				if err := out.Track(id).Emit(id, line); err != nil {
					return err
				}
			}
			return io.EOF
		})
	}).Output("id", "line")
	b.BatchBolt("words", func() core.BatchBolt { return wordsBatch{} }).
		Executors(2).
		From("lines", core.Shuffle()).
		Output("id", "word")
	b.BatchBolt("count", func() core.BatchBolt { return new(countBatch) }).
		From("words", core.Global())
	topology, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	if err := topology.Run(context.Background(), core.Config{}); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// line 0 has 5 words
	// line 1 has 0 words
}
