package changes_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/batch/format/debezium"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

type order struct {
	ID     int64
	Shop   string
	Amount float64
	At     time.Time
}

// shop is a job in the making, with a table of orders.
type shop struct {
	*tridenttest.Harness
	topology *trident.Topology
	input    *tridenttest.Input[order]
	orders   *trident.Table
}

func newShop(t *testing.T) *shop {
	h := tridenttest.New(t)
	s := &shop{Harness: h, input: tridenttest.NewInput[order](h, 1)}
	s.rebuild()
	return s
}

func (s *shop) rebuild() {
	s.topology = trident.New("shop")
	s.orders = s.topology.Table("orders", s.input.Source(), format.JSON[order](), "id")
}

func (s *shop) feed(orders ...order) {
	for i := range orders {
		orders[i].At = dawn
	}
	s.input.Feed(orders...)
}

func wantRows[T any](t *testing.T, h *tridenttest.Harness, table *trident.Table, want ...T) {
	t.Helper()
	anyOrder := cmpopts.SortSlices(func(a, b T) bool { return fmt.Sprint(a) < fmt.Sprint(b) })
	if diff := cmp.Diff(want, tridenttest.Rows[T](h, table), anyOrder, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("table %s (-want +got):\n%s", table.Name(), diff)
	}
}

func TestLookupSeesAFieldThatIsSetToNull(t *testing.T) {
	type user struct {
		ID   string
		Plan *string
	}
	h := tridenttest.New(t)
	users, visits := tridenttest.NewInput[user](h, 1), tridenttest.NewInput[struct{ User string }](h, 1)
	out := tridenttest.NewOutput[struct{ Plan *string }]()
	topology := trident.New("lookup")
	table := topology.Table("users", users.Source(), format.JSON[user](), "id")
	topology.Stream("visits", visits.Source(), format.JSON[struct{ User string }]()).StateQuery(table, "user").To("out", out.Sink())
	h.Start(topology)

	for _, plan := range []*string{new("gold"), nil} {
		users.Feed(user{"ash", plan})
		visits.Feed(struct{ User string }{"ash"})
	}
	if diff := cmp.Diff([]struct{ Plan *string }{{new("gold")}, {nil}}, out.Rows()); diff != "" {
		t.Error(diff)
	}
}

func TestRemovalTakesBackWhatAFunctionSaidAndDoesNotCallIt(t *testing.T) {
	s := newShop(t)
	calls := 0
	total := s.orders.Changes().Each(ops.Apply("shop", "call", func(string) int {
		calls++
		return calls
	})).Parallelism(1).PersistentAggregate("total", ops.Sum("call"))
	s.Config.Parallelism = 1
	s.Start(s.topology)

	s.feed(order{ID: 1})
	s.feed(order{ID: 2})
	s.feed(order{ID: 2})
	s.Crash()
	s.input.Remove(order{ID: 1})
	wantRows(t, s.Harness, total, struct{ Sum int }{2})
	if calls != 2 {
		t.Errorf("the function was called %d times for two rows", calls)
	}
}

func TestSumOfFloatsForgetsALargeValueWhole(t *testing.T) {
	s := newShop(t)
	total := s.orders.Changes().PersistentAggregate("total", ops.Sum("amount"), ops.Mean("amount"))
	s.Start(s.topology)

	s.feed(order{ID: 1, Amount: 1e20}, order{ID: 2, Amount: 0.25}, order{ID: 3, Amount: -math.MaxFloat64}, order{ID: 4, Amount: 1})
	s.input.Remove(order{ID: 1}, order{ID: 3})
	type sums struct{ Sum, Mean float64 }
	wantRows(t, s.Harness, total, sums{1.25, 0.625})
	s.input.Remove(order{ID: 2}, order{ID: 4})
	wantRows[sums](t, s.Harness, total)
}

func TestExpiryIsADeleteAndKeepIsNot(t *testing.T) {
	h := tridenttest.New(t)
	input := tridenttest.NewInput[order](h, 1)
	topology := trident.New("ageing")
	byShop := topology.Stream("orders", input.Source(), format.JSON[order]()).EventTime("at", 0).GroupBy("shop")
	active := byShop.PersistentAggregate("recent", ops.Count()).Expire(time.Hour).Changes().PersistentAggregate("active", ops.Count())
	minutes := byShop.Window(ops.Tumbling(time.Minute)).PersistentAggregate("minutes", ops.Count()).Keep(time.Minute)
	windows := minutes.Changes().PersistentAggregate("windows", ops.Count())
	h.Start(topology)

	input.Feed(order{Shop: "acme", At: h.Now()}, order{Shop: "bolt", At: h.Now()})
	h.Advance(2 * time.Hour)
	input.Feed(order{Shop: "acme", At: h.Now()})
	type count struct{ Count int }
	wantRows(t, h, active, count{1})
	wantRows(t, h, minutes, count{1})
	wantRows(t, h, windows, count{3})
}

func TestStreamThatOnlyAddsHasDistinctCountsFiltersAndBestRows(t *testing.T) {
	const rows = 5000
	h := tridenttest.New(t)
	h.Config.BatchRows = 700
	input := tridenttest.NewInput[order](h, 1)
	topology := trident.New("adding")
	byShop := topology.Stream("orders", input.Source(), format.JSON[order]()).EventTime("at", time.Hour).GroupBy("shop")
	isLarge := ops.Filter("amount", func(amount float64) bool { return amount >= 4000 })
	aggregators := []ops.Aggregator{ops.CountDistinct("id"), ops.CountDistinct("id").Where(isLarge).As("large")}
	all := byShop.PersistentAggregate("all", aggregators...)
	sliding := byShop.Window(ops.Sliding(2*time.Hour, time.Hour)).PersistentAggregate("sliding", aggregators...)
	sessions := byShop.Window(ops.Session(time.Minute)).PersistentAggregate("sessions", aggregators...)
	largest := byShop.TopN("largest", 2, "amount")
	h.Start(topology)

	input.Feed(lo.Times(rows, func(i int) order { return order{ID: int64(i * 7 % 1500), Shop: "acme", Amount: float64(i), At: dawn} })...)
	type counts struct{ Distinct, Large int }
	wantRows(t, h, all, counts{1500, 1000})
	wantRows(t, h, sliding, counts{1500, 1000}, counts{1500, 1000})
	wantRows(t, h, sessions, counts{1500, 1000})
	type place struct {
		Amount float64
		Rank   int
	}
	wantRows(t, h, largest, place{rows - 1, 1}, place{rows - 2, 2})
}

func TestTableWithAKeyOfTwoColumnsTakesTombstonesAndRefusesNullKeys(t *testing.T) {
	type stock struct {
		Shop, SKU *string
		Units     int
	}
	h := tridenttest.New(t)
	input := tridenttest.NewInput[stock](h, 1)
	topology := trident.New("stock")
	table := topology.Table("stock", input.Source(), format.JSON[stock](), "shop", "sku")
	h.Start(topology)

	input.FeedRecords(
		tridenttest.Record{Value: []byte(`{"shop":"acme","sku":"mug","units":1}`)},
		tridenttest.Record{Value: []byte(`{"shop":"acme","sku":"cap","units":2}`)},
		tridenttest.Record{Key: []byte(`{"shop":"acme","sku":"mug"}`)},
		tridenttest.Record{Key: []byte(`{"shop":"acme"}`)},
		tridenttest.Record{Value: []byte(`{"shop":"acme","units":3}`)})
	wantRows(t, h, table, struct{ Units int }{2})
	if letters := h.DeadLetters(); len(letters) != 2 {
		t.Errorf("got the dead letters %v, want those of the two records with half a key", letters)
	}
}

// plainSink cannot delete.
type plainSink struct{ coordinator.Sink }

func (plainSink) Info() coordinator.SinkInfo { return coordinator.SinkInfo{Output: "plain"} }

func TestStepThatCannotFollowRemovalsSaysWhatToUse(t *testing.T) {
	byShop := func(s *shop) *trident.Grouped { return s.orders.Changes().GroupBy("shop") }
	timed := func(s *shop) *trident.Grouped {
		return s.orders.Changes().EventTime("at", trident.NeverLate).GroupBy("shop")
	}
	stream := func(s *shop) *trident.Stream {
		return s.topology.Stream("stream", s.input.Source(), format.JSON[order]()).EventTime("at", time.Minute)
	}
	on := trident.On("id", "id")
	for advice, build := range map[string]func(s *shop){
		"write your own with ops.Reversible": func(s *shop) { byShop(s).PersistentAggregate("t", ops.ApproxDistinct("id")) },
		"use Count, Sum":                     func(s *shop) { byShop(s).PersistentAggregate("t", ops.Last("id")) },
		"that table's Changes":               func(s *shop) { byShop(s).Distinct("t", time.Hour) },
		"use PersistentAggregate":            func(s *shop) { byShop(s).Aggregate(ops.Count()) },
		"trident.NeverLate":                  func(s *shop) { s.orders.Changes().EventTime("at", time.Minute) },
		"use tumbling, sliding":              func(s *shop) { timed(s).Window(ops.Session(time.Hour)).PersistentAggregate("t", ops.Count()) },
		"delete the old rows": func(s *shop) {
			timed(s).Window(ops.Tumbling(time.Hour)).PersistentAggregate("t", ops.Count()).Keep(time.Hour)
		},
		"have the rows expire":    func(s *shop) { byShop(s).PersistentAggregate("t", ops.Count()).Expire(time.Hour) },
		"merged only with others": func(s *shop) { s.orders.Changes().Merge(stream(s)) },
		"use its Changes":         func(s *shop) { s.orders.NewValues().Join("t", stream(s), trident.InnerJoin, on) },
		"give it trident.On":      func(s *shop) { s.orders.Join("t", stream(s), trident.InnerJoin) },
		"join without one":        func(s *shop) { s.orders.Join("t", stream(s), trident.InnerJoin, on, trident.Within(0, time.Hour)) },
		"the table's Versions":    func(s *shop) { stream(s).Join("t", s.orders, trident.InnerJoin, on, trident.AsOf()) },
		"On all of its key": func(s *shop) {
			stream(s).Join("t", s.orders.Versions("at", 0), trident.LeftJoin, trident.On("shop", "shop"), trident.AsOf())
		},
		"whose SinkInfo has Deletes":    func(s *shop) { s.orders.Changes().To("t", plainSink{}) },
		"read them with Topology.Table": func(s *shop) { s.topology.Stream("t", s.input.Source(), debezium.JSON[order]()) },
		`no column "nope"`: func(s *shop) {
			s.orders.Changes().Project("nope").Join("t", s.orders.Changes().Project("id"), trident.InnerJoin, on)
		},
		"is nil": func(s *shop) { s.orders.Join("t", nil, trident.InnerJoin, on) },
		"use ops.MinBy": func(s *shop) {
			left := stream(s)
			left.Join("t", left, trident.InnerJoin, on).PersistentAggregate("last", ops.Last("shop"))
		},
		"_deleted": func(s *shop) {
			s.orders.Changes().To("t", trident.Deliver(func(context.Context, string, order) error { return nil }))
		},
	} {
		s := newShop(t)
		build(s)
		if err := s.topology.Err(); err == nil || !strings.Contains(err.Error(), advice) || !strings.Contains(err.Error(), "steps_test.go:") {
			t.Errorf("got %v, want this file's line and %q", err, advice)
		}
	}
}
