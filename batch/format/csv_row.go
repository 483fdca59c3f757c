package format

import (
	"bytes"
	"unicode/utf8"
)

// row is a record that has been split.
type row struct {
	text     []byte
	ends     []int32
	unquoted []byte
	// keepSpaces makes the spaces around an unquoted cell a part of it.
	keepSpaces bool
}

func (r *row) raw(i int) []byte {
	start := int32(0)
	if i > 0 {
		start = r.ends[i-1] + 1
	}
	return r.text[start:r.ends[i]]
}

// quoted reports whether cell i is in quotes.
func (r *row) quoted(i int) bool { return inQuotes(bytes.Trim(r.raw(i), " \t\r")) }

func inQuotes(text []byte) bool {
	return len(text) >= 2 && text[0] == '"' && closingQuote(text, 0) == len(text)-1
}

// allQuoted reports whether every cell is in quotes.
func (r *row) allQuoted() bool {
	for i := range r.ends {
		if !r.quoted(i) {
			return false
		}
	}
	return true
}

// cell returns the content of cell i, which is valid until the next call.
func (r *row) cell(i int) []byte {
	text := r.raw(i)
	if isBare(text) {
		return text
	}
	return r.unwrap(text)
}

// isBare reports whether text surely has neither quotes nor spaces around it.
func isBare(text []byte) bool { return len(text) == 0 || isInk(text[0]) && isInk(text[len(text)-1]) }

func isInk(c byte) bool { return '"' < c && c < utf8.RuneSelf }

func (r *row) unwrap(text []byte) []byte {
	quoted := bytes.Trim(text, " \t\r")
	if !inQuotes(quoted) {
		if r.keepSpaces {
			return text
		}
		return bytes.TrimSpace(text)
	}
	text = quoted[1 : len(quoted)-1]
	if bytes.IndexByte(text, '"') < 0 && bytes.IndexByte(text, '\r') < 0 {
		return text
	}
	r.unquoted = r.unquoted[:0]
	for i := 0; i < len(text); i++ {
		if text[i] == '"' || text[i] == '\r' && i+1 < len(text) && text[i+1] == '\n' {
			i++
		}
		r.unquoted = append(r.unquoted, text[i])
	}
	return r.unquoted
}

// trimmed is cell without the spaces that quotes have kept.
func (r *row) trimmed(i int) []byte { return bytes.TrimSpace(r.cell(i)) }

// filled counts the cells that are not blank.
func (r *row) filled() (n int) {
	for i := range r.ends {
		if len(r.trimmed(i)) > 0 {
			n++
		}
	}
	return n
}

func (r *row) names() []string {
	names := make([]string, len(r.ends))
	for i := range names {
		names[i] = string(r.trimmed(i))
	}
	return names
}
