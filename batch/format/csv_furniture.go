package format

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// This file knows the rows that a spreadsheet has beside its data.

var (
	errSkip      = errors.New("the row holds no data")
	errTotals    = errors.New("this looks like a row of totals, which would count the rows above it twice; delete it")
	errAbove     = errors.New("this looks like a row of data, but is above the header; move the header to the top, or leave a blank line above it")
	errReordered = errors.New("this is a second header, with the columns in another order; keep each table in a file of its own")
)

var totalWords = []string{"total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt"}

func (l *csvLayout) noteStarts() {
	for _, name := range slices.Concat(l.names, totalWords) {
		if name != "" {
			l.starts[strings.ToLower(name)[0]], l.starts[strings.ToUpper(name)[0]], l.starts[name[0]] = true, true, true
		}
	}
}

// above judges a row over the header: a title, or data that has been sorted there.
func (l *csvLayout) above(r *row, line int64) error {
	if line <= l.gap || line == l.line || len(r.ends) != len(l.names) {
		return errSkip
	}
	if filled := r.filled(); filled > 1 && (filled == len(l.names) || filled > len(l.names)/2 && hasNumber(r.names())) {
		return errAbove
	}
	return errSkip
}

func hasNumber(cells []string) bool {
	return slices.ContainsFunc(cells, func(cell string) bool {
		_, ok := readNumber([]byte(cell))
		return ok
	})
}

// furniture returns nil for a row of data.
func (l *csvLayout) furniture(r *row, line int64) error {
	if r.ends[0] > 0 && isInk(r.text[0]) && !l.starts[r.text[0]] {
		return nil
	}
	place, first := r.firstFilled()
	switch {
	case first == nil:
		return errSkip
	case place > 0 && line == l.totalLine():
		return errTotals
	case !l.starts[first[0]] || len(r.ends) != len(l.names):
		return nil
	case isTotalWord(first) && r.numbersAfter(place) && (r.filled() < len(r.ends) || line == l.totalLine()):
		return errTotals
	}
	return l.repeated(r)
}

func (r *row) firstFilled() (int, []byte) {
	for i := range r.ends {
		if text := r.trimmed(i); len(text) > 0 {
			return i, text
		}
	}
	return 0, nil
}

// repeated knows the header where files have been joined. A lone name may as well be a value.
func (l *csvLayout) repeated(r *row) error {
	verdict := errSkip
	for i := range r.ends {
		text := r.trimmed(i)
		same := func(name string) bool { return sameWord(text, name) }
		if same(l.names[i]) {
			continue
		}
		if verdict = errReordered; !slices.ContainsFunc(l.names, same) {
			return nil
		}
	}
	if len(l.names) == 1 || errors.Is(verdict, errReordered) && !hasAll(r.names(), l.names) {
		return nil
	}
	return verdict
}

func hasAll(cells, names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		return !slices.ContainsFunc(cells, func(cell string) bool { return strings.EqualFold(cell, name) })
	})
}

func sameWord(text []byte, word string) bool {
	return len(text) == len(word) && (len(text) == 0 || text[0]|0x20 == word[0]|0x20 || text[0] >= utf8.RuneSelf) &&
		bytes.EqualFold(text, []byte(word))
}

func isAnyOf(text []byte, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return sameWord(text, word) })
}

func isTotalWord(text []byte) bool { return isAnyOf(bytes.TrimSuffix(text, []byte(":")), totalWords) }

// numbersAfter reports whether the cells after one have numbers and nothing else.
func (r *row) numbersAfter(place int) (some bool) {
	for i := place + 1; i < len(r.ends); i++ {
		if text := r.trimmed(i); len(text) > 0 {
			if _, some = readNumber(text); !some {
				return false
			}
		}
	}
	return some
}

// findTotal returns the line of the sample's first row that is labelled a total,
// if one of its cells is indeed the sum of two or more above it. The first row that
// starts with a blank needs no label if it has nothing but such sums. Otherwise it is -1.
func (l *csvLayout) findTotal() int64 {
	sums, rows := make([]float64, len(l.names)), 0
	var plain []byte
	sawBlank := false
	for line, r := range l.rows() {
		total, blank, matched := isTotalWord(r.trimmed(0)), len(r.trimmed(0)) == 0 && r.filled() > 0, 0
		for i := range sums {
			n, ok := readNumber(r.trimmed(i))
			if !ok {
				continue
			}
			mark := n.mark
			if n.ambiguous {
				mark = l.usualMark()
			}
			plain, _ = n.appendPlain(plain[:0], mark)
			v, _ := strconv.ParseFloat(string(plain), 64) // what is no number adds nothing
			if rows > 1 && v != 0 && math.Abs(v-sums[i]) <= 1e-9*math.Abs(v) {
				matched++
			}
			sums[i] += v
		}
		if total && matched > 0 || blank && !sawBlank && matched == r.filled() {
			return line
		}
		if total {
			break
		}
		if sawBlank = sawBlank || blank; r.filled() > 0 {
			rows++
		}
	}
	return -1
}

// usualMark is a guess, good enough to check a sum by and never used for a value.
func (l *csvLayout) usualMark() DecimalMark {
	if l.separator == ';' {
		return DecimalComma
	}
	return DecimalPoint
}
