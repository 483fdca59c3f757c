package file

import (
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/batch"
)

// errContinued is a cursor's word that a line has grown since it was counted.
var errContinued = errors.New("the last line has been continued")

// takeBack moves the position to the start of a line that was handed over half
// written. That is safe only if the half became a dead letter, and so is in no result.
func (r *reader) takeBack(ctx context.Context, e *entry) error {
	if r.format == nil || e.tall {
		return continued(e)
	}
	v, err := newView(e.file, e.path)
	if err != nil {
		return err
	}
	// This reaches back over the longest line, and the tail that precedes it.
	from := max(0, e.offset-int64(maxLine+tailSize))
	text, sum, err := v.textBetween(ctx, from, e.offset)
	if err != nil {
		return err
	}
	if hashTail(text) != e.tail {
		return errChanged
	}
	start := bytes.LastIndexByte(text, e.cursor.lineEnd) + 1
	if from > 0 && start < tailSize || !r.refuses(e, bytes.TrimRight(text[start:], "\r")) {
		return continued(e)
	}
	e.dropCursor()
	e.offset, e.lines, e.tail = from+int64(start), e.lines-1, hashTail(text[:start])
	e.open, e.unread = false, true
	if e.summed {
		e.sum = crc32.Update(sum, castagnoli, text[:start])
	}
	return nil
}

// refuses reports whether the stream's decoder makes a dead letter of e's last line.
func (r *reader) refuses(e *entry, line []byte) bool {
	records := &batch.Records{Data: line, Items: []batch.Record{record(e.lines, 0, len(line))}, Layout: e.cursor.layout}
	decoded, err := r.format.NewDecoder(nil).Decode(records)
	return err == nil && len(decoded.Refused) > 0
}

func hashTail(text []byte) uint64 { return xxh3.Hash(text[max(0, len(text)-tailSize):]) }

// textBetween also returns, for a coded file, the sum of the text before from.
func (v *view) textBetween(ctx context.Context, from, to int64) (text []byte, sum uint32, err error) {
	text = make([]byte, to-from)
	if v.seekable() {
		return text, 0, readAt(v.file, text, v.mark+from)
	}
	s := &skipper{src: v.decoder()}
	if err = s.skipTo(ctx, from); err == nil {
		_, err = io.ReadFull(s.src, text)
	}
	if atEnd(err) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errShorter
	}
	return text, s.sum, err
}
