package lines

import (
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/batch"
)

// maxLine is the longest run of bytes that can be one record and its line end.
const maxLine = batch.MaxRecordSize + len("\r\n")

// cursor buffers one file's text and moves its entry's position through it.
type cursor struct {
	framing
	entry   *entry
	raw     *rawReader
	text    io.Reader
	pausing *pausing   // of a followed, coded file
	ahead   *readAhead // of a coded file that is not followed
	skipper *skipper   // until a coded file has been decoded up to the position
	// oneTurn is set for a followed file that is not pausable, whose decoder cannot go on later.
	oneTurn bool
	// cutOff reads such a file.
	cutOff untilCutOff

	// block.buf[start:filled] follows the position, and has no line end before
	// scanned. Up to tailSize bytes that precede the position lie before start.
	block                  *block
	start, scanned, filled int
	dry                    bool // text has been read up to raw.end
}

func (r *reader) newCursor(e *entry, v *view) (*cursor, error) {
	c := &cursor{framing: framing{lineEnd: '\n'}, entry: e, raw: &rawReader{file: v.file, end: e.end}}
	c.raw.guard = bytes.Clone(v.raw[:min(len(v.raw), guardSize)])
	switch {
	case v.seekable():
		last := make([]byte, min(e.offset, tailSize))
		c.text, c.raw.at = c.raw, v.mark+e.offset-int64(len(last))
		if n, err := readSome(c.raw, last); n < len(last) {
			if errors.Is(err, io.EOF) {
				err = errShorter
			}
			return nil, err
		}
		return c, c.resume(last)
	case r.follow && !v.pausable():
		c.oneTurn = true
		c.cutOff.text = v.decode(e.path, c.raw)
		c.text = &c.cutOff
	case r.follow:
		c.pausing = newPausing(v.coding, e.path, c.raw)
		c.text = c.pausing
	default:
		c.ahead = startReadAhead(c.raw, func(raw io.Reader) io.Reader { return v.decode(e.path, raw) }, r.piecesAhead)
		c.text = c.ahead
	}
	c.skipper = &skipper{src: c.text}
	return c, nil
}

// untilCutOff takes the end of unfinished text for the end so far.
type untilCutOff struct {
	text io.Reader
	// reached is set once the text has ended inside its compressed data.
	reached bool
}

func (u *untilCutOff) Read(p []byte) (n int, err error) {
	if !u.reached {
		n, err = u.text.Read(p)
		u.reached = errors.Is(err, errCutOff)
	}
	if u.reached {
		err = io.EOF
	}
	return n, err
}

// resume starts the buffer with the text that precedes the position.
func (c *cursor) resume(last []byte) error {
	if xxh3.Hash(last) != c.entry.tail {
		return errChanged
	}
	c.block = newBlock(c.blockSize(len(last)))
	c.start = copy(c.block.buf, last)
	c.scanned, c.filled = c.start, c.start
	return nil
}

// catchUp decodes a coded file up to the position.
func (c *cursor) catchUp(ctx context.Context) error {
	e, s := c.entry, c.skipper
	switch err := s.skipTo(ctx, e.offset); {
	case errors.Is(err, io.EOF) && c.pausing != nil && e.proven:
		// A paused decoder holds back text that one which met the end gave out.
		c.dry = true
		return nil
	case errors.Is(err, io.EOF):
		return errShorter
	case err != nil:
		return err
	case e.summed && e.sum != s.sum:
		return errChanged
	}
	if err := c.resume(s.last); err != nil {
		return err
	}
	e.sum, e.summed, c.skipper = s.sum, true, nil
	return nil
}

func (c *cursor) close() {
	if c.pausing != nil {
		c.pausing.stop()
	}
	if c.ahead != nil {
		c.ahead.close()
	}
	if c.block != nil {
		c.block.release()
	}
}

// unfinished reports whether a dry cursor stands inside compressed data.
func (c *cursor) unfinished() bool {
	return c.skipper != nil || c.cutOff.reached || c.pausing != nil && c.pausing.members.inside
}

func (c *cursor) pending() []byte { return c.block.buf[c.start:c.filled] }

// consume moves the position over n pending bytes.
func (c *cursor) consume(n int) {
	e := c.entry
	if e.summed {
		e.sum = crc32.Update(e.sum, castagnoli, c.pending()[:n])
	}
	e.sumStart(c.pending()[:n])
	c.start += n
	c.scanned = max(c.scanned, c.start)
	e.offset += int64(n)
	e.tail = hashTail(c.block.buf[:c.start])
}

// fill reads as much as the block has room for.
func (c *cursor) fill() error {
	if c.filled == len(c.block.buf) {
		if !c.entry.coded && c.raw.at >= c.raw.end {
			c.dry = true
			return nil
		}
		c.roll()
	}
	n, err := readSome(c.text, c.block.buf[c.filled:])
	c.filled += n
	c.dry = errors.Is(err, io.EOF)
	if c.dry {
		return nil
	}
	return err
}

// roll carries the unfinished line and the tail before it over to a new block.
func (c *cursor) roll() {
	from := max(0, c.start-tailSize)
	next := newBlock(c.blockSize(c.filled - from))
	copy(next.buf, c.block.buf[from:c.filled])
	c.block.release()
	c.block, c.start, c.scanned, c.filled = next, c.start-from, c.scanned-from, c.filled-from
}

// blockSize fits a block to what is left of the file, and doubles it for a long line.
func (c *cursor) blockSize(carried int) int {
	left := c.raw.end - c.raw.at
	if c.entry.coded {
		left = max(4*c.raw.end, c.entry.offset)
	}
	return max(int(min(int64(carried)+left, chunkSize)), min(2*carried, tailSize+maxLine))
}

// rest gives up a block that a long line has made large.
func (c *cursor) rest() {
	if c.block != nil && len(c.block.buf) > chunkSize && 2*(len(c.pending())+tailSize) <= chunkSize {
		c.roll()
	}
}
