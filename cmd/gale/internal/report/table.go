package report

import (
	"bytes"
	"cmp"
	"context"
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

// MaxSorted bounds the bytes of output that are held back to be sorted.
const MaxSorted = 8 << 20

// Line is a row of output, and what it is sorted by before its text.
type Line struct {
	Window, Rank int64
	// Group sorts the rankings of one window.
	Group string
	Text  []byte
}

// PrintTable writes a table sorted by window and then by rank or by key, which
// comes first in a line's text. A large table is streamed unsorted, unless it
// is a ranking, and one without rows prints ifEmpty.
func PrintTable(ctx context.Context, w io.Writer, table *trident.Table, ifEmpty string) error {
	out := tty.NewRowWriter(w)
	shown := lo.Range(len(table.Schema()))
	if table.IsRanking() {
		shown = shown[:len(shown)-1]
	}
	var held []Line
	var text []byte
	encoder, stream := format.JSONEncoder(), format.NewJSONLinesWriter(out)
	streaming := false
	_, err := table.Scan(ctx, func(all *batch.Batch) (err error) {
		rows := all.Select(shown)
		if streaming {
			return stream.Write(rows)
		}
		for row := range rows.Len() {
			start := len(text)
			if text, err = encoder.AppendRow(text, rows, row); err != nil {
				return err
			}
			text = append(text, '\n')
			held = append(held, lineOf(table, all, row, text[start:]))
		}
		if len(text) > MaxSorted && !table.IsRanking() {
			streaming = true
			_, err = out.Write(text)
			held, text = nil, nil
		}
		return err
	})
	if err := cmp.Or(stream.Flush(), err); err != nil {
		return err
	}
	if !streaming && len(held) == 0 {
		held = []Line{{Text: []byte(ifEmpty)}}
	}
	return PrintSorted(out, held)
}

// PrintSorted sorts lines and prints them.
func PrintSorted(out tty.RowWriter, lines []Line) error {
	slices.SortFunc(lines, func(a, b Line) int {
		if a.Window != b.Window || a.Rank != b.Rank || a.Group != b.Group {
			return cmp.Or(cmp.Compare(a.Window, b.Window), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Rank, b.Rank))
		}
		return bytes.Compare(a.Text, b.Text)
	})
	for _, l := range lines {
		if _, err := out.Write(l.Text); err != nil {
			return err
		}
	}
	return out.Flush()
}

func lineOf(table *trident.Table, rows *batch.Batch, row int, text []byte) Line {
	l := Line{Text: text}
	if table.HasWindows() {
		l.Window = rows.Column(len(table.Keys())).Ints()[row]
	}
	if table.IsRanking() {
		l.Rank = rows.Column(len(rows.Columns()) - 1).Ints()[row]
		for _, column := range table.RankedPer() {
			l.Group += string(rows.Column(column).AppendOrdered(nil, row, false))
		}
	}
	return l
}

// OutputClosed reports whether printing failed because its reader, such as head, has had enough.
func OutputClosed(err error) bool { return errors.Is(err, syscall.EPIPE) }
