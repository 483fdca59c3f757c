package query_test

import (
	"maps"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/test/operatortest"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

func TestARowSeesItsOwnBatchOverTheCommittedTable(t *testing.T) {
	type seen struct {
		Key   string
		Count int
	}
	h := tridenttest.New(t)
	h.Config.Parallelism = 3
	in, one, all := tridenttest.NewInput[string](h, 1), tridenttest.NewOutput[seen](), tridenttest.NewOutput[seen]()
	topology := trident.New("counts")
	keys := topology.Stream("keys", in.Source(), format.Text("key"))
	counts := keys.GroupBy("key").PersistentAggregate("counts", ops.Count())
	keys.StateQuery(counts, "key").To("one", one.Sink())
	keys.Rename("key", "asker").StateQueryAll(counts).To("all", all.Sink())
	h.Start(topology)
	in.Feed("a", "b", "a")
	in.Feed("b")

	operatortest.Equal(t, one.Rows(), []seen{{"a", 2}, {"b", 1}, {"a", 2}, {"b", 2}})
	if got, want := lo.CountValues(all.Rows()), (map[seen]int{{"a", 2}: 4, {"b", 1}: 3, {"b", 2}: 1}); !maps.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}
