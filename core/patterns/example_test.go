package patterns_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/patterns"
)

func ExampleEventWindows() {
	noon := time.Date(2024, 5, 1, 12, 0, 0, 0, time.UTC)
	b := core.NewBuilder("clicks")
	b.Spout("clicks", func() core.Spout {
		seconds := []int{5, 62, 58, 75, 130}
		return core.SpoutFunc(func(out *core.SpoutCollector) error {
			if len(seconds) == 0 {
				return io.EOF
			}
			at := noon.Add(time.Duration(seconds[0]) * time.Second)
			seconds = seconds[1:]
			return out.Emit(at)
		})
	}).Output("time")

	minutes := patterns.EventWindows{
		TimeField: "time", Size: time.Minute, Lateness: 10 * time.Second,
		Func: func(w patterns.Window) error {
			fmt.Println(w.Start.Format("15:04"), len(w.Tuples), w.Partial)
			return nil
		},
	}
	b.Bolt("minutes", minutes.New).From("clicks", core.Global()).Stream(patterns.LateStream, "time")

	topology, err := b.Build()
	if err == nil {
		err = topology.Run(context.Background(), core.Config{})
	}
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// 12:00 2 false
	// 12:01 2 false
	// 12:02 1 true
}
