// Package frame reads and writes the checked frames that a snapshot is made of.
package frame

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/storedformat"
	"github.com/galestream/gale/state/internal/codec"
)

// Prefix is how every snapshot begins, whatever its version.
const Prefix = "gale snapshot\n"

const (
	versionLines = "format %d\nrows %d\n"
	bufferSize   = 256 << 10
)

// The kinds of frame, in the order in which they come.
const (
	Head    = 'h'
	Shard   = 's'
	Journal = 'j'
	End     = 'e'
)

// HeaderSize is that of a frame's header, which has its kind, its body's size and checksum, and a
// checksum of those. The last is seeded with the frame's number and the first frame's checksum, so a
// frame is valid only in its own place, yet can be checked without those before it.
const HeaderSize = 1 + 3*8

// ErrUnusable means that what was given as a snapshot is none, or is damaged or cut short.
var ErrUnusable = errors.New("the snapshot is unusable")

// Unusable returns an ErrUnusable that says why.
func Unusable(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnusable, fmt.Sprintf(format, args...))
}

// position is where a reader or a writer stands.
type position struct{ number, firstChecksum uint64 }

func (p *position) header(kind byte, size, checksum uint64) []byte {
	header := codec.AppendFixed([]byte{kind}, size, checksum)
	return codec.AppendFixed(header, xxh3.HashSeed(header, p.firstChecksum+p.number))
}

func (p *position) advance(checksum uint64) {
	if p.number == 0 {
		p.firstChecksum = checksum
	}
	p.number++
}

// Writer writes a snapshot.
type Writer struct {
	position
	w *bufio.Writer // it keeps its first error, so only the last write is checked
}

// NewWriter begins a snapshot.
func NewWriter(w io.Writer) *Writer {
	f := &Writer{w: bufio.NewWriterSize(w, bufferSize)}
	fmt.Fprintf(f.w, Prefix+versionLines, storedformat.Version, batch.RowEncodingVersion)
	return f
}

// Write adds a frame.
func (f *Writer) Write(kind byte, body []byte) error {
	checksum := xxh3.Hash(body)
	_, _ = f.w.Write(f.header(kind, uint64(len(body)), checksum))
	f.advance(checksum)
	_, err := f.w.Write(body)
	return err
}

// Flush writes out what is buffered.
func (f *Writer) Flush() error { return f.w.Flush() }

// Reader reads a snapshot.
type Reader struct {
	position
	r    *bufio.Reader
	body bytes.Buffer
}

// NewReader reads the lines that come before the frames.
func NewReader(r io.Reader) (*Reader, error) {
	f := &Reader{r: bufio.NewReaderSize(r, bufferSize)}
	start, err := f.r.Peek(64)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	versions, ok := bytes.CutPrefix(start, []byte(Prefix))
	if !ok {
		return nil, Unusable("it does not begin as a Gale backup does; if it is compressed, unpack it first")
	}
	var format, rows int
	_, err = fmt.Sscanf(string(versions), versionLines, &format, &rows)
	text := fmt.Sprintf(versionLines, format, rows)
	if err != nil || !bytes.HasPrefix(versions, []byte(text)) {
		return nil, Unusable("its versions are damaged or cut short")
	}
	if err := codec.CheckVersions("the snapshot", format, rows); err != nil {
		return nil, err
	}
	_, err = f.r.Discard(len(Prefix) + len(text))
	return f, err
}

// Next returns a frame, whose body is valid until the next call.
func (f *Reader) Next() (kind byte, body []byte, _ error) {
	var header [HeaderSize]byte
	if _, err := io.ReadFull(f.r, header[:]); err != nil {
		return 0, nil, f.cutShort(err)
	}
	kind = header[0]
	size := binary.BigEndian.Uint64(header[1:])
	checksum := binary.BigEndian.Uint64(header[9:])
	if !bytes.Equal(header[:], f.header(kind, size, checksum)) {
		return 0, nil, Unusable("the header of frame %d fails its checksum", f.number)
	}
	f.body.Reset()
	// The buffer grows with what arrives, and not with what the header claims.
	if _, err := io.CopyN(&f.body, f.r, int64(size)); err != nil {
		return 0, nil, f.cutShort(err)
	}
	if xxh3.Hash(f.body.Bytes()) != checksum {
		return 0, nil, Unusable("frame %d fails its checksum", f.number)
	}
	f.advance(checksum)
	return kind, f.body.Bytes(), nil
}

func (f *Reader) cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return Unusable("it is cut short, in frame %d", f.number)
	}
	return err
}

// CheckEnd fails unless the input has ended.
func (f *Reader) CheckEnd() error {
	_, err := f.r.ReadByte()
	switch {
	case err == nil:
		return Unusable("more follows its end")
	case errors.Is(err, io.EOF):
		return nil
	default:
		return err
	}
}
