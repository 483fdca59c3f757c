package stage

import (
	"math/bits"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
)

// segment is neighbouring windows of one entry that have had the same rows, in
// this batch and before it. It becomes one run.
type segment struct {
	entry, from, to int32
	// fed numbers the segments that get rows in this batch. It is -1 for one that
	// keeps its old value, which begins at value in the entry's old value.
	fed, value, size int32
}

// cut is the segments of a batch's entries, entry by entry. An entry that gets no rows has none.
type cut struct {
	segments []segment
	// old has the committed state of each segment that is fed.
	old *batch.Column
}

// cutter cuts entries into segments. Its work follows the runs and the pieces,
// and only one bit for each window of a block.
type cutter struct {
	// cover has, at each place in a block, how many more pieces cover it than the place before.
	// fedBefore has the number of fed segments before it. Both are used only at edges.
	cover, fedBefore []int32
	// isEdge is a bitmap.
	isEdge []uint64
	edges  []int32
	runs   []segment
	// segments serves batch after batch.
	segments []segment
}

func newCutter(g grid) cutter {
	n := g.perBlock + 1
	return cutter{cover: make([]int32, n), fedBefore: make([]int32, n), isEdge: make([]uint64, n/64+1)}
}

// cut also turns each piece's windows into its fed segments.
func (c *cutter) cut(touched *state.Touched, pieces []piece) (cut, error) {
	byEntry, old := bucket(touched.Groups[0], touched.Keys.Len()), batch.NewBuilder(batch.Bytes)
	segments := c.segments[:0]
	old.Grow(len(c.segments), touched.Values.Size())
	for entry := range touched.Keys.Len() {
		own, value := byEntry.of(entry), touched.Values.Bytes(entry)
		if len(own) == 0 {
			continue
		}
		if err := c.findEdges(value, own, pieces); err != nil {
			return cut{}, err
		}
		covered, runs := int32(0), c.runs
		for i, from := range c.edges {
			covered += c.cover[from]
			c.cover[from], c.fedBefore[from] = 0, int32(old.Len())
			if len(runs) > 0 && runs[0].to <= from {
				runs = runs[1:]
			}
			had := len(runs) > 0 && runs[0].from <= from
			if !had && covered == 0 {
				continue
			}
			s := segment{entry: int32(entry), from: from, to: c.edges[i+1], fed: -1}
			if had {
				s.value, s.size = runs[0].value, runs[0].size
			}
			if covered > 0 {
				if s.fed = int32(old.Len()); had {
					old.AppendBytes(value[s.value:][:s.size])
				} else {
					old.AppendNull()
				}
			}
			segments = append(segments, s)
		}
		for _, i := range own {
			pieces[i].from, pieces[i].to = c.fedBefore[pieces[i].from], c.fedBefore[pieces[i].to]
		}
	}
	c.segments = segments
	return cut{segments, old.Finish()}, nil
}

// findEdges lists the places at which an old run or a piece begins or ends.
func (c *cutter) findEdges(value []byte, own []int32, pieces []piece) error {
	c.edges, c.runs = c.edges[:0], c.runs[:0]
	mark := func(place int32) { c.isEdge[place>>6] |= 1 << (place & 63) }
	for f, last := (fields{rest: value}), int64(0); f.more(); {
		from := f.number()
		to, size := from+f.number(), len(f.bytes())
		if f.err != nil || from < last || to <= from || to >= int64(len(c.cover)) {
			return errMalformed
		}
		last = to
		c.runs = append(c.runs, segment{from: int32(from), to: int32(to), value: int32(len(value) - len(f.rest) - size), size: int32(size)})
		mark(int32(from))
		mark(int32(to))
	}
	for _, i := range own {
		p := pieces[i]
		c.cover[p.from]++
		c.cover[p.to]--
		mark(p.from)
		mark(p.to)
	}
	for i, word := range c.isEdge {
		for c.isEdge[i] = 0; word != 0; word &= word - 1 {
			c.edges = append(c.edges, int32(64*i+bits.TrailingZeros64(word)))
		}
	}
	return nil
}

// values returns every entry's new value, given the new state of the fed segments.
func (c cut) values(touched *state.Touched, fed *batch.Column) *batch.Column {
	values, segments := batch.NewBuilder(batch.Bytes), c.segments
	values.Grow(touched.Values.Len(), touched.Values.Size()+fed.Size()+4*len(segments))
	var value []byte
	for entry := range touched.Values.Len() {
		old := valueAt(touched.Values, entry)
		for value = value[:0]; len(segments) > 0 && int(segments[0].entry) == entry; segments = segments[1:] {
			if s := &segments[0]; s.fed >= 0 {
				value = appendRun(value, int64(s.from), int64(s.to-s.from), fed.Bytes(int(s.fed)))
			} else {
				value = appendRun(value, int64(s.from), int64(s.to-s.from), old[s.value:][:s.size])
			}
		}
		if len(value) > 0 {
			values.AppendBytes(value)
		} else {
			appendValue(values, old)
		}
	}
	return values.Finish()
}

// changed returns the fed segments as spans.
func (c cut) changed(items []span, g grid, touched *state.Touched, fed *batch.Column) spans {
	keys, items := batch.NewBuilder(batch.Bytes), slices.Grow(items, fed.Len())
	keys.Grow(touched.Keys.Len(), touched.Keys.Size())
	entry, block := int32(-1), int64(0)
	for _, s := range c.segments {
		if s.fed < 0 {
			continue
		}
		if s.entry != entry {
			var key []byte
			key, block = cutSuffix(touched.Keys.Bytes(int(s.entry)))
			entry = s.entry
			keys.AppendBytes(key)
		}
		start := (block*g.perBlock + int64(s.from)) * g.slide
		items = append(items, span{key: int32(keys.Len() - 1), n: s.to - s.from, start: start, end: start + g.size, value: valueAt(fed, int(s.fed))})
	}
	return spans{keys.Finish(), items}
}
