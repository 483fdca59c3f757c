package format

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"
)

// This file knows the rows that a spreadsheet has beside its data.

const strictOption = "format.Strict (--strict)"

var (
	errSkip  = errors.New("the row holds no data")
	errAbove = errors.New("this looks like a row of data, but is above the header; if it is, move the header to the top and start " +
		"with new state; " + strictOption + " takes the first line for the header")
	errReordered = errors.New("this looks like a second header, with the columns in another order; keep each table in a file " +
		"of its own, or, if this is data, set " + strictOption)
)

// totalsError is the cause for a row of totals. Its advice allows for titles, which strict reading would trip over.
func (l *csvLayout) totalsError() error {
	advice := "start with new state and " + strictOption
	if l.line > 1 {
		advice = "delete the lines above the header, and " + advice
	}
	return errors.New("this looks like a row of totals, which would count the rows above it twice; if it is data, " + advice)
}

// unreadError is a failure to read the file again. It is no fault of the row that gave the reason to.
type unreadError struct{ error }

func (e unreadError) Unwrap() error { return e.error }

const codeFence = "```"

// fenced reports whether the file was pasted with Markdown's fences around it. The first is skipped as a title.
func (l *csvLayout) fenced() bool { return l.line > 1 && bytes.HasPrefix(l.sample, []byte(codeFence)) }

// prefixes rules out most texts that start with none of some words, in any case. For each
// first byte it has a bit for the low five bits of each second byte, which ignore case.
type prefixes [256]uint32

func (p *prefixes) add(words ...string) *prefixes {
	for _, word := range lo.Compact(words) {
		seconds := ^uint32(0)
		if len(word) > 1 && word[0]|word[1] < utf8.RuneSelf {
			seconds = 1 << (word[1] & 31)
		}
		for _, spelt := range []string{word, strings.ToLower(word), strings.ToUpper(word)} {
			p[spelt[0]] |= seconds
		}
	}
	return p
}

// mayStart takes a text that is not empty.
func (p *prefixes) mayStart(text []byte) bool {
	seconds := p[text[0]]
	return seconds != 0 && (len(text) == 1 || seconds&(1<<(text[1]&31)) != 0)
}

func (l *csvLayout) noteStarts() {
	l.starts.add(l.names...).add(totalWords...)
	if l.fenced() {
		l.starts.add(codeFence)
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

// nonData returns nil for a row of data.
func (l *csvLayout) nonData(r *row, line int64) error {
	if r.ends[0] > 0 && isInk(r.text[0]) && !l.starts.mayStart(r.text) {
		return nil
	}
	place, first := r.firstFilled()
	switch {
	case first == nil:
		return l.blank(r)
	case l.strict || place == 0 && !l.starts.mayStart(first):
		return nil
	case l.fenced() && string(bytes.TrimSpace(r.text)) == codeFence:
		return errSkip
	case len(r.ends) != len(l.names):
		return nil
	}
	// A topic's record has no rows above it, and ends no table.
	if start := l.totals.labelOf(r, line, place, first); start != noTotals && l.sample != nil {
		totals, err := l.totals.holdsTotals(line, start)
		if err != nil {
			return unreadError{err}
		}
		if totals {
			return l.totalsError()
		}
	}
	return l.repeated(r)
}

// blank judges a record with nothing in any cell. In a table of one column, that is how
// a missing value is written: as "", or, strictly, as an empty line that has rows below it.
func (l *csvLayout) blank(r *row) error {
	switch {
	case len(r.ends) != len(l.names):
		return errSkip
	case len(l.names) > 1 && !l.strict:
		return errSkip
	case len(r.text) == 0 && l.emptyLinesAreRows():
		return nil
	case len(l.names) == 1 && len(bytes.TrimSpace(r.text)) == 0:
		return errSkip
	default:
		return nil
	}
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
		verdict = errReordered
		if !slices.ContainsFunc(l.names, same) {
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
