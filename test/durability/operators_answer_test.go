package durability

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
)

// This file works out all that everyOperator should hold and have sent, from the whole input and without Gale.

// A row has its cells as text, by column.
type row map[string]string

// rowOf takes columns and values in turn.
func rowOf(cells ...any) row {
	r := row{}
	for pair := range slices.Chunk(cells, 2) {
		r[pair[0].(string)] = cellText(pair[1])
	}
	return r
}

const null = "null"

func cellText(value any) string {
	switch v := value.(type) {
	case nil:
		return null
	case *string:
		return lo.FromPtrOr(v, null)
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano)
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}

func (r row) with(other row) row { return lo.Assign(r, other) }

func (r row) number(column string) float64 { return lo.Must(strconv.ParseFloat(r[column], 64)) }

func (r row) windowEnd() time.Time { return lo.Must(time.Parse(time.RFC3339Nano, r["window_end"])) }

func project(rows []row, columns ...string) []row {
	return lo.Map(rows, func(r row, _ int) row { return lo.PickByKeys(r, columns) })
}

// A model is the right state after some rounds.
type model struct {
	rounds   int
	finished bool
	// watermark is past every time once the job is finished.
	watermark time.Time
	orders    []order

	tables, sinks map[string][]row
	deadLetters   []row
}

func newModel(rounds int, finished bool) *model {
	m := &model{
		rounds:    rounds,
		finished:  finished,
		watermark: lastTime(rounds - 1).Add(-lateness),
		orders:    upTo(rounds, ordersIn),
		tables:    map[string][]row{},
		sinks:     map[string][]row{},
	}
	if finished {
		m.watermark = m.watermark.AddDate(100, 0, 0)
	}
	m.plainTables()
	m.largeValues()
	m.windows()
	m.reminders()
	m.payments()
	m.lookups()
	m.withinBatches()
	m.onTheClock()
	m.words()
	return m
}

// groupRows makes a row for each key. Each group keeps the order of the items.
func groupRows[T any](items []T, keyOf func(T) row, results func([]T) row) []row {
	var rows []row
	for _, group := range lo.GroupBy(items, func(item T) string { return fmt.Sprint(keyOf(item)) }) {
		rows = append(rows, keyOf(group[0]).with(results(group)))
	}
	return rows
}

func counted[T any](items []T) row { return rowOf("count", len(items)) }

func buyerOf(o order) row { return rowOf("buyer", o.Buyer) }

func amountOf(o order) int64 { return o.Amount }

func quantile(values []int64, q float64) int64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1))]
}

func notesOf(orders []order) []string {
	return lo.FilterMap(orders, func(o order, _ int) (string, bool) { return lo.FromPtr(o.Note), o.Note != nil })
}

func mergingResults(orders []order) row {
	byAmount := func(a, b order) int { return cmp.Compare(a.Amount, b.Amount) }
	smallest := slices.MinFunc(orders, byAmount)
	amount := lo.SumBy(orders, amountOf)
	weight := lo.SumBy(orders, func(o order) float64 { return o.Weight })
	cents := lo.Map(orders, func(o order, _ int) int64 { return o.cents })
	r := rowOf(
		"count", len(orders),
		"sum", amount,
		"revenue", centsText(lo.Sum(cents)),
		"load", weight,
		"min", smallest.Amount,
		"earliest", lo.EarliestBy(orders, func(o order) time.Time { return o.Time }).Time,
		"max", nil,
		"dearest", centsText(slices.Max(cents)),
		"mean", float64(amount)/float64(len(orders)),
		"mean_weight", weight/float64(len(orders)),
		"min_by", smallest.ID,
		"max_by", slices.MaxFunc(orders, byAmount).Time,
		"distinct", len(lo.Uniq(notesOf(orders))),
		"quantile", quantile(lo.Map(orders, func(o order, _ int) int64 { return o.Amount }), 0.5),
		"squares", lo.SumBy(orders, func(o order) int64 { return o.ID*o.ID + 1 }),
	)
	if notes := notesOf(orders); len(notes) > 0 {
		r["max"] = slices.Max(notes)
	}
	return r
}

func allResults(orders []order) row {
	var hash int64
	for _, o := range orders {
		hash = chain(hash, o.ID)
	}
	return mergingResults(orders).with(rowOf("first", orders[0].ID, "last", lo.LastOr(notesOf(orders), null), "chain", hash))
}

const (
	bottom = 1
	top    = -1
)

// ranked ranks each window's rows, or all rows if they have no window. Ties go by key.
func ranked(rows []row, direction, n int, by, key string) []row {
	var ranking []row
	for _, window := range lo.GroupBy(rows, func(r row) string { return r["window_start"] }) {
		slices.SortFunc(window, func(a, b row) int {
			return cmp.Or(direction*cmp.Compare(a.number(by), b.number(by)), cmp.Compare(a[key], b[key]))
		})
		for i, r := range lo.Slice(window, 0, n) {
			ranking = append(ranking, r.with(rowOf("rank", i+1)))
		}
	}
	return ranking
}

func (m *model) plainTables() {
	buyers := groupRows(m.orders, buyerOf, allResults)
	m.tables["buyers"] = buyers
	m.tables["quiet_buyers"] = ranked(buyers, bottom, 4, "count", "buyer")
	m.tables["best_buyers"] = ranked(buyers, top, 3, "sum", "buyer")
	m.sinks["best_changes"] = project(m.tables["best_buyers"], "rank", "buyer", "sum")
	m.sinks["buyer_changes"] = project(buyers, "buyer", "count")
	m.tables["latest"] = groupRows(m.orders, buyerOf, func(orders []order) row { return rowOf("last", len(orders)) })

	m.tables["total"] = []row{counted(m.orders)}
	shopAndBuyer := func(o order) row { return rowOf("shop", o.Shop, "buyer", o.Buyer) }
	m.tables["customers"] = project(groupRows(m.orders, shopAndBuyer, mergingResults), "shop", "buyer", "count", "sum")

	accepted := 0
	for _, o := range m.orders {
		m.sinks["in_doubt"] = append(m.sinks["in_doubt"], rowOf("id", o.ID))
		if isRefused(o.ID) {
			m.deadLetters = append(m.deadLetters, rowOf("stream", "", "content", fmt.Sprintf(`{"id":%d}`, o.ID)))
		} else {
			accepted++
		}
	}
	m.sinks["function"] = m.sinks["in_doubt"]
	m.tables["accepted"] = []row{rowOf("accepted", true, "count", accepted)}
	for round := range m.rounds {
		m.deadLetters = append(m.deadLetters, rowOf("stream", "orders", "content", brokenOrder(round)))
	}
}

func (m *model) largeValues() {
	var visitors []visitor
	for _, o := range m.orders {
		visitors = append(visitors, visitorsOf(o.ID)...)
		if hasDocument(o.ID) {
			m.tables["documents"] = append(m.tables["documents"], rowOf("id", o.ID, "last", documentOf(o.ID)))
			m.sinks["document_copies"] = append(m.sinks["document_copies"], rowOf("document", documentOf(o.ID)))
		}
	}
	crowdOf := func(v visitor) row { return rowOf("crowd", v.Crowd) }
	m.tables["crowds"] = groupRows(visitors, crowdOf, func(crowd []visitor) row {
		values := lo.Map(crowd, func(v visitor, _ int) int64 { return v.Visitor })
		return rowOf("estimate", len(lo.Uniq(values)), "quantile", quantile(values, 0.9))
	})
}

func windowOf(start, end time.Time) row { return rowOf("window_start", start, "window_end", end) }

// inWindows tries every window that starts at a multiple of step, and calls rowsOf for those with items.
func inWindows[T any](items []T, timeOf func(T) time.Time, size, step time.Duration, rowsOf func([]T) []row) []row {
	var rows []row
	for start := roundStart(-1); start.Before(roundStart(allRounds)); start = start.Add(step) {
		end := start.Add(size)
		inside := lo.Filter(items, func(item T, _ int) bool { return !timeOf(item).Before(start) && timeOf(item).Before(end) })
		if len(inside) == 0 {
			continue
		}
		for _, r := range rowsOf(inside) {
			rows = append(rows, r.with(windowOf(start, end)))
		}
	}
	return rows
}

func orderTime(o order) time.Time { return o.Time }

func (m *model) closed(windows []row) []row {
	return lo.Filter(windows, func(r row, _ int) bool { return !r.windowEnd().After(m.watermark) })
}

// kept leaves out the windows that Keep has dropped. Finishing a job closes windows, and drops none.
func (m *model) kept(windows []row) []row {
	watermark := lastTime(m.rounds - 1).Add(-lateness)
	return lo.Filter(windows, func(r row, _ int) bool { return r.windowEnd().Add(keepWindows).After(watermark) })
}

func (m *model) windows() {
	byBuyer := func(orders []order) []row { return groupRows(orders, buyerOf, allResults) }
	counts := func(rows []row) []row { return project(rows, "buyer", "window_start", "window_end", "count") }

	tumbling := inWindows(m.orders, orderTime, tumblingSize, tumblingSize, byBuyer)
	m.tables["tumbling"] = m.kept(tumbling)
	m.sinks["tumbling_closed"] = m.closed(tumbling)
	tumblingTop := ranked(tumbling, top, 2, "sum", "buyer")
	m.tables["tumbling_top"] = m.kept(tumblingTop)
	m.sinks["tumbling_top_closed"] = m.closed(tumblingTop)
	lastInstant := func(r row) time.Time { return r.windowEnd().Add(-time.Nanosecond) }
	m.tables["rolled_up"] = inWindows(m.closed(tumbling), lastInstant, roundLength, roundLength, func(rows []row) []row {
		return []row{rowOf("sum", lo.SumBy(rows, func(r row) float64 { return r.number("count") }))}
	})

	sliding := inWindows(m.orders, orderTime, slidingSize, slide, byBuyer)
	m.tables["sliding"] = m.kept(sliding)
	m.sinks["sliding_closed"] = m.closed(sliding)
	m.tables["sliding_counts"] = counts(sliding)
	m.sinks["sliding_changes"] = counts(sliding)
	m.tables["sliding_bottom"] = ranked(counts(sliding), bottom, 3, "count", "buyer")
	m.sinks["sliding_bottom_closed"] = m.closed(m.tables["sliding_bottom"])

	sessions := m.sessions()
	m.tables["sessions"] = m.kept(sessions)
	m.sinks["sessions_closed"] = m.closed(sessions)
	m.tables["session_counts"] = counts(sessions)
}

// timelines returns each buyer's orders by time.
func (m *model) timelines() map[string][]order {
	byTime := slices.SortedFunc(slices.Values(m.orders), func(a, b order) int { return a.Time.Compare(b.Time) })
	return lo.GroupBy(byTime, func(o order) string { return o.Buyer })
}

func (m *model) sessions() []row {
	var rows []row
	for _, orders := range m.timelines() {
		first := 0
		for i, o := range orders {
			end := o.Time.Add(sessionGap)
			if i+1 < len(orders) && orders[i+1].Time.Before(end) {
				continue
			}
			rows = append(rows, buyerOf(o).with(windowOf(orders[first].Time, end)).with(mergingResults(orders[first:i+1])))
			first = i + 1
		}
	}
	return rows
}

func (m *model) reminders() {
	type event struct {
		at      time.Time
		isTimer bool
		id      int64
	}
	for buyer, orders := range m.timelines() {
		// The timers are listed first, since one fires before an order of its own time.
		var events []event
		for _, o := range orders {
			events = append(events, event{at: o.Time.Add(remindAfter), isTimer: true})
		}
		for _, o := range orders {
			events = append(events, event{at: o.Time, id: o.ID})
		}
		slices.SortStableFunc(events, func(a, b event) int { return a.at.Compare(b.at) })

		var h history
		state := func() row { return rowOf("buyer", buyer, "orders", h.Orders, "hash", h.Hash) }
		for _, e := range events {
			if e.at.After(m.watermark) {
				break
			}
			if e.isTimer {
				h.Hash = chain(h.Hash, e.at.UnixMilli())
				m.sinks["reminders"] = append(m.sinks["reminders"], state())
			} else {
				h.Orders++
				h.Hash = chain(h.Hash, e.id)
			}
		}
		m.tables["histories"] = append(m.tables["histories"], state())
	}
}

func (m *model) payments() {
	all := upTo(m.rounds, paymentsIn)
	late, onTime := lo.FilterReject(all, func(p payment, _ int) bool { return p.late })
	for _, p := range late {
		m.sinks["late_payments"] = append(m.sinks["late_payments"], rowOf("payment", p.Payment))
		m.deadLetters = append(m.deadLetters, rowOf("stream", "strict_payments", "content", jsonOf(p)))
	}
	perWindow := func(payments []payment) []row {
		paid := func(p payment) time.Time { return p.Paid }
		return inWindows(payments, paid, tumblingSize, tumblingSize, func(inside []payment) []row { return []row{counted(inside)} })
	}
	m.tables["strict"] = perWindow(onTime)
	m.tables["patient"] = perWindow(all)
	m.sinks["matches"] = m.closed(fullJoin(m.orders, onTime))
}

func fullJoin(orders []order, payments []payment) []row {
	window := func(at time.Time) row {
		start := at.Truncate(tumblingSize)
		return windowOf(start, start.Add(tumblingSize))
	}
	var rows []row
	matched := map[int64]bool{}
	for _, o := range orders {
		left := rowOf("buyer", o.Buyer, "id", o.ID).with(window(o.Time))
		partners := lo.Filter(payments, func(p payment, _ int) bool {
			return p.Buyer == o.Buyer && p.Paid.Truncate(tumblingSize).Equal(o.Time.Truncate(tumblingSize))
		})
		for _, p := range partners {
			rows = append(rows, left.with(rowOf("payment", p.Payment)))
			matched[p.Payment] = true
		}
		if len(partners) == 0 {
			rows = append(rows, left.with(rowOf("payment", nil)))
		}
	}
	for _, p := range payments {
		if !matched[p.Payment] {
			rows = append(rows, rowOf("buyer", p.Buyer, "id", nil, "payment", p.Payment).with(window(p.Paid)))
		}
	}
	return rows
}

// tally counts equal values, as a table with that key would.
func tally(column string, values []string) []row {
	return groupRows(values, func(value string) row { return rowOf(column, value) }, counted)
}

func (m *model) lookups() {
	plans := map[string]string{}
	changes := map[string]int{}
	var found, offered []string
	for round := range m.rounds {
		for _, s := range subscriptionsIn(round) {
			plans[s.Buyer] = s.Plan
			changes[s.Buyer]++
			if s.Plan == "" {
				delete(plans, s.Buyer)
				delete(changes, s.Buyer)
			}
		}
		for _, o := range ordersIn(round) {
			found = append(found, cmp.Or(plans[o.Buyer], null))
			offered = slices.AppendSeq(offered, maps.Values(plans))
		}
	}
	for buyer, plan := range plans {
		m.tables["plans"] = append(m.tables["plans"], rowOf("buyer", buyer, "plan", plan, "changes", changes[buyer]))
	}
	m.tables["orders_by_plan"] = tally("plan", found)
	m.tables["offers"] = tally("plan", offered)
}

func (m *model) withinBatches() {
	shopOf := func(o order) row { return rowOf("shop", o.Shop) }
	m.tables["batch_counts"] = groupRows(m.orders, shopOf, func(orders []order) row { return rowOf("sum", len(orders)) })
	m.tables["task_counts"] = []row{rowOf("sum", len(m.orders))}
	m.tables["largest"] = []row{rowOf("max", slices.Max(lo.Map(m.orders, func(o order, _ int) int64 { return o.Amount })))}
	m.tables["rejoined"] = project(m.tables["buyers"], "buyer", "sum")
}

func (m *model) onTheClock() {
	present := map[string]presence{}
	rememberedUntil := map[string]time.Time{}
	presenceRow := func(device string) row {
		return rowOf("device", device, "pings", present[device].Pings, "due", present[device].Due)
	}
	m.sinks["departures"] = nil
	for round := range m.rounds {
		now := clockIn(round)
		for device, p := range present {
			if !p.Due.After(now) {
				m.sinks["departures"] = append(m.sinks["departures"], presenceRow(device))
				delete(present, device)
			}
		}
		for _, p := range pingsIn(round) {
			present[p.Device] = presence{Pings: present[p.Device].Pings + 1, Due: now.Add(idleLimit)}
			if !rememberedUntil[p.Device].After(now) {
				rememberedUntil[p.Device] = now.Add(idleLimit)
				m.sinks["arrivals"] = append(m.sinks["arrivals"], rowOf("device", p.Device, "round", p.Round))
			}
		}
	}
	for device, p := range present {
		m.tables["present"] = append(m.tables["present"], presenceRow(device))
		m.tables["active"] = append(m.tables["active"], rowOf("device", device, "count", p.Pings))
	}
	m.tables["most_active"] = ranked(m.tables["active"], top, 4, "count", "device")

	names := lo.Map(m.orders, func(o order, _ int) string { return o.Buyer })
	for _, p := range upTo(m.rounds, pingsIn) {
		names = append(names, p.Device)
	}
	m.tables["names"] = tally("name", names)
}

func (m *model) words() {
	words := strings.Fields(strings.Join(upTo(m.rounds, linesIn), " "))
	m.tables["words"] = tally("word", words)
	m.sinks["folder"] = lo.Map(words, func(word string, _ int) row { return rowOf("word", word) })
}
