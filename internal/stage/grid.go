package stage

import (
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/short"
	"github.com/galestream/gale/ops"
)

// grid numbers tumbling and sliding windows: window i starts at i*slide.
//
// One entry holds a key's state for a block of perBlock windows, so a row falls
// in at most two entries. Neighbouring windows with the same rows are one run, so
// a key that is seen once costs two runs, however many windows it is in.
type grid struct{ size, slide, perBlock int64 }

func newGrid(w ops.Window) grid {
	size, slide := int64(w.Size), int64(w.Slide)
	return grid{size, slide, (size + slide - 1) / slide}
}

// windows returns the first and the last window that cover a time.
func (g grid) windows(t int64) (first, last int64) {
	return floorDiv(t-g.size, g.slide) + 1, floorDiv(t, g.slide)
}

// pane returns the stretch of time around t whose rows are all in the same windows.
func (g grid) pane(t int64) (start, end int64) {
	first, last := g.windows(t)
	return max(last*g.slide, (first-1)*g.slide+g.size), min((last+1)*g.slide, first*g.slide+g.size)
}

func floorDiv(a, b int64) int64 {
	if q := a / b; a%b >= 0 {
		return q
	}
	return a/b - 1
}

// paner gives each key its row's pane as a suffix, so that rows are combined
// by pane and not copied for each window. A session's pane is the row's own time.
type paner struct {
	content []byte
	spans   []batch.Span
}

// withPanes recycles the keys that it is given.
func (p *paner) withPanes(w ops.Window, keys *batch.Column, times []int64) *batch.Column {
	data, offsets := keys.Content()
	content, spans := slices.Grow(p.content[:0], len(data)+suffixSize*len(times)+short.Slack), p.spans[:0]
	var start, end int64
	for row, t := range times {
		if w.Gap > 0 {
			start = t
		} else if t < start || t >= end {
			start, end = newGrid(w).pane(t)
		}
		at := len(content)
		content = appendSuffix(short.Append(content, data[offsets[row]:], int(offsets[row+1]-offsets[row])), start)
		spans = append(spans, batch.Span{Start: int32(at), Len: int32(len(content) - at)})
	}
	p.content, p.spans = content, spans
	batch.Recycle(keys)
	b := batch.NewBuilder(batch.Bytes)
	b.AppendSpans(content, spans)
	return b.Finish()
}

// paneHash routes a key with a pane to the shard of the key alone.
func paneHash(_ int, key []byte) uint64 {
	key, _ = cutSuffix(key)
	return batch.HashKey(key)
}

func paneHashes(dst []uint64, keys *batch.Column) []uint64 {
	for row := range keys.Len() {
		dst = append(dst, paneHash(row, keys.Bytes(row)))
	}
	return dst
}
