package table

import (
	"math"

	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/codec"
)

// Grid numbers tumbling and sliding windows: window i starts at i*Slide.
//
// One entry holds a key's state for a block of PerBlock windows, so a row falls in at
// most two entries. Neighbouring windows that have had the same rows are one span, so a key
// that is seen once costs two spans, however many windows it is in. With windows of
// five minutes that slide by one, and rows x at 7:10 and y at 8:30:
//
//	window    3    4  |  5    6    7    8
//	rows      x    xy |  xy   xy   xy   y
//	spans    [--] [--]| [------------] [--]
//	entry     block 0 |  block 1
type Grid struct{ Size, Slide, PerBlock int64 }

// NewGrid returns the grid of tumbling or sliding windows.
func NewGrid(w ops.Window) Grid {
	size, slide := int64(w.Size), int64(w.Slide)
	return Grid{size, slide, (size + slide - 1) / slide}
}

// Windows returns the first and the last window that cover a time.
func (g Grid) Windows(t int64) (first, last int64) {
	return FloorDiv(t-g.Size, g.Slide) + 1, FloorDiv(t, g.Slide)
}

// FirstOpen returns the first window that ends after a watermark.
func (g Grid) FirstOpen(watermark int64) int64 {
	first, _ := g.Windows(max(watermark, math.MinInt64+g.Size))
	return first
}

// Pane returns the time around t whose rows are all in the same windows.
func (g Grid) Pane(t int64) (start, end int64) {
	first, last := g.Windows(t)
	return max(last*g.Slide, (first-1)*g.Slide+g.Size), min((last+1)*g.Slide, first*g.Slide+g.Size)
}

// FloorDiv divides, and rounds down.
func FloorDiv(a, b int64) int64 {
	if a%b >= 0 {
		return a / b
	}
	return a/b - 1
}

func (g Grid) appendSpans(dst []Span, key, value []byte) ([]Span, error) {
	r := codec.Reader{Rest: value}
	_, block := CutSuffix(key)
	for to := int64(0); r.More(); {
		from, n := r.Int(), r.Int()
		if from < to || n <= 0 || n > g.PerBlock-from {
			return dst, codec.ErrMalformed
		}
		to = from + n
		start := (block*g.PerBlock + from) * g.Slide
		dst = append(dst, Span{N: int32(n), Start: start, End: start + g.Size, Value: r.Bytes()})
	}
	return dst, r.Err
}
