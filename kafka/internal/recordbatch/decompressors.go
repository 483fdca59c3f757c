package recordbatch

import (
	"context"

	"github.com/segmentio/kafka-go/compress"
)

const (
	// A decompressor's buffer has the first size until a batch needs the second.
	// A batch that does not fit that either is streamed.
	smallBuffer = 1<<20 + 2*chunkSize
	largeBuffer = 8 << 20

	// DecompressorSize is the most that a decompressor holds: its buffer, and its codec's
	// own memory. Of that lz4 has the most, with two blocks of up to 4 MiB.
	DecompressorSize = largeBuffer + 8<<20
)

// Decompressors bounds the memory of all the readers that share it. It lets a fixed number of
// steps decompress at a time, and one of them stream. It takes no memory until it is used.
type Decompressors struct {
	idle     slots[decompressor]
	streamer slots[streamer]
}

// NewDecompressors returns n of them.
func NewDecompressors(n int) *Decompressors {
	return &Decompressors{idle: newSlots[decompressor](n), streamer: newSlots[streamer](1)}
}

// slots lends values to those who wait for one, in turn. A borrower sends its value back.
type slots[T any] chan *T

func newSlots[T any](n int) slots[T] {
	s := make(slots[T], n)
	for range n {
		s <- new(T)
	}
	return s
}

func (s slots[T]) borrow(ctx context.Context) (*T, error) {
	select {
	case value := <-s:
		return value, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// decompressor collects the bodies of one step's batches.
type decompressor struct{ out []byte }

// add appends a batch's decompressed body to out, and reports whether it could. It may fail because
// the body does not fit or because it is malformed, which not every codec tells apart.
func (d *decompressor) add(body []byte, codec compress.Compression) bool {
	if d.out == nil {
		d.out = make([]byte, 0, smallBuffer)
	}
	out, err := decompress(d.out, body, codec)
	if err != nil && cap(d.out) < largeBuffer {
		d.out = append(make([]byte, 0, largeBuffer), d.out...)
		out, err = decompress(d.out, body, codec)
	}
	if err != nil {
		return false
	}
	d.out = d.out[:len(out)]
	return true
}
