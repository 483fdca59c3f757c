package ranking

import (
	"math"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// ranker spells out the ranks of spans.
type ranker struct {
	keys       []*batch.Column
	descending bool
	// tail is the part of a rank that comes from the key in row.
	tail []byte
	row  int32
}

func newRanker(l *table.Layout, s table.Spans, descending bool) (*ranker, error) {
	keys, err := batch.DecodeRows(l.Keys, s.Keys)
	return &ranker{keys: keys, descending: descending, row: -1}, err
}

// score returns a number that is never lower for a better rank, though it may be the same.
func (r *ranker) score(by *batch.Column, row int) (score float64) {
	if by.IsNull(row) {
		return math.Inf(-1)
	}
	switch by.Type().Kind {
	case batch.KindInt, batch.KindTime:
		score = float64(by.Ints()[row])
	case batch.KindUint:
		score = float64(by.Uints()[row])
	case batch.KindFloat:
		score = by.Floats()[row]
		if math.IsNaN(score) {
			score = math.Inf(-1)
		}
	case batch.KindDecimal:
		// Those that do not fit in 64 bits all get the score of the end that they are beyond.
		n := by.Decimals()[row]
		score = float64(int64(n.LowBits()))
		if n.HighBits() != int64(n.LowBits())>>63 {
			score = math.Copysign(math.MaxFloat64, float64(n.HighBits()))
		}
	case batch.KindWideDecimal:
		// The same for bits 32 to 95, which tell apart all but the finest places of any usual sum.
		words := by.WideDecimals()[row].Array()
		middle := int64(words[1]<<32 | words[0]>>32)
		score = float64(middle)
		if sign := middle >> 63; int64(words[1])>>32 != sign || int64(words[2]) != sign || int64(words[3]) != sign {
			score = math.Copysign(math.MaxFloat64, float64(int64(words[3])))
		}
	}
	if r.descending {
		return score
	}
	return -score
}

// rank writes over dst the rank of a key whose value is at row in by.
func (r *ranker) rank(dst []byte, key int32, by *batch.Column, row int) []byte {
	if key != r.row {
		r.row = key
		r.tail = task.AppendOrdered(r.tail[:0], r.keys, int(key))
	}
	return append(by.AppendOrdered(dst[:0], row, r.descending), r.tail...)
}
