package recordbatch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/segmentio/kafka-go/compress"
)

// maxDecompressed is the most that one batch may decompress to. It does not
// follow the budget, since a job's answer must not depend on that.
const maxDecompressed = 128 << 20

var (
	errTooLarge = fmt.Errorf("it decompresses to more than %d MiB", maxDecompressed>>20)
	errNoRoom   = errors.New("the buffer is full")
)

// decompress appends a batch's body to dst, and fails rather than pass its capacity. kafka-go's readers
// of snappy and zstd allocate whatever their input asks for, so those two go straight to the library underneath.
func decompress(dst, body []byte, codec compress.Compression) ([]byte, error) {
	switch codec {
	case compress.None:
		if len(body) > cap(dst)-len(dst) {
			return nil, errNoRoom
		}
		return append(dst, body...), nil
	case compress.Gzip, compress.Lz4:
		stream := codec.Codec().NewReader(bytes.NewReader(body))
		defer func() { _ = stream.Close() }() // only hands the reader back to its pool
		return readToEnd(dst, stream)
	case compress.Snappy:
		return decompressSnappy(dst, body)
	case compress.Zstd:
		return decompressZstd(dst, body)
	}
	return nil, unknownCodec(codec)
}

func unknownCodec(codec compress.Compression) error {
	return fmt.Errorf("its compression codec %d is unknown", codec)
}

func readToEnd(dst []byte, stream io.Reader) ([]byte, error) {
	for len(dst) < cap(dst) {
		n, err := stream.Read(dst[len(dst):cap(dst)])
		dst = dst[:len(dst)+n]
		if err == io.EOF { // a wrapped EOF is a body that was cut off
			return dst, nil
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, errNoRoom
}

// zstdDecoder serves concurrent calls of DecodeAll, and starts no goroutine. It has
// no window of its own: it looks back in the buffer that it writes to.
var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(maxDecompressed), zstd.WithDecodeAllCapLimit(true))
})

func decompressZstd(dst, body []byte) ([]byte, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	out, err := decoder.DecodeAll(body, dst)
	if cap(out) != cap(dst) {
		return nil, errNoRoom // it moved to a larger buffer
	}
	return out, err
}

// snappyBlocks is a body of one bare block, as librdkafka writes, or the
// blocks of snappy-java's framing, each after its length.
type snappyBlocks struct {
	rest   []byte
	framed bool
}

func newSnappyBlocks(body []byte) snappyBlocks {
	const framing, framingSize = "\x82SNAPPY\x00", 16
	if len(body) < framingSize || !bytes.HasPrefix(body, []byte(framing)) {
		return snappyBlocks{rest: body}
	}
	return snappyBlocks{rest: body[framingSize:], framed: true}
}

// next returns a block and its decompressed size, or io.EOF after the last.
func (s *snappyBlocks) next() (block []byte, size int, err error) {
	switch {
	case len(s.rest) == 0:
		return nil, 0, io.EOF
	case !s.framed:
		block = s.rest
		s.rest = nil
	case len(s.rest) < 4 || int64(binary.BigEndian.Uint32(s.rest)) > int64(len(s.rest)-4):
		return nil, 0, io.ErrUnexpectedEOF
	default:
		end := 4 + int(binary.BigEndian.Uint32(s.rest))
		block = s.rest[4:end]
		s.rest = s.rest[end:]
	}
	size, err = s2.DecodedLen(block)
	return block, size, err
}

func decompressSnappy(dst, body []byte) ([]byte, error) {
	blocks := newSnappyBlocks(body)
	for len(blocks.rest) > 0 {
		block, size, err := blocks.next()
		if err != nil {
			return nil, err
		}
		if size > cap(dst)-len(dst) {
			return nil, errNoRoom
		}
		if _, err := s2.Decode(dst[len(dst):len(dst)+size], block); err != nil {
			return nil, err
		}
		dst = dst[:len(dst)+size]
	}
	return dst, nil
}

// snappyReader decompresses a block at a time.
type snappyReader struct {
	blocks snappyBlocks
	block  []byte
	// taken is how much of the block has been read.
	taken int
}

func (s *snappyReader) reset(body []byte) {
	*s = snappyReader{blocks: newSnappyBlocks(body), block: s.block[:0]}
}

func (s *snappyReader) Read(p []byte) (int, error) {
	for s.taken == len(s.block) {
		block, size, err := s.blocks.next()
		if err != nil {
			return 0, err
		}
		if size > maxDecompressed {
			return 0, errTooLarge
		}
		s.block = slices.Grow(s.block[:0], size)[:size]
		s.taken = 0
		if _, err := s2.Decode(s.block, block); err != nil {
			return 0, err
		}
	}
	n := copy(p, s.block[s.taken:])
	s.taken += n
	return n, nil
}
