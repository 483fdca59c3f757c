package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"syscall"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/trident"
)

// maxSorted bounds the bytes of output that are held back to be sorted.
const maxSorted = 8 << 20

// printTable writes a table as JSON Lines. The keys come first in a line, so
// sorting the lines sorts by key. A large table is streamed unsorted, and
// one without rows prints ifEmpty.
func printTable(ctx context.Context, w io.Writer, table *trident.Table, ifEmpty string) error {
	out, encoder := bufio.NewWriterSize(w, 1<<16), format.JSONEncoder()
	var text []byte
	streaming := false
	_, err := table.Scan(ctx, func(rows *batch.Batch) (err error) {
		for row := range rows.Len() {
			if text, err = encoder.AppendRow(text, rows, row); err != nil {
				return err
			}
			text = append(text, '\n')
		}
		if streaming = streaming || len(text) > maxSorted; streaming {
			_, err = out.Write(text)
			text = text[:0]
		}
		return err
	})
	if err != nil {
		return err
	}
	if !streaming && len(text) == 0 {
		text = []byte(ifEmpty)
	}
	for _, line := range slices.SortedFunc(bytes.Lines(text), bytes.Compare) {
		_, _ = out.Write(line) // Flush reports the error
	}
	return out.Flush()
}

// outputClosed reports whether printing failed because its reader, such as head, has had enough.
func outputClosed(err error) bool { return errors.Is(err, syscall.EPIPE) }
