// Nexmark runs the queries q0 to q22 on Gale and on Flink SQL, and checks each result against DuckDB's.
// The README of the module has the method.
//
//	cd bench && go run ./nexmark
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/galestream/gale/bench/nexmark/internal/queries"
)

type options struct {
	events        int64
	seed          uint64
	queries       []queries.Query
	gale, flink   bool
	fromFile      bool
	check         bool
	work, profile string
	port          int
	checkpoint    time.Duration
	flinkSettings []string
}

func main() {
	log.SetFlags(log.Ltime)
	o, err := parseFlags()
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, o)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func parseFlags() (o options, err error) {
	flag.Int64Var(&o.events, "events", 5_000_000, "the number of events")
	flag.Uint64Var(&o.seed, "seed", 1, "the generator's seed")
	pattern := flag.String("queries", ".*", "a regular expression for whole names, such as 'q4|q1[5-7]'")
	engines := flag.String("engines", "gale,flink", "gale, flink or both")
	flag.BoolVar(&o.fromFile, "file", false, "run Gale alone, from a file, with no broker")
	flag.BoolVar(&o.check, "check", true, "check each result against DuckDB's")
	flag.StringVar(&o.work, "work", ".run-nexmark", "the work `folder`, which keeps inputs and answers; on a disk, not in memory, or commits cost nothing")
	flag.StringVar(&o.profile, "profile", "", "write a CPU profile of Gale for each query to this `folder`")
	flag.IntVar(&o.port, "port", 29192, "the broker's port on loopback; it also takes the next")
	flag.DurationVar(&o.checkpoint, "checkpoint", 30*time.Second, "the time between Flink's checkpoints")
	flag.Func("flink-set", "a `KEY=VALUE` for Flink's planner, over the benchmark's own; may be repeated", func(setting string) error {
		if !strings.Contains(setting, "=") {
			return errors.New("want KEY=VALUE")
		}
		o.flinkSettings = append(o.flinkSettings, setting)
		return nil
	})
	flag.Parse()
	if flag.NArg() > 0 || o.events < 1000 {
		return o, errors.New("give only flags, and at least 1000 events; see -help")
	}
	names := strings.Split(*engines, ",")
	o.gale = slices.Contains(names, "gale")
	o.flink = slices.Contains(names, "flink") && !o.fromFile
	unknown := slices.ContainsFunc(names, func(name string) bool { return name != "gale" && name != "flink" })
	if unknown || !o.gale && !o.flink {
		return o, fmt.Errorf("cannot run -engines %q; give gale, flink or gale,flink, and only gale with -file", *engines)
	}
	if o.queries, err = matching(*pattern); err != nil {
		return o, err
	}
	o.work, err = filepath.Abs(o.work)
	return o, err
}

func matching(pattern string) ([]queries.Query, error) {
	whole, err := regexp.Compile("^(?:" + pattern + ")$")
	if err != nil {
		return nil, fmt.Errorf("-queries: %w", err)
	}
	chosen := slices.DeleteFunc(slices.Clone(queries.All), func(q queries.Query) bool { return !whole.MatchString(q.Name) })
	if len(chosen) == 0 {
		return nil, fmt.Errorf("-queries %q matches none of q0 to q22", pattern)
	}
	return chosen, nil
}
