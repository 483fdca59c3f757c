package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
)

// A fact is a record that counted, with what the job made of it.
type fact struct {
	record
	luck int64
	txid uint64
}

// check holds the job to the guarantees. The answers are worked out from the input, with no
// regard to batch size, parallelism or workers, and are the same alone and on a cluster.
func (w *world) check(o outcome) {
	facts := w.checkSinks()
	for _, r := range w.reads {
		w.checkRead(r, lo.Filter(facts, func(f fact, _ int) bool { return f.txid <= r.txid }))
	}
	if last := facts[len(facts)-1].txid; o.stats.Txid < last {
		w.fail("exactly once: a sink has rows of txid %d, and the job is at %d", last, o.stats.Txid)
	}
	if w.pipeline.windows {
		w.checkWindows(facts)
	}
	w.checkAccounts(o)
	w.counts["batches"] += int(o.stats.Txid)
	w.counts["records"] += len(w.input.records)
	w.counts["reads"] += len(w.reads)
}

func (w *world) having(fates ...fate) []record {
	return lo.Filter(w.input.records, func(r record, _ int) bool { return slices.Contains(fates, r.fate) })
}

// checkSinks finds each row once in the sink and under one id at the callback, which names its txid.
func (w *world) checkSinks() (facts []fact) {
	written := rowsOf[passed](w.sinks["rows"])
	records := w.having(counted, late)
	w.same("exactly once: the ids in the sink", lo.Map(written, func(p passed, _ int) int64 { return p.ID }), lo.Map(records, func(r record, _ int) int64 { return r.id }))
	w.same("exactly once: the rows at the callback and in the sink", lo.Values(w.delivered), written)

	reached := map[int]int64{}
	for _, p := range written {
		if r := w.input.records[p.ID]; r.id < reached[r.partition] {
			w.fail("order: the sink has record %d after %d of the same partition", r.id, reached[r.partition])
		} else {
			reached[r.partition] = r.id
		}
	}
	for id, p := range w.delivered {
		txid := lo.Must(strconv.ParseUint(strings.Split(id, "-")[2], 10, 64))
		facts = append(facts, fact{w.input.records[p.ID], p.Luck, txid})
	}
	slices.SortFunc(facts, func(a, b fact) int { return cmp.Or(cmp.Compare(a.txid, b.txid), cmp.Compare(a.id, b.id)) })
	return facts
}

func totals(facts []fact, key func(fact) string, withLast bool) []total {
	byKey := map[string]total{}
	for _, f := range facts {
		t := byKey[key(f)]
		byKey[key(f)] = total{key(f), t.Count + 1, t.Luck + f.luck, lo.Ternary(withLast, max(t.Last, f.id), 0)}
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b total) int { return cmp.Compare(b.Luck, a.Luck) })
}

func (w *world) checkRead(r read, facts []fact) {
	want := totals(facts, func(f fact) string { return f.key }, true)
	switch {
	case r.table == "values":
		want = totals(facts, func(f fact) string { return fmt.Sprint(f.v) }, false)
	case r.table == "top":
		want = want[:min(len(want), topRows)]
	case r.key != "":
		want = lo.Filter(want, func(t total, _ int) bool { return t.Key == r.key })
	}
	w.same(fmt.Sprintf("one batch: table %s as of txid %d", r.table, r.txid), r.rows, want)
}

func (w *world) checkWindows(facts []fact) {
	type window struct {
		Key         string
		Start       time.Time `gale:"window_start"`
		Count, Luck int64
	}
	closed := lo.Map(rowsOf[window](w.sinks["closed"]), func(r window, _ int) total {
		return total{Key: fmt.Sprint(r.Key, "@", r.Start.Unix()), Count: r.Count, Luck: r.Luck}
	})
	facts = lo.Filter(facts, func(f fact, _ int) bool { return f.time < closingTime && f.fate != late })
	w.same("tuning: the closed windows", closed, totals(facts, func(f fact) string { return fmt.Sprint(f.key, "@", f.time-f.time%windowSize) }, false))
}

func (w *world) checkAccounts(o outcome) {
	letters := w.having(broken, rejected, late)
	got := fmt.Sprintln(o.stats.Records, o.stats.Skipped, o.stats.Late, o.stats.DeadLetters)
	if want := fmt.Sprintln(len(w.input.records), len(w.having(blank)), len(w.having(late)), len(letters)); got != want {
		w.fail("accounted for: the counts of records, skipped ones, late ones and dead letters are %q, not %q", got, want)
	}
	causes := map[fate]string{broken: "decode", rejected: "a bad row", late: "watermark"}
	var found []int64
	for _, l := range o.letters {
		r, ok := lo.Find(letters, func(r record) bool {
			// A row that has moved between tasks is known by its columns, and no longer by its position.
			return strings.Contains(l.Row, fmt.Sprintf(`"ID":%d,`, r.id)) ||
				l.Partition == fmt.Sprint("in/", r.partition) && l.Offset == int64(r.offset) && string(l.Value) == r.text()
		})
		if !ok || !strings.Contains(l.Step+l.Cause, causes[r.fate]) {
			w.fail("accounted for: a dead letter has the wrong record or cause: %+v", l)
		}
		found = append(found, r.id)
	}
	w.same("accounted for: the dead letters", found, lo.Map(letters, func(r record, _ int) int64 { return r.id }))
}

// same compares two slices as bags.
func (w *world) same(what string, got, want any) {
	if got, want := sortedText(got), sortedText(want); !slices.Equal(got, want) {
		extra, missing := lo.Difference(got, want)
		w.fail("%s: %d where %d belong; wrong %v, missing %v, doubled %v", what, len(got), len(want), extra, missing, lo.FindDuplicates(got))
	}
}

func sortedText(slice any) (texts []string) {
	for _, element := range reflect.ValueOf(slice).Seq2() {
		texts = append(texts, fmt.Sprint(element))
	}
	slices.Sort(texts)
	return texts
}

func rowsOf[T any](s *sink) (all []T) {
	for _, rows := range s.rows {
		reader := lo.Must(batch.NewReader[T](rows.Schema()))
		for i := range rows.Len() {
			all = append(all, *new(T))
			lo.Must0(reader.Read(rows, i, &all[len(all)-1]))
		}
	}
	return all
}
