package state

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
)

// SnapshotPrefix is how every snapshot begins, whatever its version.
const SnapshotPrefix = "gale snapshot\n"

// snapshotVersion covers what docs/storage.md says of snapshots.
const (
	snapshotVersions = "format %d\nrows %d\n"
)

// The kinds of frame, in the order in which they come.
const (
	frameHead    = 'h'
	frameShard   = 's'
	frameJournal = 'j'
	frameEnd     = 'e'
)

// A frame's header has its kind, its body's size and checksum, and a checksum of
// those. The last is seeded with the frame's number and the head's checksum, so a
// frame is valid only in its own place, yet can be checked without those before it.
const frameHeader = 1 + 3*8

// ErrSnapshot means that what was given as a snapshot is none, or is damaged or cut short.
var ErrSnapshot = errors.New("the snapshot is unusable")

func badSnapshot(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrSnapshot, fmt.Sprintf(format, args...))
}

// framePlace is where a reader or a writer stands.
type framePlace struct{ number, head uint64 }

func (p *framePlace) header(kind byte, size, checksum uint64) []byte {
	header := appendFixed([]byte{kind}, size, checksum)
	return appendFixed(header, xxh3.HashSeed(header, p.head+p.number))
}

func (p *framePlace) pass(checksum uint64) {
	p.number++
	if p.number == 1 {
		p.head = checksum
	}
}

type frameWriter struct {
	framePlace
	w    *bufio.Writer // it keeps its first error, so only the last write is checked
	body []byte        // scratch for its callers
}

func newFrameWriter(w io.Writer) *frameWriter {
	f := &frameWriter{w: bufio.NewWriterSize(w, 1<<18)}
	fmt.Fprintf(f.w, SnapshotPrefix+snapshotVersions, storedformat.Version, batch.RowEncodingVersion)
	return f
}

func (f *frameWriter) write(kind byte, body []byte) error {
	checksum := xxh3.Hash(body)
	_, _ = f.w.Write(f.header(kind, uint64(len(body)), checksum))
	f.pass(checksum)
	_, err := f.w.Write(body)
	return err
}

type frameReader struct {
	framePlace
	r    *bufio.Reader
	body bytes.Buffer
}

func newFrameReader(r io.Reader) (*frameReader, error) {
	f := &frameReader{r: bufio.NewReaderSize(r, 1<<18)}
	start, err := f.r.Peek(64)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	versions, ok := bytes.CutPrefix(start, []byte(SnapshotPrefix))
	if !ok {
		return nil, badSnapshot("it does not begin as a Gale backup does; if it is compressed, unpack it first")
	}
	var format, rows int
	_, err = fmt.Sscanf(string(versions), snapshotVersions, &format, &rows)
	switch text := fmt.Sprintf(snapshotVersions, format, rows); {
	case err != nil || !bytes.HasPrefix(versions, []byte(text)):
		return nil, badSnapshot("its versions are damaged or cut short")
	case !storedformat.Readable(format) || rows != batch.RowEncodingVersion:
		return nil, fmt.Errorf("%w: the snapshot has format %d with row encoding %d, and this release reads up to format %d with row encoding %d; use the release that wrote it",
			ErrFormat, format, rows, storedformat.Version, batch.RowEncodingVersion)
	default:
		_, err = f.r.Discard(len(SnapshotPrefix) + len(text))
		return f, err
	}
}

// next returns a frame, whose body is valid until the next call.
func (f *frameReader) next() (kind byte, body []byte, _ error) {
	var header [frameHeader]byte
	if _, err := io.ReadFull(f.r, header[:]); err != nil {
		return 0, nil, f.cutShort(err)
	}
	kind, size, checksum := header[0], binary.BigEndian.Uint64(header[1:]), binary.BigEndian.Uint64(header[9:])
	if !bytes.Equal(header[:], f.header(kind, size, checksum)) {
		return 0, nil, badSnapshot("the header of frame %d fails its checksum", f.number)
	}
	f.body.Reset()
	// The buffer grows with what arrives, and not with what the header claims.
	if _, err := io.CopyN(&f.body, f.r, int64(size)); err != nil {
		return 0, nil, f.cutShort(err)
	}
	if xxh3.Hash(f.body.Bytes()) != checksum {
		return 0, nil, badSnapshot("frame %d fails its checksum", f.number)
	}
	f.pass(checksum)
	return kind, f.body.Bytes(), nil
}

func (f *frameReader) cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return badSnapshot("it is cut short, in frame %d", f.number)
	}
	return err
}

// end fails unless the input has ended.
func (f *frameReader) end() error {
	switch _, err := f.r.ReadByte(); {
	case err == nil:
		return badSnapshot("more follows its end")
	case errors.Is(err, io.EOF):
		return nil
	default:
		return err
	}
}
