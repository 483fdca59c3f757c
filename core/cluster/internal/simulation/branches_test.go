package simulation

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

// A branch is a part that a job may have. It draws its settings from rng, adds
// itself to the program, and gives the model of each of its tables and sinks.
type branch func(p *program, rng *rand.Rand)

var branches = []branch{addValues, addRanking, addTumbling, addSliding, addSessions, addJoin, addAlarms, addClock}

// features are what the branches say that a job has. A long run must have each.
var features = []string{
	"a table of many keys", "a ranking", "tumbling windows", "sliding windows", "sessions", "rankings of windows",
	"windows that are dropped", "windows of an operator's output", "a window join", "timers in event time",
	"timers on the clock", "keys that expire", "Distinct",
}

func seconds(rng *rand.Rand, least, most int) time.Duration {
	return time.Duration(least+rng.IntN(most-least+1)) * time.Second
}

func addValues(p *program, _ *rand.Rand) {
	p.count("a table of many keys")
	p.table(p.rows.GroupBy("v").PersistentAggregate("values", countAndLuck()...), valueTotals)
}

func addRanking(p *program, _ *rand.Rand) {
	p.count("a ranking")
	p.table(p.keys.TopN("top", 3, "luck"), ranked(keyTotals, 3))
}

func addTumbling(p *program, rng *rand.Rand) {
	size := seconds(rng, 10, 30)
	addFixedWindows(p, rng, "tumbling", fixedWindows{size, size})
}

func addSliding(p *program, rng *rand.Rand) {
	addFixedWindows(p, rng, "sliding", fixedWindows{seconds(rng, 20, 30), seconds(rng, 8, 15)})
}

func addFixedWindows(p *program, rng *rand.Rand, name string, w fixedWindows) {
	p.count(name + " windows")
	p.deadlines = append(p.deadlines, w.loss)
	table := p.rows.GroupBy("key").Window(ops.Sliding(w.size, w.slide)).PersistentAggregate(name, countLuckAndLast()...)
	want := model(w.totals)
	if rng.IntN(3) == 0 {
		p.count("rankings of windows")
		// The ranking takes the table's place from here on, and Keep reaches it through the table.
		p.windowTable(rng, table, table.TopN(name+"-top", 2, "luck"), ranked(want, 2))
		return
	}
	p.windowTable(rng, table, table, want)
}

func addSessions(p *program, rng *rand.Rand) {
	p.count("sessions")
	gap := seconds(rng, 5, 30)
	p.deadlines = append(p.deadlines, lossInOrder)
	table := p.rows.GroupBy("key").Window(ops.Session(gap)).PersistentAggregate("sessions", countAndLuck()...)
	p.windowTable(rng, table, table, sessions(gap))
}

// windowTable has the windows of a table, or of its ranking, read and sent on as they close.
func (p *program) windowTable(rng *rand.Rand, table, shown *trident.Table, want model) {
	if rng.IntN(3) == 0 {
		p.count("windows that are dropped")
		keep := seconds(rng, 1, 30)
		table.Keep(keep)
		p.finalTable(shown, endingAfter(want, p.ending.watermark-keep))
	} else {
		p.table(shown, want)
	}
	p.timedOutput(rng, shown.Name(), shown.Closed(), time.Nanosecond, p.ending.closed(want))
}

// timedOutput sends rows that a watermark has released to a sink, or else into longer windows.
// A row's event time is its window_end less early.
func (p *program) timedOutput(rng *rand.Rand, name string, rows *trident.Stream, early time.Duration, want model) {
	if rng.IntN(2) == 0 {
		p.output(name, rows, want)
		return
	}
	p.count("windows of an operator's output")
	size := seconds(rng, 20, 90)
	keyed := rng.IntN(2) == 0
	// Without a key, a window has rows of all tasks, and their order shows whether those kept in step.
	windows := rows.Window(ops.Tumbling(size))
	if keyed {
		windows = rows.GroupBy("key").Window(ops.Tumbling(size))
	}
	longer := windows.PersistentAggregate(name+"-longer", ops.Count(), ops.Last("window_end").As("last"))
	want = rolledUp(want, early, size, keyed)
	p.finalTable(longer, want)
	p.output(longer.Name(), longer.Closed(), p.ending.closed(want))
}

func addJoin(p *program, rng *rand.Rand) {
	p.count("a window join")
	size := seconds(rng, 10, 30)
	w := fixedWindows{size, size}
	p.deadlines = append(p.deadlines, w.loss)
	kind := []trident.JoinKind{trident.InnerJoin, trident.LeftJoin, trident.RightJoin, trident.FullJoin}[rng.IntN(4)]
	left := p.rows.Each(ops.Filter("v", onLeft)).Project("key", "id")
	right := p.rows.Each(ops.Filter("v", func(v int64) bool { return !onLeft(v) })).Project("key", "luck")
	pairs := left.GroupBy("key").WindowJoin("join", right.GroupBy("key"), kind, ops.Tumbling(size))
	want := w.joined(kind == trident.LeftJoin || kind == trident.FullJoin, kind == trident.RightJoin || kind == trident.FullJoin)
	p.timedOutput(rng, "pairs", pairs, time.Nanosecond, p.ending.closed(want))
}

func addAlarms(p *program, rng *rand.Rand) {
	p.count("timers in event time")
	delay := seconds(rng, 1, 20)
	p.deadlines = append(p.deadlines, lossInOrder)
	rung, _ := p.rows.GroupBy("key").Process("alarms", alarmFunction(delay))
	p.timedOutput(rng, "rung", rung, 0, p.ending.alarms(delay))
}

func postpones(v int64) bool { return v%3 == 0 }

// alarmFunction counts a key's rows, and sets a timer at the first, which some rows
// postpone. The timer emits the state, halves the count, and comes again until that is zero.
func alarmFunction(delay time.Duration) ops.Processor {
	type alarm struct {
		Count, Luck int64
		Due         time.Time `gale:"window_end"`
	}
	type key = ops.Key[alarm, alarm]
	arm := func(k *key) {
		k.State.Due = k.Now().Add(delay)
		k.SetTimer(k.State.Due)
	}
	return ops.Stateful(
		func(_ context.Context, k *key, in struct{ V, Luck int64 }) error {
			if k.IsNew() || postpones(in.V) {
				k.CancelTimer(k.State.Due)
				arm(k)
			}
			k.State.Count++
			k.State.Luck = mix(k.State.Luck, in.Luck)
			return nil
		},
		func(_ context.Context, k *key) error {
			k.Emit(alarm{k.State.Count, k.State.Luck, k.Now()})
			k.State.Count /= 2
			if k.State.Count == 0 {
				k.Clear()
			} else {
				arm(k)
			}
			return nil
		})
}

// longestSpan bounds the spans on the clock. They are about as long as the pauses in the input.
const longestSpan = 300 * time.Millisecond

// clockSink gets the rows that tell each batch's clock.
const clockSink = "silences"

func addClock(p *program, rng *rand.Rand) {
	if p.ending.finished {
		return // the job will not be there when they are due
	}
	p.count("timers on the clock")
	span := func() time.Duration {
		return time.Millisecond + time.Duration(rng.Int64N(int64(longestSpan-time.Millisecond)))
	}
	silence := span()
	// New values have no event time, so this function's timers go by the clock.
	heard, waiting := p.keys.NewValues().GroupBy("key").Process("waiting", silenceFunction(silence))
	p.output(clockSink, heard, silences(silence))
	p.finalTable(waiting, nothing)

	if rng.IntN(2) == 0 {
		p.count("keys that expire")
		life := span()
		expiring := p.rows.GroupBy("key").PersistentAggregate("expiring", countLuckAndLast()...).Expire(life)
		p.output("expiring", expiring.NewValues(), expiringValues(life))
		p.finalTable(expiring, nothing)
	}
	if rng.IntN(2) == 0 {
		p.count("Distinct")
		remember := span()
		p.output("distinct", p.rows.GroupBy("key").Distinct("seen", remember).Project("key", "id"), distinct(remember))
	}
}

// silenceFunction passes on each of a key's rows with the clock, and a count of
// zero. Once the key has had none for d, it emits how many there were.
func silenceFunction(d time.Duration) ops.Processor {
	type report struct {
		Count, Last int64
		At          time.Time `gale:"window_end"`
	}
	type key = ops.Key[report, report]
	return ops.Stateful(
		func(_ context.Context, k *key, in struct{ Last int64 }) error {
			k.Emit(report{Last: in.Last, At: k.Now()})
			k.CancelTimer(k.State.At)
			k.State.At = k.Now().Add(d)
			k.SetTimer(k.State.At)
			k.State.Count++
			return nil
		},
		func(_ context.Context, k *key) error {
			k.Emit(report{Count: k.State.Count, At: k.Now()})
			k.Clear()
			return nil
		})
}
