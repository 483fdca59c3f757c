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

// maxInflated is the most that one batch may decompress to.
const maxInflated = 128 << 20

var errTooLarge = fmt.Errorf("it decompresses to more than %d MiB", maxInflated>>20)

// inflate appends a batch's decompressed body to dst. kafka-go's readers of
// snappy and zstd allocate whatever their input asks for, so those two go
// straight to the library underneath.
func inflate(dst, body []byte, codec compress.Compression) ([]byte, error) {
	switch codec {
	case compress.None:
		return append(dst, body...), nil
	case compress.Gzip, compress.Lz4:
		return inflateStream(dst, body, codec.Codec())
	case compress.Snappy:
		return inflateSnappy(dst, body)
	case compress.Zstd:
		return inflateZstd(dst, body)
	}
	return nil, fmt.Errorf("its compression codec %d is unknown", codec)
}

func inflateStream(dst, body []byte, codec compress.Codec) ([]byte, error) {
	stream := codec.NewReader(bytes.NewReader(body))
	out := bytes.NewBuffer(dst)
	n, err := out.ReadFrom(io.LimitReader(stream, maxInflated+1))
	_ = stream.Close() // only hands the reader back to its pool
	if n > maxInflated {
		return nil, errTooLarge
	}
	return out.Bytes(), err
}

// inflateSnappy takes one bare block, as librdkafka writes, or the blocks of
// snappy-java's framing, each after its length.
func inflateSnappy(dst, body []byte) ([]byte, error) {
	const framing, framingSize = "\x82SNAPPY\x00", 16
	limit := len(dst) + maxInflated
	if len(body) < framingSize || !bytes.HasPrefix(body, []byte(framing)) {
		return inflateSnappyBlock(dst, body, limit)
	}
	for body = body[framingSize:]; len(body) > 0; {
		if len(body) < 4 || int64(binary.BigEndian.Uint32(body)) > int64(len(body)-4) {
			return nil, io.ErrUnexpectedEOF
		}
		end := 4 + int(binary.BigEndian.Uint32(body))
		var err error
		if dst, err = inflateSnappyBlock(dst, body[4:end], limit); err != nil {
			return nil, err
		}
		body = body[end:]
	}
	return dst, nil
}

func inflateSnappyBlock(dst, block []byte, limit int) ([]byte, error) {
	n, err := s2.DecodedLen(block)
	if err != nil {
		return nil, err
	}
	if n > limit-len(dst) {
		return nil, errTooLarge
	}
	start := len(dst)
	dst = slices.Grow(dst, n)[:start+n]
	_, err = s2.Decode(dst[start:], block)
	return dst, err
}

// zstdDecoder serves concurrent calls of DecodeAll, and starts no goroutine.
var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(maxInflated))
})

func inflateZstd(dst, body []byte) ([]byte, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	dst, err = decoder.DecodeAll(body, dst)
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return nil, errTooLarge
	}
	return dst, err
}
