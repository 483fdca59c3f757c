package coretest_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/coretest"
)

func newSplitter() core.Bolt {
	return core.BoltFunc(func(in core.Tuple, out *core.Collector) error {
		for word := range strings.FieldsSeq(in.Value(0).(string)) {
			if err := out.Emit(word); err != nil {
				return err
			}
		}
		return nil
	})
}

// A feeder and a recorder need no simulated time. Here they surround a bolt on the real
// clock, and the topology ends with its input. In a test, [coretest.Start] runs it.
func Example() {
	b := core.NewBuilder("words")
	lines := coretest.Feed(b, "lines", "line")
	b.BasicBolt("split", newSplitter).From("lines", core.Shuffle()).Output("word")
	words := coretest.Capture(b, "split")
	topology, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}

	lines.Emit("to be")
	lines.Emit("or not")
	lines.Finish()
	if err := topology.Run(context.Background(), core.Config{}); err != nil {
		log.Fatal(err)
	}
	fmt.Println("words:", words.Values())
	fmt.Println("acked:", lines.Acked())
	// Output:
	// words: [[to] [be] [or] [not]]
	// acked: [1 2]
}
