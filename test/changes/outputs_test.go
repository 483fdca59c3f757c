package changes_test

import (
	"context"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

// keySpy is a sink that notes its stream's key when the topology is checked.
type keySpy struct {
	coordinator.Sink
	key *[]string
}

func (keySpy) Info() coordinator.SinkInfo {
	return coordinator.SinkInfo{Output: "a spy", Deletes: true}
}

func (s keySpy) CheckColumns(spec coordinator.SinkSpec) error {
	if spec.Keyed {
		*s.key = spec.Schema.Select(spec.Keys).Names()
	}
	return nil
}

func TestJoinOfTablesHasAKeyOnlyIfThatTellsItsRowsApart(t *testing.T) {
	s := newShop(t)
	shops := s.orders.Changes().GroupBy("shop").PersistentAggregate("shops", ops.Count())
	byShop, byID := trident.On("shop", "shop"), trident.On("id", "id")
	joins := map[string]struct {
		*trident.Stream
		want []string
	}{
		"many-to-one":     {s.orders.Join("a", shops, trident.LeftJoin, byShop), []string{"id"}},
		"many-to-many":    {s.orders.Join("b", s.orders, trident.InnerJoin, byShop), []string{"id", "orders.id"}},
		"full":            {s.orders.Join("c", shops, trident.FullJoin, byShop), []string{"id", "Shop"}},
		"full-with-nulls": {shops.Join("d", shops, trident.FullJoin, byShop), nil},
		"full-on-more":    {s.orders.Join("e", s.orders, trident.FullJoin, byID, byShop), nil},
	}
	got := map[string]*[]string{}
	for name, join := range joins {
		got[name] = new([]string)
		join.To(name, keySpy{key: got[name]})
	}
	if err := s.topology.Err(); err != nil {
		t.Fatal(err)
	}
	for name, join := range joins {
		if !cmp.Equal(*got[name], join.want) {
			t.Errorf("%s has the key %q, want %q", name, *got[name], join.want)
		}
	}
}

func TestJoinOnAFieldOfAStructKeepsTheKeysOfRightRows(t *testing.T) {
	type parcel struct {
		Number int
		To     *struct{ Zip int }
	}
	type zone struct{ Zip int }
	type delivery struct {
		Number, Zip *int
		Deleted     bool `gale:"_deleted"`
	}
	h := tridenttest.New(t)
	parcels, zones, out := tridenttest.NewInput[parcel](h, 1), tridenttest.NewInput[zone](h, 1), tridenttest.NewOutput[delivery]()
	topology := trident.New("post")
	right := topology.Table("zones", zones.Source(), format.JSON[zone](), "zip")
	topology.Table("parcels", parcels.Source(), format.JSON[parcel](), "number").
		Join("routed", right, trident.FullJoin, trident.On("to.zip", "zip")).To("out", out.Sink())
	h.Start(topology)

	zones.Feed(zone{7})
	parcels.Feed(parcel{1, &struct{ Zip int }{7}})
	want := []delivery{{nil, new(7), false}, {nil, new(7), true}, {new(1), new(7), false}}
	if got := out.Rows(); len(got) != len(want) || !lo.EveryBy(want, func(w delivery) bool { return lo.ContainsBy(got, func(g delivery) bool { return cmp.Equal(g, w) }) }) {
		t.Error(cmp.Diff(want, got))
	}
}

func TestSessionThatOnlyClosesIsNoChange(t *testing.T) {
	h := tridenttest.New(t)
	input, out := tridenttest.NewInput[order](h, 1), tridenttest.NewOutput[deletable]()
	topology := trident.New("visits")
	topology.Stream("orders", input.Source(), format.JSON[order]()).EventTime("at", 0).
		GroupBy("shop").Window(ops.Session(time.Minute)).PersistentAggregate("sessions", ops.Count()).Changes().To("out", out.Sink())
	h.Start(topology)

	input.Feed(order{Shop: "acme", At: dawn})
	input.Feed(order{Shop: "acme", At: dawn.Add(time.Second)})
	input.Feed(order{Shop: "bolt", At: dawn.Add(time.Hour)})
	h.Finish()
	if got := out.Rows(); len(got) != 3 {
		t.Errorf("got %v, want a row for each of three orders", got)
	}
}

func TestWindowsOfChangesFillLongerOnesThatCloseAtTheEnd(t *testing.T) {
	input := memlog.New("orders", 1)
	for _, hour := range []string{"01", "03", "05"} {
		input.Append(0, `{"id":1`+hour+`,"shop":"acme","amount":1,"at":"2026-03-02T`+hour+`:00:00Z"}`)
	}
	for name, table := range map[string]func(*trident.Topology) *trident.Table{
		"from a source": func(t *trident.Topology) *trident.Table {
			return t.Table("orders", input.Bounded(), format.JSON[order](), "id")
		},
		"with a watermark": func(t *trident.Topology) *trident.Table {
			return t.Stream("orders", input.Bounded(), format.JSON[order]()).EventTime("at", 0).GroupBy("id").PersistentAggregate("last", ops.Max("at").As("at"))
		},
	} {
		topology, out := trident.New("hours"), tridenttest.NewOutput[struct{ Count int }]()
		table(topology).Changes().EventTime("at", trident.NeverLate).
			Window(ops.Tumbling(time.Minute)).PersistentAggregate("minutes", ops.Count()).Closed().
			Window(ops.Tumbling(time.Hour)).PersistentAggregate("hours", ops.Count()).Closed().To("out", out.Sink())
		job, err := topology.Run(context.Background(), trident.Config{Temporary: true, BatchRows: 1})
		if err != nil {
			t.Fatal(err)
		}
		if err := job.Close(); err != nil || len(out.Rows()) != 3 {
			t.Errorf("%s: got %v, %v, want three hours", name, out.Rows(), err)
		}
	}
}

func TestAggregatorOfTheUsersOwnHasOneResultWhereNoRowPassesItsFilter(t *testing.T) {
	s := newShop(t)
	count := func(step int) func(*int, order) { return func(n *int, _ order) { *n += step } }
	large := ops.Reversible("large", count(1), count(-1), func(n int) int { return n }).Where(ops.Filter("amount", func(a float64) bool { return a > 10 }))
	shops := s.orders.Changes().GroupBy("shop").PersistentAggregate("shops", large)
	s.Start(s.topology)

	s.feed(order{ID: 1, Shop: "acme", Amount: 20}, order{ID: 2, Shop: "bolt"})
	s.feed(order{ID: 1, Shop: "acme"})
	type result struct{ Large int }
	wantRows(t, s.Harness, shops, result{0}, result{0})
}
