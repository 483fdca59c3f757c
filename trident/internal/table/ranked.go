package table

import "github.com/galestream/gale/trident/internal/codec"

// Ranked is a row of a ranking, as stored.
type Ranked struct {
	// Rank sorts the best first: it is the value that is ranked by and then, unless package best says otherwise, the key.
	Rank string
	// Key and Value are the row's encoded keys and state.
	Key, Value []byte
}

// Append appends the row to a ranking's entry.
func (r Ranked) Append(dst []byte) []byte {
	return codec.AppendBytes(codec.AppendBytes(codec.AppendBytes(dst, []byte(r.Rank)), r.Key), r.Value)
}

// ReadRanked reads the next row of a ranking's entry.
func ReadRanked(r *codec.Reader) Ranked {
	return Ranked{Rank: string(r.Bytes()), Key: r.Bytes(), Value: r.Bytes()}
}

func (l *Layout) appendRanks(dst []Span, key, value []byte) ([]Span, error) {
	r := codec.Reader{Rest: value}
	s := Span{N: 1}
	if l.Window != nil {
		_, s.Start = CutSuffix(l.WholeKey(key))
		grid := l.Grid()
		s.End = grid.End(grid.Last(s.Start))
	}
	for r.More() {
		s.rank++
		s.Value = ReadRanked(&r).Value
		dst = append(dst, s)
	}
	return dst, r.Err
}
