package stage

import (
	"iter"
	"slices"

	"github.com/google/btree"

	"github.com/galestream/gale/batch"
)

// ranked is a row of a ranking.
type ranked struct {
	// rank sorts the best first: it is the value that is ranked by, then the key.
	rank string
	// key and value are the row's encoded keys and state.
	key, value []byte
}

func (r ranked) appendTo(dst []byte) []byte {
	return appendField(appendField(appendField(dst, []byte(r.rank)), r.key), r.value)
}

func (f *fields) ranked() ranked {
	return ranked{rank: string(f.bytes()), key: f.bytes(), value: f.bytes()}
}

// top keeps the best rows that it is offered, up to a limit.
type top struct {
	rows *btree.BTreeG[ranked]
	// floor is the best rank that was ever dropped, or empty. Every row that
	// ranks before it and has not been removed is here.
	floor string
}

func (t *top) offer(limit int, rank, key, value []byte) {
	if t.floor != "" && string(rank) >= t.floor {
		return
	}
	both := slices.Concat(key, value, []byte{0})
	t.rows.ReplaceOrInsert(ranked{string(rank), both[:len(key)], both[len(key) : len(both)-1]})
	if t.rows.Len() > limit {
		worst, _ := t.rows.DeleteMax()
		t.floor = worst.rank
	}
}

func (t *top) remove(rank []byte) {
	if t.floor == "" || string(rank) < t.floor {
		t.rows.Delete(ranked{rank: string(rank)})
	}
}

func (t *top) best(n int) (rows []ranked) {
	t.rows.Ascend(func(r ranked) bool {
		rows = append(rows, r)
		return len(rows) < n
	})
	return rows
}

// tops has a top for each window, by the window's number. It keeps neighbours
// together, since a span's windows are looked up one after another.
type tops struct {
	blocks map[int64]*[topsBlock]*top
	last   *[topsBlock]*top
	lastAt int64
	free   *btree.FreeListG[ranked]
}

const topsBlock = 64

func newTops() *tops {
	return &tops{blocks: map[int64]*[topsBlock]*top{}, free: btree.NewFreeListG[ranked](btree.DefaultFreeListSize)}
}

func (ts *tops) at(window int64) *top {
	if at := window &^ (topsBlock - 1); ts.last == nil || at != ts.lastAt {
		if ts.blocks[at] == nil {
			ts.blocks[at] = new([topsBlock]*top)
		}
		ts.last, ts.lastAt = ts.blocks[at], at
	}
	t := &ts.last[window&(topsBlock-1)]
	if *t == nil {
		*t = &top{rows: btree.NewWithFreeListG(16, func(a, b ranked) bool { return a.rank < b.rank }, ts.free)}
	}
	return *t
}

func (ts *tops) all() iter.Seq2[int64, *top] {
	return func(yield func(int64, *top) bool) {
		for at, block := range ts.blocks {
			for i, t := range block {
				if t != nil && !yield(at+int64(i), t) {
					return
				}
			}
		}
	}
}

// dropBefore forgets whole blocks of windows before one.
func (ts *tops) dropBefore(window int64) {
	for at := range ts.blocks {
		if at+topsBlock <= window {
			delete(ts.blocks, at)
		}
	}
	ts.last = nil
}

// ranker spells out the ranks of spans.
type ranker struct {
	keys       []*batch.Column
	descending bool
	// tail is the part of a rank that comes from the key in row.
	tail []byte
	row  int32
}

func newRanker(l Layout, s spans, descending bool) (*ranker, error) {
	keys, err := batch.DecodeRows(l.Keys, s.keys)
	return &ranker{keys: keys, descending: descending, row: -1}, err
}

// rank writes over dst the rank of a key whose value is at row in by.
func (r *ranker) rank(dst []byte, key int32, by *batch.Column, row int) []byte {
	if key != r.row {
		r.tail, r.row = r.tail[:0], key
		for _, c := range r.keys {
			r.tail = c.AppendOrdered(r.tail, int(key), false)
		}
	}
	return append(by.AppendOrdered(dst[:0], row, r.descending), r.tail...)
}
