package aggregate_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/test/operatortest"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

type total struct {
	Key   string
	Count int
}

func keys(from, to int) []string {
	return lo.Map(lo.RangeFrom(from, to-from), func(n, _ int) string { return fmt.Sprintf("k%03d", n) })
}

func sorted(h *tridenttest.Harness, table *trident.Table) []total {
	return slices.SortedFunc(slices.Values(tridenttest.Rows[total](h, table)), func(a, b total) int { return cmp.Compare(a.Key, b.Key) })
}

// The rows that wait at the start meet keys whose timers are left for later steps.
func TestKeysExpireInStepsAndBeginAnewWhetherOrNotTheirTimersHaveFired(t *testing.T) {
	limits.StepRows = 10
	defer func() { limits.StepRows = 0 }()
	h := tridenttest.New(t)
	h.Config.Parallelism = 2
	in := tridenttest.NewInput[string](h, 1)
	topology := trident.New("counts")
	counts := topology.Stream("keys", in.Source(), format.Text("key")).GroupBy("key").PersistentAggregate("counts", ops.Count()).Expire(time.Minute)
	h.Start(topology)
	in.Feed(keys(0, 300)...)
	before := h.Job().Stats().Txid
	h.Stop()
	h.Advance(time.Minute)
	in.Feed(keys(0, 100)...)
	h.Start(topology)

	operatortest.Equal(t, sorted(h, counts), lo.Map(keys(0, 100), func(key string, _ int) total { return total{key, 1} }))
	if steps := h.Job().Stats().Txid - before; steps < 10 {
		t.Errorf("300 timers fired in %d batches, with room for 10 in each of two tasks", steps)
	}
}

func TestATombstoneFallsBetweenTheRowsAroundIt(t *testing.T) {
	h := tridenttest.New(t)
	in := tridenttest.NewInput[string](h, 1)
	topology := trident.New("counts")
	counts := topology.Stream("keys", in.Source(), format.Text("key")).Tombstones("key").GroupBy("key").PersistentAggregate("counts", ops.Count())
	in.Feed("a", "a", "b", "c")
	in.Delete(0, "a")
	in.Delete(0, "b")
	in.Delete(0, "d")
	in.Feed("a", "c")
	h.Start(topology)
	operatortest.Equal(t, sorted(h, counts), []total{{"a", 1}, {"c", 2}})
}
