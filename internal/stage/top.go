package stage

import (
	"iter"
	"math"
	"slices"

	"github.com/google/btree"
)

// ranked is a row of a ranking.
type ranked struct {
	// rank sorts the best first: it is the value that is ranked by, then the key.
	rank string
	// key and value are the row's encoded keys and state.
	key, value []byte
	// score is set only in a top.
	score float64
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
	// bar is the floor's score, in its block.
	bar *float64
}

func (t *top) offer(limit int, score float64, rank, key, value []byte) {
	if t.floor != "" && string(rank) >= t.floor {
		return
	}
	both := slices.Concat(key, value, []byte{0})
	t.rows.ReplaceOrInsert(ranked{string(rank), both[:len(key)], both[len(key) : len(both)-1], score})
	if t.rows.Len() > limit {
		worst, _ := t.rows.DeleteMax()
		t.floor, *t.bar = worst.rank, worst.score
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
	blocks map[int64]*block
	// recent has the blocks that were last looked up, by their numbers' low bits.
	recent [4]*block
	free   *btree.FreeListG[ranked]
}

const topsBlock = 64

type block struct {
	first int64
	tops  [topsBlock]*top
	// bars has the score below which a row cannot enter each top.
	bars [topsBlock]float64
}

func newTops() *tops {
	return &tops{blocks: map[int64]*block{}, free: btree.NewFreeListG[ranked](btree.DefaultFreeListSize)}
}

func (ts *tops) block(window int64) *block {
	first := window &^ (topsBlock - 1)
	b := &ts.recent[uint64(first)/topsBlock%uint64(len(ts.recent))]
	if *b != nil && (*b).first == first {
		return *b
	}
	if *b = ts.blocks[first]; *b == nil {
		*b = &block{first: first}
		for i := range (*b).bars {
			(*b).bars[i] = math.Inf(-1)
		}
		ts.blocks[first] = *b
	}
	return *b
}

func (ts *tops) at(window int64) *top {
	b := ts.block(window)
	i := window - b.first
	if b.tops[i] == nil {
		b.tops[i] = &top{rows: btree.NewWithFreeListG(16, func(a, b ranked) bool { return a.rank < b.rank }, ts.free), bar: &b.bars[i]}
	}
	return b.tops[i]
}

// admits reports whether a score may be enough in any of n windows. Most rows
// stop here, before their ranks are spelled out.
func (ts *tops) admits(window, n int64, score float64) bool {
	for end := window + n; window < end; {
		b := ts.block(window)
		for _, bar := range b.bars[window-b.first : min(end-b.first, topsBlock)] {
			if score >= bar {
				return true
			}
		}
		window = b.first + topsBlock
	}
	return false
}

func (ts *tops) all() iter.Seq2[int64, *top] {
	return func(yield func(int64, *top) bool) {
		for at, block := range ts.blocks {
			for i, t := range block.tops {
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
	clear(ts.recent[:])
}
