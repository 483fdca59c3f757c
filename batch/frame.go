package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// A frame is, with numbers as little-endian uint32:
//
//	magic, version, length of the body, body, CRC-32C of all that precedes it
//
// Every version keeps this envelope, so damage can be told from a newer writer. The body of version 1 is an Arrow
// IPC stream of one record. Arrow's reader trusts the sizes in its input, so it sees only what has passed the checksum.
const (
	frameMagic   = "GALB"
	frameVersion = 1

	versionAt    = 4
	lengthAt     = 8
	headerSize   = 12
	checksumSize = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// AppendFrame appends b to dst as Arrow IPC with a version, a length and a
// checksum. On an error it returns dst as it was.
func AppendFrame(dst []byte, b *Batch) ([]byte, error) {
	header := binary.LittleEndian.AppendUint32(append(dst, frameMagic...), frameVersion)
	out := bytes.NewBuffer(binary.LittleEndian.AppendUint32(header, 0))
	record := b.Arrow()
	w := ipc.NewWriter(out, ipc.WithSchema(record.Schema()))
	if err := errors.Join(w.Write(record), w.Close()); err != nil {
		return dst, fmt.Errorf("framing a batch of %v: %w", b.schema, err)
	}
	frame := out.Bytes()[len(dst):]
	length := uint64(len(frame) - headerSize)
	if length > math.MaxUint32 {
		return dst, fmt.Errorf("a batch of %d bytes is past a frame's limit of 4 GiB; use smaller batches", length)
	}
	binary.LittleEndian.PutUint32(frame[lengthAt:], uint32(length))
	return binary.LittleEndian.AppendUint32(out.Bytes(), crc32.Checksum(frame, castagnoli)), nil
}

// ReadFrame reads the frame at the start of src and returns what follows it. The
// batch does not refer to src. For a damaged or cut frame the error wraps
// ErrCorrupt. The checksum guards against accidents: it does not authenticate the writer.
func ReadFrame(src []byte) (b *Batch, rest []byte, err error) {
	if len(src) < headerSize+checksumSize {
		return nil, nil, fmt.Errorf("%w: a frame is cut off after %d bytes", ErrCorrupt, len(src))
	}
	if string(src[:versionAt]) != frameMagic {
		return nil, nil, fmt.Errorf("%w: a frame starts with %q, not %q", ErrCorrupt, src[:versionAt], frameMagic)
	}
	end := headerSize + uint64(binary.LittleEndian.Uint32(src[lengthAt:]))
	if size := end + checksumSize; size > uint64(len(src)) {
		return nil, nil, fmt.Errorf("%w: a frame of %d bytes is cut off after %d", ErrCorrupt, size, len(src))
	}
	if crc32.Checksum(src[:end], castagnoli) != binary.LittleEndian.Uint32(src[end:]) {
		return nil, nil, fmt.Errorf("%w: a frame does not match its checksum", ErrCorrupt)
	}
	if version := binary.LittleEndian.Uint32(src[versionAt:]); version != frameVersion {
		return nil, nil, fmt.Errorf("a frame has version %d, and this build reads version %d; upgrade Gale", version, frameVersion)
	}
	if b, err = readIPC(src[headerSize:end]); err != nil {
		return nil, nil, fmt.Errorf("%w: a frame's body: %w", ErrCorrupt, err)
	}
	return b, src[end+checksumSize:], nil
}

func readIPC(stream []byte) (*Batch, error) {
	reader, err := ipc.NewReaderFromMessageReader(&messages{rest: stream})
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	record, err := reader.Read()
	if err != nil {
		return nil, err
	}
	return fromRecord(record) // whose memory is Go's, and so outlives the release
}

// messages is an ipc.MessageReader of a stream in memory. Arrow's own would copy each body before its buffers are copied out of that.
type messages struct{ rest []byte }

func (*messages) Retain()  {}
func (*messages) Release() {}

// Message reads a marker, the size of the metadata, that, and a body of the size that it gives.
func (m *messages) Message() (*ipc.Message, error) {
	const prefixSize = 8
	if len(m.rest) < prefixSize {
		return nil, io.ErrUnexpectedEOF
	}
	size, rest := int64(binary.LittleEndian.Uint32(m.rest[4:])), m.rest[prefixSize:]
	if size == 0 {
		return nil, io.EOF
	}
	if size > int64(len(rest)) {
		return nil, io.ErrUnexpectedEOF
	}
	meta := memory.NewBufferBytes(bytes.Clone(rest[:size])) // the schema's names point into it
	rest = rest[size:]
	size = ipc.NewMessage(meta, memory.NewBufferBytes(nil)).BodyLen()
	if size < 0 || size > int64(len(rest)) {
		return nil, io.ErrUnexpectedEOF
	}
	m.rest = rest[size:]
	return ipc.NewMessage(meta, memory.NewBufferBytes(rest[:size])), nil
}
