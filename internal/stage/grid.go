package stage

import (
	"math"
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

// firstOpen returns the first window that ends after a limit.
func (g grid) firstOpen(limit int64) int64 {
	first, _ := g.windows(limit)
	return first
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

// latePane is the last suffix in the key of a row that has missed some of its windows. It is
// no pane's start. The two suffixes before it are the pane and the first window that is open.
// Such rows are thus combined like any others, but only with those that go to the same windows.
const latePane = math.MinInt64

// withLatePanes extends the keys, which have their panes, of the rows with marks.
func (g grid) withLatePanes(keys, marks *batch.Column) *batch.Column {
	b := batch.NewBuilder(batch.Bytes)
	var key []byte
	for row := range keys.Len() {
		key = append(key[:0], keys.Bytes(row)...)
		if !marks.IsNull(row) {
			key = appendSuffix(key, g.firstOpen(limitOf(marks.Bytes(row))))
			key = appendSuffix(key, latePane)
		}
		b.AppendBytes(key)
	}
	return b.Finish()
}

// cutLatePane takes apart what comes before a latePane.
func cutLatePane(paned []byte) (key []byte, pane, firstOpen int64) {
	paned, firstOpen = cutSuffix(paned)
	key, pane = cutSuffix(paned)
	return key, pane, firstOpen
}

// latePaneHash is paneHash for keys of which some may have a latePane.
func latePaneHash(_ int, paned []byte) uint64 {
	key, pane := cutSuffix(paned)
	if pane == latePane {
		key, _, _ = cutLatePane(key)
	}
	return batch.HashKey(key)
}

func latePaneHashes(dst []uint64, keys *batch.Column) []uint64 {
	for row := range keys.Len() {
		dst = append(dst, latePaneHash(row, keys.Bytes(row)))
	}
	return dst
}
