package core_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
)

// routes emits each value alone to a bolt with that grouping, and returns the
// receivers. The spout is task 1.
func routes(t *testing.T, b *core.Builder, g core.Grouping, tasks int, values ...any) (to [][]core.TaskID, err error) {
	t.Helper()
	numbers(b, spout{next: func(_ *spout, out *core.SpoutCollector) error {
		for _, v := range values {
			var receivers []core.TaskID
			receivers, err = out.Stream(core.DefaultStream).EmitTasks(v)
			to = append(to, receivers)
		}
		return io.EOF
	}})
	b.Bolt("sink", executing(nil)).Tasks(tasks).From("numbers", g)
	lo.Must0(build(t, b).Run(t.Context(), core.Config{}))
	return to, err
}

func spread(t *testing.T, g core.Grouping, tasks int, values ...any) map[core.TaskID]int {
	t.Helper()
	return lo.CountValues(lo.Flatten(lo.Must(routes(t, core.NewBuilder("test"), g, tasks, values...))))
}

func TestNoneAndLocalOrShuffleAreEven(t *testing.T) {
	for _, g := range []core.Grouping{core.None(), core.LocalOrShuffle()} {
		equal(t, g.String(), spread(t, g, 3, make([]any, 30)...), map[core.TaskID]int{2: 10, 3: 10, 4: 10})
	}
}

func TestPartialKeySplitsAHotKeyOverTwoTasks(t *testing.T) {
	for key := range 20 {
		hot := lo.Times(100, func(int) any { return key })
		equal(t, "shares", lo.Values(spread(t, core.PartialKey("n"), 5, hot...)), []int{50, 50})
	}
	equal(t, "a lone task", spread(t, core.PartialKey("n"), 1, "a", "a"), map[core.TaskID]int{2: 2})
}

func TestCustomGrouping(t *testing.T) {
	first := core.Custom(func(tasks []core.TaskID) core.Chooser {
		return func(in core.Tuple) []core.TaskID { return tasks[:in.Field("n").(int)] }
	})
	equal(t, "receivers", lo.Must(routes(t, core.NewBuilder("test"), first, 3, 2, 0, 1)), [][]core.TaskID{{2, 3}, {}, {2}})

	stray := core.Custom(func([]core.TaskID) core.Chooser { return func(core.Tuple) []core.TaskID { return []core.TaskID{1} } })
	_, err := routes(t, core.NewBuilder("test"), stray, 3, 0)
	mentions(t, err, "numbers (task 1)", `custom grouping of "sink" chose task 1, but its tasks are 2 to 4`)
}

func TestBoltLearnsItsReceivers(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var to []core.TaskID
		numbers(b, spout{next: upTo(1)})
		b.BasicBolt("fan", executing(func(b *bolt, _ core.Tuple) (err error) {
			to, err = b.out.Anchor().EmitTasks(0)
			return err
		})).Output("n").From("numbers", core.Shuffle())
		b.BasicBolt("all", executing(nil)).Tasks(2).From("fan", core.All())
		summing(b, "batch", summer{execute: square}).Tasks(2).From("fan", core.Global())
		run(t, b, core.Config{})
		equal(t, "receivers", to, []core.TaskID{3, 4, 5})
	})
}

func TestEqualKeysMeetAcrossProcesses(t *testing.T) {
	const child = "GALE_TEST_PRINT_ROUTES"
	keys := lo.Times(200, func(i int) any {
		return lo.Ternary[any](i%4 == 0, point{i, -i}, fmt.Appendf(nil, "key %d", i))
	})
	b := core.NewBuilder("test")
	b.Codec(pointCodec)
	to := lo.Must(routes(t, b, core.Fields("n"), 7, keys...))
	if os.Getenv(child) != "" {
		fmt.Println(to)
		return
	}
	equal(t, "tasks used", len(lo.Uniq(lo.Flatten(to))), 7)
	for range 2 {
		cmd := exec.CommandContext(t.Context(), lo.Must(os.Executable()), "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), child+"=1")
		theirs, _, _ := strings.Cut(string(lo.Must(cmd.Output())), "\n")
		equal(t, "the other process's routes", theirs, fmt.Sprint(to))
	}
}

func TestBuildRefusesBadTicksGroupingsAndCodecs(t *testing.T) {
	b := core.NewBuilder("test")
	numbers(b, spout{}).Stream("empty").Tick(1e9)
	b.Bolt("a", executing(nil)).Tick(5).From("numbers", core.PartialKey())
	b.Bolt("b", executing(nil)).From("numbers", core.Custom(nil))
	b.BatchBolt("c", nil).FromStream("numbers", "empty", core.Shuffle())
	b.Codec(pointCodec, pointCodec, core.Codec{}, jsonCodec[point]("again"), jsonCodec[int]("int"), jsonCodec[error]("error"))
	_, err := b.Build()
	mentions(t, err, "Tick is for bolts", "Tick is 5ns", "grouped by no fields", "custom grouping whose factory is nil", `"c": the factory is nil`,
		"has no fields", "name is already used", "needs a name", `already has the codec "point"`, "int is built in", "error is an interface")
}
