// Tuples times core: 100-byte tuples from a spout to a bolt, with acking on and
// off, beside a plain Go channel; the delay of a lone tuple; and the CPU that an
// idle topology takes. The settings are the defaults, and every count is checked.
//
//	cd bench && go run ./tuples
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/bench/internal/process"
)

type settings struct {
	tuples, rounds, lone int
	idle                 time.Duration
}

func main() {
	var s settings
	flag.IntVar(&s.tuples, "tuples", 5_000_000, "tuples in each run")
	flag.IntVar(&s.rounds, "rounds", 5, "runs of each kind")
	flag.IntVar(&s.lone, "lone", 300, "lone tuples to time for each kind of sender")
	flag.DurationVar(&s.idle, "idle", 5*time.Second, "how long to watch an idle topology")
	flag.Parse()
	if min(s.tuples, s.rounds, s.lone) < 1 || s.idle <= 0 {
		log.Fatal("every setting must be positive")
	}
	if err := report(os.Stdout, s); err != nil {
		log.Fatal(err)
	}
}

func report(w io.Writer, s settings) error {
	for _, section := range []func(*strings.Builder, settings) error{rates, delays, idling} {
		var text strings.Builder
		if err := section(&text, s); err != nil {
			return err
		}
		if _, err := fmt.Fprintln(w, &text); err != nil {
			return err
		}
	}
	return nil
}

func rates(table *strings.Builder, s settings) error {
	paths := []struct {
		name string
		move func(n int) error
	}{
		{"Go channel", overChannel},
		{"core, acking off", func(n int) error { return overCore(n, false) }},
		{"core, acking on", func(n int) error { return overCore(n, true) }},
	}
	runs := make([][]process.Cost, len(paths))
	for turn := range s.rounds * len(paths) {
		i := turn % len(paths)
		cost, err := measure(func() error { return paths[i].move(s.tuples) })
		if err != nil {
			return fmt.Errorf("%s: %w", paths[i].name, err)
		}
		runs[i] = append(runs[i], cost)
	}

	table.WriteString("| Path | Million tuples/s (slowest to fastest) | CPU ns a tuple | Against the channel |\n|---|---|---|---|\n")
	rate := func(c process.Cost) float64 { return float64(s.tuples) / 1e6 / c.Wall.Seconds() }
	_, baseline, _ := process.Spread(runs[0])
	for i, path := range paths {
		fastest, median, slowest := process.Spread(runs[i])
		fmt.Fprintf(table, "| %s | %.2f (%.2f to %.2f) | %d | %.2fx |\n", path.name,
			rate(median), rate(slowest), rate(fastest), median.CPU.Nanoseconds()/int64(s.tuples), rate(median)/rate(baseline))
	}
	return nil
}

func delays(table *strings.Builder, s settings) error {
	table.WriteString("| A lone tuple whose sender then | Median µs | 99th percentile | Worst |\n|---|---|---|---|\n")
	for _, sender := range []struct {
		name string
		then func()
	}{{"returns", func() {}}, {"blocks", block}, {"computes", compute}} {
		d, err := loneDelays(s.lone, sender.then)
		if err != nil {
			return fmt.Errorf("a sender that %s: %w", sender.name, err)
		}
		slices.Sort(d)
		fmt.Fprintf(table, "| %s | %d | %d | %d |\n", sender.name, d[len(d)/2].Microseconds(), d[len(d)*99/100].Microseconds(), d[len(d)-1].Microseconds())
	}
	return nil
}

func idling(text *strings.Builder, s settings) error {
	cost, err := idleCost(s.idle)
	if err != nil {
		return fmt.Errorf("the idle topology: %w", err)
	}
	fmt.Fprintf(text, "Idle, with a spout that is polled: %.2f%% of a core", 100*cost.CPU.Seconds()/cost.Wall.Seconds())
	return nil
}
