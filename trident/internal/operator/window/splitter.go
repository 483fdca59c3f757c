package window

import (
	"math/bits"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/codec"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyindex"
	"github.com/galestream/gale/trident/internal/table"
)

// splitter cuts an entry's spans wherever a new row's windows begin or end, so that all windows
// of each new span get the same rows, and it can be aggregated as one group. For a block of ten
// windows, with one stored span and two rows:
//
//	window      0  1  2  3  4  5  6  7  8  9
//	stored      s  s  s  s  s  s
//	row x             x  x  x  x  x  x
//	row y                         y  y  y  y
//	new spans  [ s  ][    s+x   ][ x+y][  y ]
//
// It marks the edges in a bitmap, and walks them with a count of the rows that cover each. So its work
// follows the spans and the rows, and only one bit for each window of a block.
type splitter struct {
	// unshared has each window that gets a row be a span of its own.
	unshared bool
	// cover has, at each place in a block, how many more rows cover it than the place before.
	// groupAt has the number of groups before it. Both are used only at edges.
	cover, groupAt []int32
	// isEdge is a bitmap.
	isEdge []uint64
	edges  []int32
	stored []span
	// spans keeps its memory from batch to batch.
	spans []span
}

// span is neighbouring windows of one entry that have had the same rows, in this batch and before it.
type span struct {
	entry, from, to int32
	// group numbers the spans that get rows in this batch. It is -1 for one that
	// keeps its state, which is size bytes at offset in the entry's old value.
	group, offset, size int32
}

// split is the spans of a batch's entries, entry by entry. An entry that gets no rows has none.
type split struct {
	spans []span
	// before has the committed state of each group.
	before *batch.Column
}

func newSplitter(g table.Grid) splitter {
	n := g.PerBlock + 1
	return splitter{cover: make([]int32, n), groupAt: make([]int32, n), isEdge: make([]uint64, n/64+1)}
}

// split also turns each assignment's windows into its groups.
func (s *splitter) split(touched *state.Touched, assignments []assignment) (split, error) {
	byEntry := keyindex.Bucket(touched.Groups[0], touched.Keys.Len())
	before := batch.NewBuilder(batch.Bytes)
	before.Grow(len(s.spans), touched.Values.Size())
	s.spans = s.spans[:0]
	for entry := range touched.Keys.Len() {
		own := byEntry.Of(entry)
		if len(own) == 0 {
			continue
		}
		value := touched.Values.Bytes(entry)
		if err := s.findEdges(value, own, assignments); err != nil {
			return split{}, err
		}
		s.walkEdges(int32(entry), value, before)
		for _, i := range own {
			a := &assignments[i]
			a.from, a.to = s.groupAt[a.from], s.groupAt[a.to]
		}
	}
	return split{s.spans, before.Finish()}, nil
}

// findEdges lists the places at which a stored span or an assignment begins or ends.
func (s *splitter) findEdges(value []byte, own []int32, assignments []assignment) error {
	s.edges, s.stored = s.edges[:0], s.stored[:0]
	mark := func(place int32) { s.isEdge[place>>6] |= 1 << (place & 63) }
	r := codec.Reader{Rest: value}
	for last := int64(0); r.More(); {
		from := r.Int()
		to := from + r.Int()
		size := len(r.Bytes())
		if r.Err != nil || from < last || to <= from || to >= int64(len(s.cover)) {
			return codec.ErrMalformed
		}
		last = to
		s.stored = append(s.stored, span{from: int32(from), to: int32(to), offset: int32(len(value) - len(r.Rest) - size), size: int32(size)})
		mark(int32(from))
		mark(int32(to))
	}
	for _, i := range own {
		a := assignments[i]
		s.cover[a.from]++
		s.cover[a.to]--
		mark(a.from)
		mark(a.to)
		for place := a.from; s.unshared && place < a.to; place++ {
			mark(place)
		}
	}
	for i, word := range s.isEdge {
		s.isEdge[i] = 0
		for ; word != 0; word &= word - 1 {
			s.edges = append(s.edges, int32(64*i+bits.TrailingZeros64(word)))
		}
	}
	return nil
}

// walkEdges adds an entry's new spans, and to before the committed state of those that get rows.
func (s *splitter) walkEdges(entry int32, value []byte, before *batch.Builder) {
	covered := int32(0)
	stored := s.stored
	for i, from := range s.edges {
		covered += s.cover[from]
		s.cover[from] = 0
		s.groupAt[from] = int32(before.Len())
		if len(stored) > 0 && stored[0].to <= from {
			stored = stored[1:]
		}
		hadRows := len(stored) > 0 && stored[0].from <= from
		if !hadRows && covered == 0 {
			continue
		}
		next := span{entry: entry, from: from, to: s.edges[i+1], group: -1}
		if hadRows {
			next.offset, next.size = stored[0].offset, stored[0].size
		}
		if covered > 0 {
			next.group = int32(before.Len())
			if hadRows {
				before.AppendBytes(value[next.offset:][:next.size])
			} else {
				before.AppendNull()
			}
		}
		s.spans = append(s.spans, next)
	}
}

// values returns every entry's new value, given the new state of the groups, which is null for one that is deleted.
func (s split) values(touched *state.Touched, after *batch.Column) *batch.Column {
	spans := s.spans
	values := batch.NewBuilder(batch.Bytes)
	values.Grow(touched.Values.Len(), touched.Values.Size()+after.Size()+4*len(spans))
	var value []byte
	for entry := range touched.Values.Len() {
		old := col.Value(touched.Values, entry)
		value = value[:0]
		gotRows := len(spans) > 0 && int(spans[0].entry) == entry
		for ; len(spans) > 0 && int(spans[0].entry) == entry; spans = spans[1:] {
			next := &spans[0]
			state := old[next.offset:][:next.size]
			if next.group >= 0 && after.IsNull(int(next.group)) {
				continue
			}
			if next.group >= 0 {
				state = after.Bytes(int(next.group))
			}
			value = table.AppendSpan(value, int64(next.from), int64(next.to-next.from), state)
		}
		switch {
		case len(value) > 0:
			values.AppendBytes(value)
		case gotRows:
			values.AppendNull()
		default:
			col.Append(values, old)
		}
	}
	return values.Finish()
}

// changed appends to items a span for each group.
func (s split) changed(items []table.Span, g table.Grid, touched *state.Touched, after *batch.Column) table.Spans {
	items = slices.Grow(items, after.Len())
	keys := batch.NewBuilder(batch.Bytes)
	keys.Grow(touched.Keys.Len(), touched.Keys.Size())
	entry := int32(-1)
	var block int64
	for _, next := range s.spans {
		if next.group < 0 {
			continue
		}
		if next.entry != entry {
			entry = next.entry
			var key []byte
			key, block = table.CutSuffix(touched.Keys.Bytes(int(entry)))
			keys.AppendBytes(key)
		}
		window := block*g.PerBlock + int64(next.from)
		items = append(items, table.Span{
			Key: int32(keys.Len() - 1), N: next.to - next.from, Start: g.Start(window), End: g.End(window), Value: col.Value(after, int(next.group)),
		})
	}
	return table.Spans{Keys: keys.Finish(), Items: items}
}
