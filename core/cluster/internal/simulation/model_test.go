package simulation

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"
)

// This file works out what each operator must give, by brute force and from the manual alone.
// It uses nothing of Gale's, and knows of no tasks, shards or steps.

// A fact is a record that passed the job's function, with what only the job can tell about it.
type fact struct {
	record
	// luck is the number that the function drew.
	luck int64
	txid uint64
	// clock is when its batch began. Only a job with a branch that goes by the clock reports that.
	clock time.Duration
}

// A model gives the rows of a table or a sink. The facts come by txid, and then in the input's order.
type model func(facts []fact) []result

func byKey(f fact) string   { return f.key }
func byValue(f fact) string { return strconv.FormatInt(f.v, 10) }

// groupsOf keeps the facts' order within each group.
func groupsOf(facts []fact, key func(fact) string) [][]fact { return lo.PartitionBy(facts, key) }

// sumUp counts facts and adds up their luck.
func sumUp(key string, facts []fact) result {
	return result{key: key, count: int64(len(facts)), luck: lo.SumBy(facts, func(f fact) int64 { return f.luck })}
}

// sumUpWithLast is for facts of one key, which have an order.
func sumUpWithLast(facts []fact) result {
	r := sumUp(facts[0].key, facts)
	r.last = facts[len(facts)-1].id
	return r
}

func keyTotals(facts []fact) (rows []result) {
	for _, group := range groupsOf(facts, byKey) {
		rows = append(rows, sumUpWithLast(group))
	}
	return rows
}

func valueTotals(facts []fact) (rows []result) {
	for _, group := range groupsOf(facts, byValue) {
		rows = append(rows, sumUp(byValue(group[0]), group))
	}
	return rows
}

// ranked has the luckiest n rows of each window, or of a table without windows.
func ranked(of model, n int) model {
	return func(facts []fact) (rows []result) {
		for _, window := range lo.PartitionBy(of(facts), func(r result) time.Duration { return r.start }) {
			slices.SortFunc(window, func(a, b result) int { return cmp.Compare(b.luck, a.luck) })
			for i, r := range window[:min(n, len(window))] {
				r.rank = int64(i + 1)
				rows = append(rows, r)
			}
		}
		return rows
	}
}

// An ending is how far event time gets.
type ending struct {
	// watermark is the stream's, once all input has been read.
	watermark time.Duration
	// finished is set if the job is then finished, which closes all windows.
	finished bool
}

func (e ending) reaches(t time.Duration) bool { return e.finished || t <= e.watermark }

func endingAfter(of model, t time.Duration) model {
	return func(facts []fact) []result {
		return lo.Filter(of(facts), func(r result, _ int) bool { return r.end > t })
	}
}

func (e ending) closed(of model) model {
	return func(facts []fact) []result {
		return lo.Filter(of(facts), func(r result, _ int) bool { return e.reaches(r.end) })
	}
}

// A loss is how much of an operator a record has come too late for.
type loss int

const (
	missesNothing loss = iota
	missesSomeWindows
	missesAll
)

// fixedWindows are tumbling or sliding.
type fixedWindows struct{ size, slide time.Duration }

// startsOf returns the starts of the windows that take a record, and how many more cover it.
func (w fixedWindows) startsOf(r record) (starts []time.Duration, missed int) {
	for start := r.time.Truncate(w.slide); start+w.size > r.time; start -= w.slide {
		if start+w.size > r.limit {
			starts = append(starts, start)
		} else {
			missed++
		}
	}
	return starts, missed
}

func (w fixedWindows) loss(r record) loss {
	starts, missed := w.startsOf(r)
	switch {
	case len(starts) == 0:
		return missesAll
	case missed > 0:
		return missesSomeWindows
	default:
		return missesNothing
	}
}

// each visits the facts of each key in each window.
func (w fixedWindows) each(facts []fact, visit func(start time.Duration, facts []fact)) {
	for _, group := range groupsOf(facts, byKey) {
		windows := map[time.Duration][]fact{}
		for _, f := range group {
			starts, _ := w.startsOf(f.record)
			for _, start := range starts {
				windows[start] = append(windows[start], f)
			}
		}
		for _, start := range slices.Sorted(maps.Keys(windows)) {
			visit(start, windows[start])
		}
	}
}

func (w fixedWindows) totals(facts []fact) (rows []result) {
	w.each(facts, func(start time.Duration, facts []fact) {
		r := sumUpWithLast(facts)
		r.start = start
		r.end = start + w.size
		rows = append(rows, r)
	})
	return rows
}

// onLeft says which side of a join a record takes.
func onLeft(v int64) bool { return v%2 == 0 }

// joined pairs the ids of the left side with the luck of the right.
func (w fixedWindows) joined(keepsLeft, keepsRight bool) model {
	return func(facts []fact) (rows []result) {
		w.each(facts, func(start time.Duration, facts []fact) {
			left, right := lo.FilterReject(facts, func(f fact, _ int) bool { return onLeft(f.v) })
			if len(left) == 0 && keepsRight {
				left = []fact{{record: record{id: null}}}
			}
			if len(right) == 0 && keepsLeft {
				right = []fact{{luck: null}}
			}
			for _, l := range left {
				for _, r := range right {
					rows = append(rows, result{key: facts[0].key, start: start, end: start + w.size, id: l.id, luck: r.luck})
				}
			}
		})
		return rows
	}
}

// lossInOrder is for sessions and Process, which take no record from before its limit.
func lossInOrder(r record) loss {
	if r.time < r.limit {
		return missesAll
	}
	return missesNothing
}

// inOrder returns each key's facts that such an operator takes, by their times.
func inOrder(facts []fact) [][]fact {
	taken := lo.Filter(facts, func(f fact, _ int) bool { return lossInOrder(f.record) == missesNothing })
	slices.SortStableFunc(taken, func(a, b fact) int { return cmp.Compare(a.time, b.time) })
	return groupsOf(taken, byKey)
}

// runsOf cuts facts between the neighbours that are apart.
func runsOf(facts []fact, apart func(before, after fact) bool) (runs [][]fact) {
	for i, f := range facts {
		if i == 0 || apart(facts[i-1], f) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], f)
	}
	return runs
}

func sessions(gap time.Duration) model {
	return func(facts []fact) (rows []result) {
		for _, group := range inOrder(facts) {
			for _, run := range runsOf(group, func(before, after fact) bool { return after.time-before.time >= gap }) {
				r := sumUp(run[0].key, run)
				r.start = run[0].time
				r.end = run[len(run)-1].time + gap
				rows = append(rows, r)
			}
		}
		return rows
	}
}

// mix adds luck to a number that shows the order in which it came.
func mix(sofar, luck int64) int64 { return (sofar*31 + luck) % (1 << 40) }

// alarms is the model of the function in event time: see [alarmFunction].
func (e ending) alarms(delay time.Duration) model {
	return func(facts []fact) (rows []result) {
		for _, group := range inOrder(facts) {
			// open has the key's state, and the time of its one timer as its end. Its count is zero if there is none.
			var open result
			ringUntil := func(now time.Duration) {
				for open.count > 0 && open.end <= now {
					rows = append(rows, open)
					open.count /= 2
					open.end += delay
				}
			}
			for _, f := range group {
				if !e.reaches(f.time + 1) {
					break
				}
				ringUntil(f.time)
				if open.count == 0 {
					open = result{key: f.key}
				}
				if open.count == 0 || postpones(f.v) {
					open.end = f.time + delay
				}
				open.count++
				open.luck = mix(open.luck, f.luck)
			}
			ringUntil(e.watermark)
			if e.finished && open.count > 0 {
				rows = append(rows, open) // and it cannot set another
			}
		}
		return rows
	}
}

// rolledUp puts another operator's output into longer windows, by key or all together. A row's event time is
// its end less early. Rows come in the order of their times, so the last end in a window is the greatest.
func rolledUp(of model, early, size time.Duration, keyed bool) model {
	return func(facts []fact) []result {
		windows := map[result]result{}
		for _, in := range of(facts) {
			start := (in.end - early).Truncate(size)
			window := result{start: start, end: start + size}
			if keyed {
				window.key = in.key
			}
			r := cmp.Or(windows[window], window)
			r.count++
			r.last = max(r.last, int64(in.end))
			windows[window] = r
		}
		return slices.Collect(maps.Values(windows))
	}
}

func inBatches(facts []fact) [][]fact {
	return runsOf(facts, func(before, after fact) bool { return before.txid != after.txid })
}

// spells returns the runs of each key's facts that came less than d apart on the clock.
func spells(facts []fact, d time.Duration) (all [][]fact) {
	for _, group := range groupsOf(facts, byKey) {
		all = append(all, runsOf(group, func(before, after fact) bool { return after.clock-before.clock >= d })...)
	}
	return all
}

// silences is the model of the function on the clock: see [silenceFunction].
func silences(d time.Duration) model {
	return func(facts []fact) (rows []result) {
		for _, spell := range spells(facts, d) {
			batches := inBatches(spell)
			for _, facts := range batches {
				last := facts[len(facts)-1]
				rows = append(rows, result{key: last.key, end: last.clock, last: last.id})
			}
			rows = append(rows, result{key: spell[0].key, end: spell[len(spell)-1].clock + d, count: int64(len(batches))})
		}
		return rows
	}
}

// expiringValues are the new values of a table whose keys expire.
func expiringValues(d time.Duration) model {
	return func(facts []fact) (rows []result) {
		for _, spell := range spells(facts, d) {
			seen := 0
			for _, facts := range inBatches(spell) {
				seen += len(facts)
				rows = append(rows, sumUpWithLast(spell[:seen]))
			}
		}
		return rows
	}
}

func distinct(remember time.Duration) model {
	return func(facts []fact) (rows []result) {
		forgotten := map[string]time.Duration{}
		for _, f := range facts {
			if f.clock >= forgotten[f.key] {
				forgotten[f.key] = f.clock + remember
				rows = append(rows, result{key: f.key, id: f.id})
			}
		}
		return rows
	}
}

func nothing([]fact) []result { return nil }
