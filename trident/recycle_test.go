package trident_test

import (
	"fmt"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

func TestTextThatAnAggregatorHoldsIsNotRecycled(t *testing.T) {
	const rows, groups = 60_000, 50
	type row struct {
		Group int64
		Max   string
	}
	lines, want := make([]string, rows), make([]row, groups)
	for i := range lines {
		text := fmt.Sprintf("%06d", rows-i) // so the first of each group stays
		lines[i], want[i%groups] = fmt.Sprintf(`{"group":%d,"max":%q}`, i%groups, text), row{int64(i % groups), max(text, want[i%groups].Max)}
	}
	topology := trident.New("texts")
	table := topology.Stream("rows", memlog.New("a", 4).Spread(lines...).Bounded(), format.JSON[row]()).
		Each(ops.Filter("group", func(group int64) bool { return group > 0 })).GroupBy("group").PersistentAggregate("most", ops.Max("max"))
	run(t, topology, trident.Config{Temporary: true, Parallelism: 1})
	got, _, err := trident.Rows[row](t.Context(), table)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, lo.Keyify(got), lo.Keyify(want[1:]))
}

// The batches are large enough for their columns to be recycled, and some fail at each step.
func TestRecyclingChangesNoAnswer(t *testing.T) {
	lines, want := events(60_000, 20_000)
	for _, tasks := range []int{1, 3} {
		t.Run(fmt.Sprint(tasks), func(t *testing.T) {
			watchSteps(t, func(step string, n int) error {
				failing := map[string]int{"table/loaded": 4 * tasks, "table/prepared": 7 * tasks, "table/publish": 11 * tasks}
				return lo.Ternary(failing[step] == n, errInjected, nil)
			})
			topology, users := byUser(memlog.New("a", 2).Spread(lines...).Bounded())
			// Here the user's own code has the columns, and keeps their strings.
			source := memlog.New("b", 2).Spread(lines...).Bounded()
			other, seen := byUser(source)
			kept := make(chan string, len(lines)*3)
			seen.NewValues().Each(ops.Filter("user", func(user string) bool { kept <- user; return true })).
				PersistentAggregate("changes", ops.Max("count"))
			config := trident.Config{Temporary: true, Parallelism: tasks, BatchRows: 6000}
			run(t, topology, config)
			run(t, other, config)
			equal(t, totals(t, users), want)
			close(kept)
			equal(t, lo.Keyify(lo.ChannelToSlice(kept)), lo.Keyify(lo.Keys(want)))
		})
	}
}
