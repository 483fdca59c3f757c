package core_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"maps"
	"slices"
	"strings"

	"github.com/galestream/gale/core"
)

// lineSpout is reliable: it emits a line again if its tree fails.
type lineSpout struct{ lines []string }

func (s *lineSpout) Next(out *core.SpoutCollector) error {
	if len(s.lines) == 0 {
		return io.EOF
	}
	line := s.lines[0]
	s.lines = s.lines[1:]
	return out.Track(line).Emit(line)
}

func (s *lineSpout) Fail(id any, out *core.SpoutCollector) error {
	return out.Track(id).Emit(id)
}

func split(in core.Tuple, out *core.Collector) error {
	for word := range strings.FieldsSeq(in.Field("line").(string)) {
		if err := out.Emit(word); err != nil {
			return err
		}
	}
	return nil
}

type countBolt map[string]int

func (c countBolt) Execute(in core.Tuple, _ *core.Collector) error {
	c[in.Field("word").(string)]++
	return nil
}

func (c countBolt) Cleanup() error {
	for _, word := range slices.Sorted(maps.Keys(c)) {
		fmt.Println(word, c[word])
	}
	return nil
}

func wordCount() *core.Topology {
	b := core.NewBuilder("wordcount")
	b.Spout("lines", func() core.Spout { return &lineSpout{[]string{"the man said", "the man on the moon"}} }).
		Output("line")
	b.BasicBolt("split", func() core.Bolt { return core.BoltFunc(split) }).
		Executors(2).
		From("lines", core.Shuffle()).
		Output("word")
	b.BasicBolt("count", func() core.Bolt { return countBolt{} }).
		Tasks(4).
		From("split", core.Fields("word"))
	topology, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	return topology
}

func Example() {
	if err := wordCount().Run(context.Background(), core.Config{}); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// man 2
	// moon 1
	// on 1
	// said 1
	// the 3
}

func ExampleTopology_Describe() {
	fmt.Println(wordCount().Describe())
	// Output:
	// topology wordcount
	//   spout lines: 1 executor, 1 task
	//     emits default(line)
	//   basic bolt split: 2 executors, 2 tasks
	//     from lines/default by shuffle
	//     emits default(word)
	//   basic bolt count: 1 executor, 4 tasks
	//     from split/default by fields(word)
}
