// Rollingtop prints the three most frequent words of the last ten seconds, each
// time that they change, until it is interrupted. It makes up its own words.
//
//	go run ./examples/rollingtop
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/patterns"
)

var winds = []string{"bora", "chinook", "foehn", "mistral", "monsoon", "sirocco"}

// newWordSpout emits a random word every 10 ms or so.
func newWordSpout() core.Spout {
	var last time.Time
	return core.SpoutFunc(func(out *core.SpoutCollector) error {
		if time.Since(last) < 10*time.Millisecond {
			return nil
		}
		last = time.Now()
		return out.Emit(winds[rand.IntN(len(winds))])
	})
}

// rankWords adds the bolts that rank the field "word" of the component "words".
func rankWords(b *core.Builder, w io.Writer) {
	b.Bolt("counts", patterns.RollingCount[string]{Field: "word", Window: 10 * time.Second, Slots: 5}.New).
		From("words", core.Fields("word")).Output("word", "count").Executors(4)
	b.Bolt("ranks", patterns.Rank[string]{N: 3}.New).
		From("counts", core.Fields("word")).Output("ranking").Executors(2)
	b.Bolt("top", patterns.MergeRanks[string]{N: 3}.New).
		From("ranks", core.Global()).Output("ranking")

	show := core.BoltFunc(func(in core.Tuple, _ *core.Collector) error {
		_, err := fmt.Fprintln(w, in.Field("ranking"))
		return err
	})
	b.BasicBolt("print", func() core.Bolt { return show }).From("top", core.Global())
}

func run() error {
	b := core.NewBuilder("rollingtop")
	b.Spout("words", newWordSpout).Output("word")
	rankWords(b, os.Stdout)
	topology, err := b.Build()
	if err != nil {
		return err
	}
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	job, err := topology.Start(context.Background(), core.Config{})
	if err != nil {
		return err
	}
	select {
	case <-interrupted.Done():
	case <-job.Done():
	}
	stop() // a second interrupt ends the process at once
	return job.Stop(context.Background())
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}
