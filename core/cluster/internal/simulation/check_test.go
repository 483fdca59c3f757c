package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
)

// check holds the job to the guarantees. The answers are worked out from the input, with no
// regard to batch size, parallelism or workers, and are the same alone and on a cluster.
func (w *world) check(o outcome) {
	facts := w.checkRows()
	w.findClocks(facts)
	for _, r := range w.reads {
		w.checkRead(r, lo.Filter(facts, func(f fact, _ int) bool { return f.txid <= r.txid }))
	}
	if last := facts[len(facts)-1].txid; o.stats.Txid < last {
		w.fail("exactly once: a sink has rows of txid %d, and the job is at %d", last, o.stats.Txid)
	}
	if o.stats.Finished != w.finishing {
		w.fail("the job has ended by itself, and Finished is %t", o.stats.Finished)
	}
	for _, out := range o.program.outputs {
		same(w, "tuning: the rows in the sink "+out.sink, resultsOf(w.sinks[out.sink].rows...), out.want(facts))
	}
	w.checkAccounts(o)
	w.counts["batches"] += int(o.stats.Txid)
	w.counts["records"] += len(w.input.records)
	w.counts["reads"] += len(w.reads)
	for _, feature := range o.program.features {
		w.count("jobs with " + feature)
	}
}

func (w *world) having(fates ...fate) []record {
	return lo.Filter(w.input.records, func(r record, _ int) bool { return slices.Contains(fates, r.fate) })
}

func idsOf(records []record) []int64 {
	return lo.Map(records, func(r record, _ int) int64 { return r.id })
}

// checkRows finds each row once in the sink and under one id at the callback, which names its txid.
func (w *world) checkRows() (facts []fact) {
	written := lo.Map(resultsOf(w.sinks[rowsSink].rows...), func(r result, _ int) passed { return passed{r.id, r.luck} })
	same(w, "exactly once: the ids in the sink", lo.Map(written, func(p passed, _ int) int64 { return p.ID }), idsOf(w.having(counted)))
	same(w, "exactly once: the rows at the callback and in the sink", lo.Values(w.delivered), written)

	reached := map[int]int64{}
	for _, p := range written {
		r := w.input.records[p.ID]
		if r.id < reached[r.partition] {
			w.fail("order: the sink has record %d after %d of the same partition", r.id, reached[r.partition])
		}
		reached[r.partition] = r.id
	}
	for id, p := range w.delivered {
		txid := lo.Must(strconv.ParseUint(strings.Split(id, "-")[2], 10, 64))
		facts = append(facts, fact{record: w.input.records[p.ID], luck: p.Luck, txid: txid})
	}
	slices.SortFunc(facts, func(a, b fact) int { return cmp.Or(cmp.Compare(a.txid, b.txid), cmp.Compare(a.id, b.id)) })
	return facts
}

// findClocks gives each fact its batch's clock, if the job reports that.
func (w *world) findClocks(facts []fact) {
	sink := w.sinks[clockSink]
	if sink == nil {
		return
	}
	txids := lo.SliceToMap(facts, func(f fact) (int64, uint64) { return f.id, f.txid })
	clocks := map[uint64]time.Duration{}
	for _, r := range resultsOf(sink.rows...) {
		if r.count == 0 {
			clocks[txids[r.last]] = r.end
		}
	}
	previous := time.Duration(w.began.UnixNano())
	for i, f := range facts {
		clock := clocks[f.txid]
		if clock < previous || clock > time.Duration(time.Now().UnixNano()) {
			w.fail("time: the clock of txid %d is %d, after one of %d", f.txid, clock, previous)
		}
		facts[i].clock = clock
		previous = clock
	}
}

func (w *world) checkRead(r read, facts []fact) {
	want := r.table.want(facts)
	if r.key != "" {
		want = lo.Filter(want, func(row result, _ int) bool { return row.key == r.key })
	}
	same(w, fmt.Sprintf("one batch: table %s as of txid %d", r.table.Name(), r.txid), r.rows, want)
}

// lateRecords returns those that some operator misses altogether, and those that only miss some sliding windows.
func (w *world) lateRecords(p *program) (late, partlyLate []record) {
	for _, r := range w.having(counted) {
		worst := missesNothing
		for _, deadline := range p.deadlines {
			worst = max(worst, deadline(r))
		}
		switch worst {
		case missesAll:
			late = append(late, r)
		case missesSomeWindows:
			partlyLate = append(partlyLate, r)
		case missesNothing:
		}
	}
	return late, partlyLate
}

func (w *world) checkAccounts(o outcome) {
	late, partlyLate := w.lateRecords(o.program)
	letters := append(w.having(broken, rejected), late...)
	got := fmt.Sprintln(o.stats.Records, o.stats.Skipped, o.stats.Late, o.stats.PartlyLate, o.stats.DeadLetters)
	want := fmt.Sprintln(len(w.input.records), len(w.having(blank)), len(late)+len(partlyLate), len(partlyLate), len(letters))
	if got != want {
		w.fail("accounted for: the counts of records, skipped, late and partly late ones and dead letters are %q, not %q", got, want)
	}
	causes := map[fate]string{broken: "decode", rejected: "a bad row", counted: "watermark"}
	var found []int64
	for _, l := range o.letters {
		r, ok := lo.Find(letters, func(r record) bool {
			// A row that has moved between tasks is known by its columns, and no longer by its position.
			return strings.Contains(l.Row, fmt.Sprintf(`"ID":%d,`, r.id)) ||
				l.Offset == int64(r.offset) && l.Partition == fmt.Sprint("in/", r.partition) && string(l.Value) == r.text()
		})
		if !ok || !strings.Contains(l.Step+l.Cause, causes[r.fate]) {
			w.fail("accounted for: a dead letter has the wrong record or cause: %+v", l)
		}
		found = append(found, r.id)
	}
	same(w, "accounted for: the dead letters", found, idsOf(letters))
}

// same compares two slices as bags.
func same[T comparable](w *world, what string, got, want []T) {
	if !lo.ElementsMatch(got, want) {
		extra, missing := lo.Difference(got, want)
		w.fail("%s: %d where %d belong; wrong %v, missing %v, doubled %v", what, len(got), len(want), extra, missing, lo.FindDuplicates(got))
	}
}
