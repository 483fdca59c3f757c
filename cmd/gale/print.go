package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"syscall"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/cmd/gale/internal/tty"
	"github.com/galestream/gale/trident"
)

// maxSorted bounds the bytes of output that are held back to be sorted.
const maxSorted = 8 << 20

// line is a row of output, and what it is sorted by before its text.
type line struct {
	window, rank int64
	text         []byte
}

// printTable writes a table sorted by window and then by rank or by key, which
// comes first in a line's text. A large table is streamed unsorted, unless it
// is a ranking, and one without rows prints ifEmpty.
func printTable(ctx context.Context, w io.Writer, table *trident.Table, ifEmpty string) error {
	out := tty.NewRowWriter(w)
	encoder := format.JSONEncoder()
	shown := lo.Range(len(table.Schema()))
	if table.IsRanking() {
		shown = shown[:len(shown)-1]
	}
	var held []line
	var text []byte
	streaming := false
	_, err := table.Scan(ctx, func(all *batch.Batch) (err error) {
		rows := all.Select(shown)
		for row := range rows.Len() {
			start := len(text)
			if text, err = encoder.AppendRow(text, rows, row); err != nil {
				return err
			}
			text = append(text, '\n')
			if !streaming {
				held = append(held, lineOf(table, all, row, text[start:]))
			}
		}
		streaming = streaming || len(text) > maxSorted && !table.IsRanking()
		if streaming {
			_, err = out.Write(text)
			held = nil
			text = text[:0]
		}
		return err
	})
	if err != nil {
		return err
	}
	if !streaming && len(held) == 0 {
		held = []line{{text: []byte(ifEmpty)}}
	}
	return printSorted(out, held)
}

func printSorted(out tty.RowWriter, lines []line) error {
	slices.SortFunc(lines, func(a, b line) int {
		return cmp.Or(cmp.Compare(a.window, b.window), cmp.Compare(a.rank, b.rank), bytes.Compare(a.text, b.text))
	})
	for _, l := range lines {
		if _, err := out.Write(l.text); err != nil {
			return err
		}
	}
	return out.Flush()
}

func lineOf(table *trident.Table, rows *batch.Batch, row int, text []byte) line {
	l := line{text: text}
	if table.HasWindows() {
		l.window = rows.Column(len(table.Keys())).Ints()[row]
	}
	if table.IsRanking() {
		l.rank = rows.Column(len(rows.Columns()) - 1).Ints()[row]
	}
	return l
}

// outputClosed reports whether printing failed because its reader, such as head, has had enough.
func outputClosed(err error) bool { return errors.Is(err, syscall.EPIPE) }

// An entry has all fields for a script, and the gist for a terminal.
type entry struct{ fields, gist any }

func printEntries(w io.Writer, entries []entry, asTable bool) error {
	var out tty.RowWriter = bufio.NewWriter(w)
	if asTable {
		out = tty.NewRowWriter(w)
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for _, e := range entries {
		if err := encoder.Encode(lo.Ternary(asTable, e.gist, e.fields)); err != nil {
			return err
		}
	}
	return out.Flush()
}
