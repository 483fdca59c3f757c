package stage

import (
	"bytes"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
)

// RankFeed describes a table's side of a Ranking.
type RankFeed struct {
	To string
	N  int
	// By is an index in the table's Layout.State.
	By         int
	Descending bool
	// Rebuild is set when the stored ranking is not of this table as it is.
	Rebuild bool
}

// firstSlack is how far beyond N a task's index reaches at first.
const firstSlack = 1024

// feeder tells a Ranking what it needs of one task's changes: the best N of the
// changed rows in each window, and every key that fell or was deleted. While values
// only rise, that is all. When a row falls out of a ranking, the Ranking asks
// each task for its best N, and from then on the task keeps an index of its best rows.
type feeder struct {
	*RankFeed
	kept  *kept
	index *tops
	// limit is the index's size for each window. It grows whenever the index runs out,
	// which bounds the scans of the table to a logarithm of its size.
	limit int
}

// rank feeds all rankings, after store. old and now have the state of each span.
func (k *kept) rank(w *work, changed spans, old, now []*batch.Column) error {
	for _, f := range k.feeders {
		if err := f.feed(w, changed, old[f.By], now[f.By]); err != nil {
			return k.entries.blame(err)
		}
	}
	return nil
}

func (f *feeder) feed(w *work, changed spans, old, now *batch.Column) error {
	best, out := newTops(), newRankRows(f.kept.Layout)
	if f.Rebuild && w.first() {
		if err := f.scan(best, f.N, protocol.NoTime); err != nil {
			return err
		}
		changed.items = nil
	}
	if before, _ := f.kept.watermarks(w); f.index != nil && f.kept.Layout.Window != nil && before != protocol.NoTime {
		first, _ := newGrid(*f.kept.Layout.Window).windows(before)
		f.index.dropBefore(first)
	}
	r, err := newRanker(f.kept.Layout, changed, f.Descending)
	if err != nil {
		return err
	}
	var was, is []byte
	for i, item := range changed.items {
		score, first := r.score(now, i), f.window(item)
		rose := item.value != nil && score > r.score(old, i)
		if rose && !best.admits(first, int64(item.n), score) && (f.index == nil || !f.index.admits(first, int64(item.n), score)) {
			continue
		}
		was, is = r.rank(was, item.key, old, i), r.rank(is, item.key, now, i)
		key, fell := changed.keys.Bytes(int(item.key)), item.value == nil || bytes.Compare(is, was) > 0
		for window := first; window < first+int64(item.n); window++ {
			if fell {
				out.add(window, ranked{key: key})
			}
			if f.index != nil {
				f.index.at(window).remove(was)
			}
			if item.value == nil {
				continue
			}
			best.at(window).offer(f.N, score, is, key, item.value)
			if f.index != nil {
				f.index.at(window).offer(f.limit, score, is, key, item.value)
			}
		}
	}
	for window, t := range best.all() {
		out.add(window, t.best(f.N)...)
	}
	w.sendByKey(f.To, data{Rows: out.finish()})
	return nil
}

// window returns the number of a span's first window.
func (f *feeder) window(s span) int64 {
	if slide := f.kept.Layout.slide(); slide > 0 {
		return s.start / slide
	}
	return 0
}

// scan offers every row of the task, as the last batch left it, in the windows that end after a time.
func (f *feeder) scan(into *tops, limit int, after int64) error {
	k := f.kept
	return k.changes.over(k.entries.scan, func(keys, values *batch.Column) error {
		s, err := k.Layout.spans(keys, values)
		if err != nil {
			return err
		}
		s = s.within(&k.Layout, after, protocol.EndOfTime)
		state, err := batch.DecodeRows(k.Layout.State, columnOf(batch.Bytes, s.items, func(b *batch.Builder, s span) { b.AppendBytes(s.value) }))
		if err != nil {
			return err
		}
		r, err := newRanker(k.Layout, s, f.Descending)
		var rank []byte
		for i := 0; i < len(s.items) && err == nil; i++ {
			item, score := s.items[i], r.score(state[f.By], i)
			if !into.admits(f.window(item), int64(item.n), score) {
				continue
			}
			rank = r.rank(rank, item.key, state[f.By], i)
			for n := range int64(item.n) {
				into.at(f.window(item)+n).offer(limit, score, rank, s.keys.Bytes(int(item.key)), item.value)
			}
		}
		return err
	})
}

// receive answers a Ranking's refill. That task has the whole batch, so this one has prepared it.
func (k *kept) receive(m message) error {
	ask := m.(refill)
	f := k.feeders[slices.IndexFunc(k.feeders, func(f *feeder) bool { return f.To == ask.Ranking })]
	short := func(window int64) bool {
		t := f.index.at(window)
		return t.floor != "" && t.rows.Len() < f.N
	}
	if f.index == nil || slices.ContainsFunc(ask.Windows, short) {
		before, _ := k.watermarks(k.last)
		f.index, f.limit = newTops(), max(4*f.limit, f.N+firstSlack)
		if err := f.scan(f.index, f.limit, before); err != nil {
			return err
		}
	}
	out := newRankRows(k.Layout)
	for _, window := range ask.Windows {
		out.add(window, f.index.at(window).best(f.N)...)
	}
	k.last.task.Send(ask.From, refilled{Batch: ask.Batch, Rows: out.finish()})
	return nil
}
