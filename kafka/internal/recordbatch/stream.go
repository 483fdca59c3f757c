package recordbatch

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
	"github.com/segmentio/kafka-go/compress"

	"github.com/galestream/gale/batch"
)

// streamer decompresses a batch that is too large for a decompressor's buffer. It keeps only what the
// codec looks back at: zstd's window, which is 8 MiB or less at the usual levels, or a block of snappy.
type streamer struct {
	zstd   *zstd.Decoder
	snappy snappyReader
}

// open returns a reader of a body, which must be closed before the next is opened.
func (s *streamer) open(body []byte, codec compress.Compression) (io.ReadCloser, error) {
	switch codec {
	case compress.Gzip, compress.Lz4:
		return codec.Codec().NewReader(bytes.NewReader(body)), nil
	case compress.Snappy:
		s.snappy.reset(body)
		return io.NopCloser(&s.snappy), nil
	case compress.Zstd:
		if s.zstd == nil {
			// With a concurrency of 1 it starts no goroutine, and so needs no Close.
			decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxDecompressed))
			if err != nil {
				return nil, err
			}
			s.zstd = decoder
		}
		return io.NopCloser(s.zstd), s.zstd.Reset(bytes.NewReader(body))
	default:
		return nil, unknownCodec(codec)
	}
}

// measure returns the size of a decompressed body, or errTooLarge as soon as it has passed the limit.
func (s *streamer) measure(body []byte, codec compress.Compression) (int, error) {
	stream, err := s.open(body, codec)
	if err != nil {
		return 0, err
	}
	defer func() { _ = stream.Close() }()
	size, err := io.Copy(io.Discard, io.LimitReader(stream, maxDecompressed+1))
	if size > maxDecompressed || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return 0, errTooLarge
	}
	return int(size), err
}

// stream reads a step's one batch a chunk at a time. It decompresses it twice, since a batch that is
// past the limit is refused as a whole, and that must be known before any of its records is handed over.
func (r *Reader) stream(ctx context.Context, s *step, emit func(*Chunk) error) error {
	streamer, err := s.decompressors.streamer.borrow(ctx)
	if err != nil {
		return err
	}
	defer func() { s.decompressors.streamer <- streamer }()

	b := &s.bodies[0]
	compressed := s.raw[b.start:b.end]
	size, err := streamer.measure(compressed, b.codec())
	if errors.Is(err, errTooLarge) {
		b.tooLarge = true
		return r.cut(s, nil, emit)
	}
	if err != nil {
		return b.malformed(err)
	}
	stream, err := streamer.open(compressed, b.codec())
	if err != nil {
		return b.malformed(err)
	}
	defer func() { _ = stream.Close() }()

	records := recordStream{in: bufio.NewReader(stream), bytesLeft: size, recordsLeft: b.count}
	afterBatch := s.next
	// Each piece goes to cut as if it were the batch.
	for records.recordsLeft > 0 {
		piece, count, last, err := records.nextPiece(s.decompressor.out[:0], &b.header)
		if err != nil {
			return b.malformed(err)
		}
		b.start, b.end = 0, len(piece)
		b.count = count
		s.next = max(r.next, last+1)
		if records.recordsLeft == 0 {
			s.next = afterBatch
		}
		if err := r.cut(s, piece, emit); err != nil {
			return err
		}
		b.previous = last
	}
	return nil
}

// recordStream splits a decompressed body between its records.
type recordStream struct {
	in          *bufio.Reader
	bytesLeft   int
	recordsLeft int32
}

// nextPiece appends about a chunk's worth of whole records to dst. It also returns their number and the last one's offset.
func (s *recordStream) nextPiece(dst []byte, h *header) (piece []byte, count int32, last int64, err error) {
	lastStart := 0
	for s.recordsLeft > 0 && len(dst) < chunkSize {
		// A short peek is no fault: the last record may have fewer bytes.
		start, _ := s.in.Peek(binary.MaxVarintLen64)
		length, afterLength := varint(start, 0)
		if afterLength < 0 || length < 1 || length > int64(s.bytesLeft-afterLength) {
			return nil, 0, 0, errRecord
		}
		size := afterLength + int(length)
		lastStart = len(dst)
		dst = slices.Grow(dst, size)[:lastStart+size]
		if _, err := io.ReadFull(s.in, dst[lastStart:]); err != nil {
			return nil, 0, 0, err
		}
		s.bytesLeft -= size
		s.recordsLeft--
		count++
	}
	if s.recordsLeft == 0 && s.bytesLeft > 0 {
		return nil, 0, 0, errMoreRecords
	}
	var item batch.Record
	if _, ok := readRecord(dst, lastStart, h, &item); !ok {
		return nil, 0, 0, errRecord
	}
	return dst, count, item.Offset, nil
}
