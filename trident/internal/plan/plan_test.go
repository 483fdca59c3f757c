package plan

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/ops"
)

type click struct {
	User  string    `json:"user"`
	Page  string    `json:"page"`
	Bytes int64     `json:"bytes"`
	Note  *string   `json:"note"`
	Time  time.Time `json:"time"`
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// clicks adds a stream that has no end.
func clicks(p *Plan, name string) *Node {
	return p.Add(name, &Source{Name: name, From: memlog.New(name, 1).Follow(), Format: format.JSON[click]()})
}

func timed(n *Node) *Node {
	return n.Then("time", &EventTime{Column: "time", Lateness: time.Second, Idle: time.Second})
}

// aggregateBy adds a table whose site is its name.
func aggregateBy(in *Node, name, key string, aggregators ...ops.Aggregator) *Node {
	return in.Then(name, &PersistentAggregate{Name: name, Key: in.Select(name, "GroupBy", key), Aggregators: aggregators})
}

func countByMinute(in *Node, name string) *Node {
	return in.Then(name, &PersistentAggregate{Name: name, Aggregators: []ops.Aggregator{ops.Count()}, Window: new(ops.Tumbling(time.Minute))})
}

func positive(in *Node) *Node {
	return in.Then("filter", &Each{Function: ops.Filter("bytes", func(n int) bool { return n > 0 })})
}

func liveNames(live liveColumns, n *Node) []string { return live.among(n, n.all()).Schema().Names() }

func TestPruneKeepsWhatAnyLaterStepReads(t *testing.T) {
	p := New("new", "test")
	in := clicks(p, "in")
	filtered := positive(in)
	renamed := filtered.Then("rename", &Rename{From: "user", To: "who"})
	aggregateBy(renamed, "counts", "who", ops.Count())

	live := prune(p)
	equal(t, liveNames(live, in), []string{"user", "bytes"})
	equal(t, liveNames(live, filtered), []string{"user"})
	equal(t, liveNames(live, renamed), []string{"who"})

	// A second branch adds to what the source decodes. Last cannot be combined, so it needs the order.
	aggregateBy(in, "pages", "user", ops.Last("page"))
	live = prune(p)
	equal(t, liveNames(live, in), []string{"user", "page", "bytes", "#order"})
	equal(t, liveNames(live, filtered), []string{"user"})
}

func TestPruneKeepsTheWholeRowForADeadLetterAfterAShuffle(t *testing.T) {
	p := New("new", "test")
	in := clicks(p, "in")
	aggregateBy(positive(in.Then("shuffle", &Repartition{})), "counts", "user", ops.Count())
	equal(t, liveNames(prune(p), in), []string{"user", "page", "bytes", "note", "time"})
}

func TestPruneFollowsEachSideOfAMerge(t *testing.T) {
	p := New("new", "test")
	a := clicks(p, "a").Then("a", &Project{Names: []string{"user", "page"}})
	b := clicks(p, "b").Then("b", &Project{Names: []string{"page", "user"}})
	aggregateBy(a.Then("merge", &Merge{}, b), "counts", "page", ops.Count())
	live := prune(p)
	equal(t, liveNames(live, a), []string{"page"})
	equal(t, liveNames(live, b), []string{"page"})
}

func TestFuseBeginsAStageWhereRowsChangeTasks(t *testing.T) {
	p := New("new", "test")
	in := positive(clicks(p, "in"))
	first := in.Then("first", &Repartition{})
	first.SetName("name", "spread")
	second := first.Then("second", &Repartition{}).Then("project", &Project{Names: []string{"user"}})
	aggregateBy(second.Then("merge", &Merge{}, second), "counts", "user", ops.Count())

	got := lo.Map(fuse(p).all, func(s *Stage, _ int) string {
		inputs := lo.Map(s.Inputs, func(in *Stage, _ int) string { return in.ID })
		fused := lo.Map(s.Fused, func(n *Node, _ int) string { return fmt.Sprintf("%T", n.Step) })
		return fmt.Sprint(s.ID, " from ", inputs, " runs ", fused)
	})
	equal(t, got, []string{
		"decode:in from [] runs [*plan.Each]",
		"partition:spread from [decode:in] runs []",
		"partition:2 from [partition:spread] runs [*plan.Project]",
		"merge:1 from [partition:2] runs []",
		"table:counts from [merge:1] runs [*plan.NewValues *plan.Closed *plan.Changes]",
	})
}

func TestCheckFindsWhatOnlyTheWholePlanShows(t *testing.T) {
	p := New("new", "test")
	in := clicks(p, "in")
	in.SetTombstones("tombstones", "page")
	in = in.Then("time", &EventTime{Column: "time", Lateness: NeverLate, Idle: time.Second})
	in.Then("query", &Query{Table: TableRef{Plan: p, Name: "count"}, By: []string{"user"}})
	counts := aggregateBy(in, "counts", "user", ops.Count()).Table
	aggregateBy(counts.NewValues("new values"), "sums", "user", ops.Sum("count"))
	countByMinute(in, "minutes").Table.Closed("closed")
	p.Add("call", &Call{Function: "f"})
	equal(t, len(p.mistakes), 0)

	want := []string{
		`tombstones: Tombstones: stream in fills no table that is grouped by "page" alone`,
		`query: no table "count"; did you mean "counts"?`,
		`sums: sum by [user] over the NewValues of table counts would depend on the size of batches`,
		`closed: the windows of minutes would never close`,
		`call: function f never calls Return`,
	}
	got := strings.Split(Check(p).Error(), "\n")
	equal(t, len(got), len(want))
	for i := range min(len(got), len(want)) {
		if !strings.HasPrefix(got[i], want[i]) {
			t.Errorf("got %q, want %q", got[i], want[i])
		}
	}
}

func TestCheckGoesByAnAggregatorsKindAndNotItsName(t *testing.T) {
	disguised := func(signature string, kind ops.Kind) ops.Aggregator {
		a := ops.Max("count")
		bind := a.Bind
		a.Bind = func(in batch.Schema) (ops.Aggregation, error) {
			bound, err := bind(in)
			bound.Signature, bound.Kind = signature, kind
			return bound, err
		}
		return a
	}
	builds := func(a ops.Aggregator) bool {
		p := New("new", "test")
		counts := aggregateBy(clicks(p, "in"), "counts", "user", ops.Count()).Table
		aggregateBy(counts.NewValues("new values"), "of-counts", "user", a)
		return Check(p) == nil
	}
	equal(t, builds(disguised("peak(count)", ops.KeepsLargest)), true)
	equal(t, builds(disguised("max(count int)", ops.Accumulates)), false)
}

func TestEdgeIsUpdateFromNewValuesToTheNextTable(t *testing.T) {
	p := New("new", "test")
	in := timed(clicks(p, "in"))
	minutes := countByMinute(in, "minutes").Table
	changes := minutes.NewValues("new values").Then("project", &Project{Names: []string{"count"}})
	closed := minutes.Closed("closed").Then("project", &Project{Names: []string{"count"}})
	merge := closed.Then("merge", &Merge{}, changes)
	after := merge.Then("shuffle", &Repartition{})

	modes := lo.Map([]Edge{{minutes.node, 0}, {merge, 0}, {merge, 1}, {after, 0}}, func(e Edge, _ int) Mode { return e.Mode() })
	equal(t, modes, []Mode{Append, Append, Update, Update})
}

func TestProbesLookOnlyForFieldsThatMustBeThere(t *testing.T) {
	p := New("new", "test")
	a, b := clicks(p, "a"), clicks(p, "b")
	aggregateBy(a, "optional", "note", ops.Count())
	merge := a.Then("merge", &Merge{}, b)
	aggregateBy(positive(merge), "merged", "user", ops.Count())

	placed := placeProbes(p)
	equal(t, placed.checks, []protocol.FieldCheck{
		{ID: "a/user/merged;b/user/merged;", Step: "table merged", Field: "user", Streams: []string{"a", "b"}, Merged: true, Filtered: true},
	})
	equal(t, []int{len(placed.on), len(placed.on[Edge{merge, 0}]), len(placed.on[Edge{merge, 1}])}, []int{2, 1, 1})
}

func TestLowerFitsOnePlanToAnyWorkers(t *testing.T) {
	p := New("new", "test")
	countByMinute(timed(clicks(p, "a")), "minutes")
	aggregateBy(timed(clicks(p, "b")), "counts", "user", ops.Count())
	compiled := lo.Must(Compile(p))

	lower := func(resources Resources) (map[string]int, protocol.Config) {
		spout := new(protocol.Spout)
		components := lo.Must(Lower(compiled, Runtime{Resources: resources}, spout)).Describe().Components
		return lo.SliceToMap(components, func(c core.Component) (string, int) { return c.ID, len(c.Tasks) }), spout.Config
	}
	// Each worker needs the same number of a table's tasks.
	tasks, config := lower(Resources{Parallelism: 4, Workers: 3})
	equal(t, []int{tasks["decode:b"], tasks["table:counts"], tasks["table:minutes"]}, []int{4, 6, 3})
	equal(t, []int{len(config.Readers), config.Decoders, config.Writers}, []int{8, 8, 6 + 3 + 1})
	equal(t, []int{config.Readers[0].Timing.Group, config.Readers[7].Timing.Group}, []int{0, 1})

	tasks, config = lower(Resources{Workers: 1, Cores: 2})
	equal(t, []int{tasks["decode:b"], tasks["table:counts"], tasks["table:minutes"]}, []int{2, 2, 1})
	equal(t, []int{len(config.Readers), config.Decoders, config.Writers}, []int{4, 4, 2 + 1 + 1})
}

func TestPlacementKeepsATablesTasksWithTheirShards(t *testing.T) {
	three := Resources{Workers: 3}
	equal(t, three.place(6, true), []int{0, 0, 1, 1, 2, 2})
	equal(t, three.place(4, false), []int{0, 1, 2, 0})
}
