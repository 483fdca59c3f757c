package durability

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

// The archives testdata/operators-*.zip were made by this pipeline, so it may not change.
// It has every operator and aggregator of the first release that a stored table can follow.

const (
	lateness = 90 * time.Second

	tumblingSize = 2 * time.Minute
	slidingSize  = 3 * time.Minute
	slide        = time.Minute
	sessionGap   = 50 * time.Second
	keepWindows  = 3 * time.Minute
	remindAfter  = 4 * time.Minute
)

type orderColumns struct {
	ID     int64
	Time   time.Time
	Buyer  string
	Shop   *string
	Amount int64
	Price  batch.Decimal
	Weight float64
	Note   *string
}

type idColumn struct{ ID int64 }

// chain folds a number into a hash that depends on the order.
func chain(hash, n int64) int64 { return (hash*31 + n + 1) % 1_000_000_007 }

// mergingAggregators are those that a session can have.
func mergingAggregators() []ops.Aggregator {
	type squares struct {
		Sum  int64
		Text string
	}
	addSquare := func(s *squares, in idColumn) {
		s.Sum += in.ID * in.ID
		s.Text += "x"
	}
	merge := func(into *squares, from squares) {
		into.Sum += from.Sum
		into.Text += from.Text
	}
	return []ops.Aggregator{
		ops.Count(),
		ops.Sum("amount"),
		ops.Sum("price").As("revenue"),
		ops.Sum("weight").As("load"),
		ops.Min("amount"),
		ops.Min("time").As("earliest"),
		ops.Max("note"),
		ops.Max("price").As("dearest"),
		ops.Mean("amount"),
		ops.Mean("weight").As("mean_weight"),
		ops.MinBy("id", "amount"),
		ops.MaxBy("time", "amount"),
		ops.ApproxDistinct("note"),
		ops.ApproxQuantile("amount", 0.5),
		ops.Combiner("squares", addSquare, merge, func(s squares) int64 { return s.Sum + int64(len(s.Text)) }),
	}
}

func allAggregators() []ops.Aggregator {
	add := func(hash *int64, in idColumn) { *hash = chain(*hash, in.ID) }
	return append(mergingAggregators(),
		ops.First("id"),
		ops.Last("note"),
		ops.Reducer("chain", add, func(hash int64) int64 { return hash }),
	)
}

func everyOperator(w *world) *trident.Topology {
	t := trident.New("sales")
	orders := t.Stream("orders", w.source(w.logs.orders), format.JSON[orderColumns]()).EventTime("time", lateness)
	plainTables(w, orders)
	largeValues(w, orders)
	windows(w, orders)
	remindersInEventTime(w, orders)
	payments(t, w, orders)
	lookups(t, w, orders)
	withinBatches(orders)

	pings := t.Stream("pings", w.source(w.logs.pings), format.JSON[ping]())
	onTheClock(w, pings)
	orders.Project("buyer").Rename("buyer", "name").Merge(pings.Project("device").Rename("device", "name")).
		GroupBy("name").PersistentAggregate("names", ops.Count())

	words := t.Stream("lines", w.file(), format.Text("line")).Map(ops.Split("line", "word"))
	words.GroupBy("word").PersistentAggregate("words", ops.Count())
	words.To("folder", w.folder())
	return t
}

func plainTables(w *world, orders *trident.Stream) {
	buyers := orders.GroupBy("buyer").PersistentAggregate("buyers", allAggregators()...)
	buyers.BottomN("quiet_buyers", 4, "count")
	buyers.TopN("best_buyers", 3, "sum").NewValues().Project("rank", "buyer", "sum").To("best_changes", w.marked("best_changes"))
	buyers.NewValues().Project("buyer", "count").To("buyer_changes", w.marked("buyer_changes"))
	buyers.NewValues().GroupBy("buyer").PersistentAggregate("latest", ops.Last("count"))

	orders.PersistentAggregate("total", ops.Count())
	orders.GroupBy("shop", "buyer").PersistentAggregate("customers", ops.Count(), ops.Sum("amount"))

	orders.Project("id").To("in_doubt", w.losingAnAnswer("in_doubt"))
	orders.Project("id").To("function", w.function("function"))

	refuseSome := ops.Row(func(_ context.Context, in idColumn, emit func(struct{ Accepted bool })) error {
		if isRefused(in.ID) {
			return ops.Reject(errors.New("it is refused"))
		}
		emit(struct{ Accepted bool }{true})
		return nil
	})
	orders.Project("id").Shuffle().Each(refuseSome).GroupBy("accepted").PersistentAggregate("accepted", ops.Count())
}

func isRefused(id int64) bool { return id%50 == 9 }

type visitor struct {
	Crowd   string
	Visitor int64
}

// visitorsOf fills two sketches. In a specimen one has passed the 1,024 values that are kept
// exactly, and the other does so afterwards. Values come again in later rounds.
func visitorsOf(id int64) []visitor {
	var visitors []visitor
	for i := range int64(20) {
		visitors = append(visitors, visitor{"large", (id*20 + i) % 6000})
	}
	for i := range int64(3) {
		visitors = append(visitors, visitor{"small", (id*3 + i) % 1200})
	}
	return visitors
}

func hasDocument(id int64) bool { return id%ordersPerRound == 0 }

// documentOf is so long that its delta is a file.
func documentOf(id int64) string { return strings.Repeat(fmt.Sprintf("%06d", id), 45_000) }

func largeValues(w *world, orders *trident.Stream) {
	visit := ops.Row(func(_ context.Context, in idColumn, emit func(visitor)) error {
		for _, v := range visitorsOf(in.ID) {
			emit(v)
		}
		return nil
	})
	orders.Map(visit).GroupBy("crowd").
		PersistentAggregate("crowds", ops.ApproxDistinct("visitor").As("estimate"), ops.ApproxQuantile("visitor", 0.9))

	documents := orders.Each(ops.Filter("id", hasDocument)).Each(ops.Apply("id", "document", documentOf))
	documents.GroupBy("id").PersistentAggregate("documents", ops.Last("document"))
	documents.Project("document").To("document_copies", w.marked("document_copies"))
}

func windows(w *world, orders *trident.Stream) {
	byBuyer := orders.GroupBy("buyer")
	closedTo := func(table *trident.Table, sink string) { table.Closed().To(sink, w.marked(sink)) }

	tumbling := byBuyer.Window(ops.Tumbling(tumblingSize)).PersistentAggregate("tumbling", allAggregators()...).Keep(keepWindows)
	closedTo(tumbling, "tumbling_closed")
	tumblingTop := tumbling.TopN("tumbling_top", 2, "sum")
	closedTo(tumblingTop, "tumbling_top_closed")
	tumbling.Closed().Project("count").Window(ops.Tumbling(roundLength)).PersistentAggregate("rolled_up", ops.Sum("count"))

	sliding := byBuyer.Window(ops.Sliding(slidingSize, slide)).PersistentAggregate("sliding", allAggregators()...).Keep(keepWindows)
	closedTo(sliding, "sliding_closed")
	slidingCounts := byBuyer.Window(ops.Sliding(slidingSize, slide)).PersistentAggregate("sliding_counts", ops.Count())
	slidingCounts.NewValues().To("sliding_changes", w.marked("sliding_changes"))
	closedTo(slidingCounts.BottomN("sliding_bottom", 3, "count"), "sliding_bottom_closed")

	sessions := byBuyer.Window(ops.Session(sessionGap)).PersistentAggregate("sessions", mergingAggregators()...).Keep(keepWindows)
	closedTo(sessions, "sessions_closed")
	byBuyer.Window(ops.Session(sessionGap)).PersistentAggregate("session_counts", ops.Count())
}

type history struct {
	Orders int64 `gale:"orders"`
	Hash   int64 `gale:"hash"`
}

// remindersInEventTime hashes each buyer's orders and timers in the order in which it gets them.
func remindersInEventTime(w *world, orders *trident.Stream) {
	onOrder := func(_ context.Context, k *ops.Key[history, history], in idColumn) error {
		k.State.Orders++
		k.State.Hash = chain(k.State.Hash, in.ID)
		k.SetTimer(k.Now().Add(remindAfter))
		return nil
	}
	onTimer := func(_ context.Context, k *ops.Key[history, history]) error {
		k.State.Hash = chain(k.State.Hash, k.Now().UnixMilli())
		k.Emit(k.State)
		return nil
	}
	reminders, _ := orders.GroupBy("buyer").Process("histories", ops.Stateful(onOrder, onTimer))
	reminders.To("reminders", w.marked("reminders"))
}

// payments reads one input three times, with each way of treating a late row.
func payments(t *trident.Topology, w *world, orders *trident.Stream) {
	read := func(name string, lateness time.Duration) *trident.Stream {
		return t.Stream(name, w.source(w.logs.payments), format.JSON[payment]()).EventTime("paid", lateness)
	}
	split := read("payments", lateness)
	split.Late().Project("payment").To("late_payments", w.marked("late_payments"))
	orders.Project("buyer", "id").GroupBy("buyer").
		WindowJoin("matching", split.Project("buyer", "payment").GroupBy("buyer"), trident.FullJoin, ops.Tumbling(tumblingSize)).
		To("matches", w.marked("matches"))

	read("strict_payments", lateness).Window(ops.Tumbling(tumblingSize)).PersistentAggregate("strict", ops.Count())
	read("patient_payments", trident.NeverLate).Window(ops.Tumbling(tumblingSize)).PersistentAggregate("patient", ops.Count())
}

// lookups sees the same table in every batch of a round, since that is preloaded.
func lookups(t *trident.Topology, w *world, orders *trident.Stream) {
	plans := t.Stream("subscriptions", w.source(w.logs.subscriptions), format.JSON[subscription]()).
		Preload().Tombstones("buyer").
		GroupBy("buyer").PersistentAggregate("plans", ops.Last("plan").As("plan"), ops.Count().As("changes"))
	orders.StateQuery(plans, "buyer").GroupBy("plan").PersistentAggregate("orders_by_plan", ops.Count())
	orders.Project("id").StateQueryAll(plans).GroupBy("plan").PersistentAggregate("offers", ops.Count())
}

// withinBatches has the steps that keep nothing, each before a table that is the same for any batches.
func withinBatches(orders *trident.Stream) {
	orders.GroupBy("shop").Aggregate(ops.Count()).GroupBy("shop").PersistentAggregate("batch_counts", ops.Sum("count"))
	orders.PartitionBy("buyer").PartitionAggregate(ops.Count()).Global().PersistentAggregate("task_counts", ops.Sum("count"))
	orders.BatchGlobal().FirstN(2, "amount", trident.Descending).PersistentAggregate("largest", ops.Max("amount"))
	orders.Project("id", "buyer").GroupBy("id").Join(orders.Project("id", "amount").GroupBy("id"), trident.InnerJoin).
		GroupBy("buyer").PersistentAggregate("rejoined", ops.Sum("amount"))
}

type presence struct {
	Pings int64     `gale:"pings"`
	Due   time.Time `gale:"due"`
}

func onTheClock(w *world, pings *trident.Stream) {
	byDevice := pings.GroupBy("device")
	byDevice.PersistentAggregate("active", ops.Count()).Expire(idleLimit).TopN("most_active", 4, "count")
	byDevice.Distinct("seen", idleLimit).To("arrivals", w.marked("arrivals"))

	onPing := func(_ context.Context, k *ops.Key[presence, presence], _ ping) error {
		if !k.IsNew() {
			k.CancelTimer(k.State.Due)
		}
		k.State.Pings++
		k.State.Due = k.Now().Add(idleLimit)
		k.SetTimer(k.State.Due)
		return nil
	}
	onTimer := func(_ context.Context, k *ops.Key[presence, presence]) error {
		k.Emit(k.State)
		k.Clear()
		return nil
	}
	departures, _ := byDevice.Process("present", ops.Stateful(onPing, onTimer))
	departures.To("departures", w.marked("departures"))
}
