package format

import (
	"bytes"
	"iter"
	"sync"

	"github.com/galestream/gale/batch"
)

// csvLayout is what the start of a file says about the rest. Decoders share it.
type csvLayout struct {
	header
	// places has the cell of each field, and habits what the sample shows of its spelling.
	places []int
	habits []func() habit
	// starts has the first letters of the names and of the words for a total, which
	// are the only rows that may be something other than data.
	starts [256]bool
	// totalLine finds a row of totals that only its sums give away.
	totalLine func() int64
	sample    []byte
	// framed is Frame's own memory.
	framed []int32
}

func (f *csvFormat) newLayout(h header, places []int, sample []byte) *csvLayout {
	l := &csvLayout{header: h, places: places, sample: sample}
	l.totalLine = sync.OnceValue(l.findTotal)
	for i, field := range f.fields {
		l.habits = append(l.habits, sync.OnceValue(func() habit { return l.learn(field, places[i]) }))
	}
	l.noteStarts()
	return l
}

func (l *csvLayout) LineEnd() byte { return l.lineEnd }

func (l *csvLayout) Frame(text []byte, final bool) (size, lines int) {
	return l.frame(&l.framed, text, final)
}

// frame lets a record run over several lines only if that makes it a sound row.
// Otherwise its first line stands alone, to be refused, and the next starts a record.
func (l *csvLayout) frame(ends *[]int32, text []byte, final bool) (size, lines int) {
	if most := batch.MaxRecordSize + len("\r\n"); len(text) >= most {
		text, final = text[:most], true
	}
	first := bytes.IndexByte(text, l.lineEnd)
	switch {
	case first < 0 && final:
		return len(text), 1
	case first < 0 || !l.endsInQuotes(text[:first]):
		return first, 1
	}
	var err error
	if *ends, err = l.split((*ends)[:0], text, len(l.names)); err == nil {
		size = int((*ends)[len(*ends)-1])
	}
	switch {
	case !final && (err == errUnclosed || size == len(text)): //nolint:errorlint // split wraps nothing
		return -1, 0
	case err != nil || len(*ends) != len(l.names) || size > batch.MaxRecordSize:
		return first, 1
	}
	if lines = bytes.Count(text[:size], []byte{l.lineEnd}) + 1; lines > 2 && l.allRows(text[:size]) {
		return first, 1
	}
	return size, lines
}

// allRows reports whether each line has the cells of a whole row. Two stray quotes
// have then paired up, and would hide the rows between them.
func (l *csvLayout) allRows(text []byte) bool {
	for line := range bytes.SplitSeq(text, []byte{l.lineEnd}) {
		if bytes.Count(line, []byte{l.separator}) != len(l.names)-1 {
			return false
		}
	}
	return len(l.names) > 2
}

// rows yields the sample's rows below the header that have the right number of cells, with their lines.
func (l *csvLayout) rows() iter.Seq2[int64, *row] {
	return func(yield func(int64, *row) bool) {
		var r row
		for text, line := l.sample, int64(1); len(text) > 0; {
			size, lines := l.frame(&r.ends, text, true)
			var err error
			r.text = text[:size]
			r.ends, err = l.split(r.ends[:0], r.text, len(l.names))
			if err == nil && line > l.line && len(r.ends) == len(l.names) && !yield(line, &r) {
				return
			}
			text, line = text[min(size+1, len(text)):], line+int64(lines)
		}
	}
}

// habit is how a column spells its values, and the line that shows it. It is zero if none does.
type habit struct {
	order DateOrder
	mark  DecimalMark
	line  int64
}

// learn goes by the first value that can be read only one way. No text that is
// added to the file can change that, so a follower reads what a later run would.
func (l *csvLayout) learn(f Field, place int) habit {
	for line, r := range l.rows() {
		h := habit{line: line}
		if text := r.trimmed(place); f.Type.Kind == batch.KindTime {
			if date, ok := readDate(text); ok {
				h.order = date.implies()
			}
		} else if n, ok := readNumber(text); ok {
			h.mark = l.markOf(n)
		}
		if h.order != 0 || h.mark != 0 {
			return h
		}
	}
	return habit{}
}

// markOf returns the mark that a number implies. Where commas separate cells, and in
// records that no file holds, which programs write, a point is taken at face value.
func (l *csvLayout) markOf(n number) DecimalMark {
	if n.ambiguous && (n.mark != DecimalPoint || l.separator != ',' && (l.sample != nil || l.separator == ';')) {
		return 0
	}
	return n.mark
}
