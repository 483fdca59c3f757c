//go:build linux

package soak

import (
	"flag"
	"os"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/test/devtest"
	"github.com/galestream/gale/test/testenv"
)

var (
	duration = flag.Duration("duration", 0, "how long to run at a fixed pace; by default, a short run at full speed")
	workers  = flag.Int("workers", 0, "run on a cluster of so many workers")
	seed     = flag.Uint64("seed", 1, "chooses the input")
)

const (
	batchRows = 300
	// A step is ten minutes of input, and takes a pace.
	stepRows   = 5 * batchRows
	pace       = time.Second
	shortSteps = 60
	// longSteps is enough for each third of a run to have seen a compaction of Badger's.
	longSteps = 900
)

func TestMain(m *testing.M) {
	flag.Parse()
	// A long run judges what the state takes on a disk.
	if *duration == 0 {
		testenv.Prepare()
	}
	os.Exit(devtest.Main(m))
}

func TestUsageLevelsOff(t *testing.T) {
	if os.Getenv("GALE_TEST_SYSTEM") == "" {
		t.Skip("the soak runs with GALE_TEST_SYSTEM=1")
	}
	in, steps := newInput(t), max(shortSteps, int(*duration/pace))
	// A long run has the default budget. In a short one, only a small budget brings on flushes.
	long := steps >= longSteps
	j := start(t, in, lo.Ternary(long, 0, 1<<20))
	t.Logf("seed %d, %d steps, processes %+v", *seed, steps, j.processes)

	var history []usage
	ticks, samples := time.Tick(*duration/time.Duration(steps)), lo.Ternary(long, 30, 5)*periods
	for step := 1; step <= steps; step++ {
		if ticks != nil {
			<-ticks
		}
		in.write(stepRows)
		j.browse()
		j.await(in.written - in.bad)
		if step*samples/steps == len(history) {
			continue
		}
		history = append(history, j.usage())
		if long && len(history)%(samples/periods) == 0 {
			t.Logf("%d records so far; now %+v", in.written, history[len(history)-1])
			in.trim()
		}
	}
	t.Logf("%d records, %d windows of a second, %d keys and %d dead letters in %d batches:\n%s",
		in.written, in.now().Unix(), len(in.users), in.bad, j.status().Txid, tabulate(history))
	for _, m := range measures {
		if m.slow && !long {
			t.Logf("%s is not judged in a run of under %v", m.name, longSteps*pace)
		} else if err := m.levelsOff(history); err != nil {
			t.Error(err)
		}
	}

	in.same("the table pages", j.table("pages"), in.pages)
	users := j.table("users")
	in.same("the users that have not expired", users, lo.PickByKeys(in.users, lo.Keys(users)))
	if hour := int(time.Hour / interval / userEvery); len(users) < hour*8/10 || len(users) > hour*13/10 {
		t.Errorf("%d users have not expired; about %d come in an hour", len(users), hour)
	}
	in.same("the records", j.status().Records, in.written)
	in.checkSinks()
}
