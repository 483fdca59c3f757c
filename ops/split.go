package ops

import (
	"context"
	"unicode"
	"unicode/utf8"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/bytescan"
)

// Split makes one row for each word of the string column from, with the word in
// the new column to. Words are parted by Unicode white space. A null has none.
func Split(from, to string) Function {
	return onColumn("Split("+from+" -> "+to+")", from, func(batch.Schema) (Step, error) {
		return Step{Adds: batch.Schema{{Name: to, Type: batch.String}}, Repeats: true, Forgets: true, NewRunner: newSplitter}, nil
	}, batch.KindString)
}

type splitter struct {
	words  *batch.Builder
	places bytescan.Places
	spans  []batch.Span
	rows   []int32
	// The word in hand is at start in the text, and in row.
	start, row int32
}

func newSplitter() Runner { return (&splitter{words: batch.NewBuilder(batch.String)}).run }

// White space starts with an ASCII byte up to a space, or with the first byte of a longer character.
const firstLead, lastSpace = 0xC2, ' '

// run goes through the text of all rows at once, and stops only where white space may start.
func (s *splitter) run(_ context.Context, in *batch.Batch) (Output, error) {
	text, offsets := in.Column(0).Content()
	s.spans, s.rows, s.start, s.row = s.spans[:0], s.rows[:0], 0, 0
	for window := 0; window < len(text); window += bytescan.Window {
		for _, place := range s.places.Find(text[window:], firstLead, lastSpace) {
			at, size := int32(window)+int32(place), 1
			if text[at] != ' ' {
				var r rune
				r, size = utf8.DecodeRune(text[at:])
				if !unicode.IsSpace(r) {
					continue
				}
			}
			for ; offsets[s.row+1] <= at; s.row++ {
				s.endWord(offsets[s.row+1], 0)
			}
			s.endWord(at, int32(size))
		}
	}
	for ; int(s.row) < in.Len(); s.row++ {
		s.endWord(offsets[s.row+1], 0)
	}
	s.words.AppendSpans(text, s.spans)
	return Output{Rows: s.rows, Columns: []*batch.Column{s.words.Finish()}}, nil
}

// endWord ends the word in hand, unless it is empty, and starts the next after a gap.
func (s *splitter) endWord(end, gap int32) {
	if end > s.start {
		s.spans = append(s.spans, batch.Span{Start: s.start, Len: end - s.start})
		s.rows = append(s.rows, s.row)
	}
	s.start = end + gap
}
