package multilang_test

import (
	"fmt"
	"log"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/multilang"
)

func Example() {
	python := func(script string) multilang.Command { return multilang.Command{Args: []string{"python3", script}} }

	b := core.NewBuilder("words")
	b.Spout("sentences", multilang.Spout(python("sentences.py"))).Output("sentence").MaxPending(1000)
	b.Bolt("store", multilang.Bolt(python("store.py"))).From("sentences", core.Shuffle()).Executors(2).Tick(time.Second)
	topology, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(topology.Tasks("store")), "children will run store.py")
	// Output: 2 children will run store.py
}
