package patterns

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/galestream/gale/core"
)

// Ranked is one place in a [Ranking].
type Ranked[K cmp.Ordered] struct {
	Key   K
	Count int64
}

// A Ranking lists keys by count, largest first, with ties by key.
type Ranking[K cmp.Ordered] []Ranked[K]

func init() {
	core.RegisterCodec(RankingCodec[string](), RankingCodec[float32](), RankingCodec[float64](),
		RankingCodec[int](), RankingCodec[int8](), RankingCodec[int16](), RankingCodec[int32](), RankingCodec[int64](),
		RankingCodec[uint](), RankingCodec[uint8](), RankingCodec[uint16](), RankingCodec[uint32](), RankingCodec[uint64]())
}

// RankingCodec returns the codec of a Ranking[K], for [core.Builder.Codec]. It is
// needed only where K is a type of your own.
func RankingCodec[K cmp.Ordered]() core.Codec {
	return core.NewCodec(fmt.Sprintf("%T", Ranking[K]{}),
		func(r Ranking[K]) ([]byte, error) {
			var data bytes.Buffer
			err := gob.NewEncoder(&data).Encode(r)
			return data.Bytes(), err
		},
		func(data []byte) (Ranking[K], error) {
			r := Ranking[K]{}
			err := gob.NewDecoder(bytes.NewReader(data)).Decode(&r)
			return r, err
		})
}

// Top ranks the n keys with the largest counts. Counts of zero are left out.
func Top[K cmp.Ordered](n int, counts iter.Seq2[K, int64]) Ranking[K] {
	top := Ranking[K]{}
	trim := func() {
		slices.SortFunc(top, func(a, b Ranked[K]) int {
			return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Key, b.Key))
		})
		top = top[:min(len(top), max(n, 0))]
	}
	for key, count := range counts {
		if count != 0 {
			top = append(top, Ranked[K]{key, count})
		}
		if len(top)/2 > n {
			trim()
		}
	}
	trim()
	return slices.Clip(top)
}

// Rank is a bolt that takes (key K, count int64), as [RollingCount] emits them,
// and emits the [Ranking] of its task's keys as a tuple of one field: Storm's
// intermediate rankings. Group its input by the key.
//
// A count replaces the key's last one, and zero removes the key. Keys outside
// the top are kept, so that they move up when others fall.
type Rank[K cmp.Ordered] struct {
	N int // the places in the ranking

	// Delay is the time from a new count until the ranking is emitted, if it has
	// changed. It lets a round of counts arrive whole: 100 ms by default.
	Delay time.Duration
}

// New is the bolt's factory.
func (r Rank[K]) New() core.Bolt {
	counts := make(map[K]int64)
	b := &rankBolt[K]{Rank: r, counts: maps.All(counts)}
	b.check = func() error {
		if err := b.needInput("key", "count"); err != nil {
			return err
		}
		return b.needTogether(b.inputs[0].fields[0])
	}
	b.update = func(in core.Tuple) error {
		fields := b.inputs[b.inputOf(in)].fields
		key, keyErr := fieldAs[K](in, fields[0])
		count, countErr := fieldAs[int64](in, fields[1])
		if err := errors.Join(keyErr, countErr); err != nil {
			return err
		}
		counts[key] = count
		if count == 0 {
			delete(counts, key)
		}
		return nil
	}
	return b
}

// MergeRanks is a bolt that merges the newest [Ranking] from each task of a
// [Rank] bolt into one: Storm's total rankings. Give it the global grouping. Its
// settings are those of Rank, and N must be no larger than there.
type MergeRanks[K cmp.Ordered] Rank[K]

// New is the bolt's factory.
func (m MergeRanks[K]) New() core.Bolt {
	newest := make(map[core.TaskID]Ranking[K])
	b := &rankBolt[K]{Rank: Rank[K](m)}
	b.check = func() error { return errors.Join(b.needInput("ranking"), b.needTogether()) }
	b.update = func(in core.Tuple) error {
		ranking, err := fieldAs[Ranking[K]](in, b.inputs[b.inputOf(in)].fields[0])
		if err == nil {
			newest[in.SourceTask()] = ranking
		}
		return err
	}
	b.counts = func(yield func(K, int64) bool) {
		for _, ranking := range newest {
			for _, r := range ranking {
				if !yield(r.Key, r.Count) {
					return
				}
			}
		}
	}
	return b
}

type rankBolt[K cmp.Ordered] struct {
	Rank[K]
	base
	check  func() error // of the inputs
	update func(in core.Tuple) error
	counts iter.Seq2[K, int64]
	last   Ranking[K] // nil before the first emit
}

func (b *rankBolt[K]) Prepare(task *core.Task) error {
	b.Delay = cmp.Or(b.Delay, 100*time.Millisecond)
	return errors.Join(b.open(task), b.check(), b.needOutput("ranking"),
		need(b.N > 0, "the ranking's N is %d; use 1 or more", b.N), needDuration("the ranking's Delay", b.Delay))
}

func (b *rankBolt[K]) Execute(in core.Tuple, out *core.Collector) error {
	if !b.accept(in, out) {
		return nil
	}
	if err := b.update(in); err != nil {
		return err
	}
	out.Ack(in)
	b.wakeAt(time.Now().Add(b.Delay))
	return nil
}

func (b *rankBolt[K]) Receive(_ any, out *core.Collector) error {
	b.disarm()
	return b.emit(out)
}

func (b *rankBolt[K]) emit(out *core.Collector) error {
	top := Top(b.N, b.counts)
	if b.last != nil && slices.Equal(top, b.last) {
		return nil
	}
	b.last = top
	return out.Emit(top)
}

func (b *rankBolt[K]) Cleanup() error {
	if b.end() {
		return b.emit(b.out)
	}
	return nil
}
