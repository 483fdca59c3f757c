package recordbatch

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/segmentio/kafka-go/compress"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/kafka/internal/pool"
)

// Reader reads one partition's part of a fetch response.
type Reader struct {
	buffer *pool.Slice[byte]
	// data has the batches that are still to be read.
	data []byte
	// next is the offset that the last chunk ended at.
	next, end    int64
	transactions transactions
}

// NewReader returns a reader of the records from offset from on, in the batches
// that start below end. The data lies in buffer, which the caller must hold while
// it uses the reader. The list of aborted transactions is sorted in place.
func NewReader(buffer *pool.Slice[byte], data []byte, aborted []Aborted, from, end int64) *Reader {
	return &Reader{buffer: buffer, data: data, next: from, end: end, transactions: newTransactions(aborted)}
}

// Done reports whether every whole batch has been read.
func (r *Reader) Done() bool { return len(r.data) == 0 }

// Step reads whole batches, about one chunk's worth but at least one, and gives
// their chunks to emit, which owns them. An error from emit ends the step. After
// any error, the chunks that were emitted stand and the reader is of no more use.
func (r *Reader) Step(emit func(*Chunk) error) error {
	s := steps.Get().(*step)
	defer s.recycle()
	if err := r.gather(s); err != nil {
		return err
	}
	buffer, data := r.buffer, s.raw
	if s.inflating {
		buffer = s.takeInflated()
		defer buffer.Release()
		data = buffer.S
	}
	return r.cut(s, buffer, data, emit)
}

// step is the working memory of one Step.
type step struct {
	// raw has the batches as they were fetched, and next is the offset after them.
	raw  []byte
	next int64
	// epoch is that of every one of them.
	epoch int32
	// compacted is set if records are missing between or within them.
	compacted bool
	// bodies locates the committed batches' records: in inflated if inflating is
	// set, and else in raw.
	bodies    []body
	inflating bool
	inflated  []byte
	// items and refused are those of the chunk that is being cut.
	items   []batch.Record
	refused []batch.Refusal
}

type body struct {
	header
	start, end int
	tooLarge   bool
}

var steps = sync.Pool{New: func() any { return new(step) }}

func (s *step) recycle() {
	*s = step{bodies: s.bodies[:0], inflated: s.inflated[:0], items: s.items[:0]}
	steps.Put(s)
}

// takeInflated moves the decompressed bytes to a buffer that fits them. Their
// size is not known beforehand, and a few records must not pin a large buffer.
func (s *step) takeInflated() *pool.Slice[byte] {
	const worthKeeping = 8 << 20
	if inflated := s.inflated; len(inflated) > worthKeeping {
		s.inflated = nil
		return pool.Adopt(inflated)
	}
	buffer := pool.Bytes.Get(len(s.inflated))
	copy(buffer.S, s.inflated)
	return buffer
}

// gather checks the step's batches, and decompresses those that are wanted.
func (r *Reader) gather(s *step) error {
	data, at := r.data, 0
	s.next = r.next
	for max(at, len(s.inflated)) < chunkSize && len(r.data) > 0 {
		h, err := readHeader(r.data)
		if err != nil {
			return err
		}
		if h.size == 0 || h.first >= r.end {
			if h.size != 0 && r.end > s.next {
				s.next, s.epoch = r.end, NoEpoch // the end lies in a gap, which may span epochs
				s.compacted = true
			}
			r.data = nil
			break
		}
		if at > 0 && h.epoch != s.epoch {
			break
		}
		s.epoch = h.epoch
		s.compacted = s.compacted || h.first > s.next || h.last >= s.next && h.thinned()
		b := body{header: h, start: at + headerSize, end: at + h.size}
		committed, err := r.transactions.committed(&h, data[b.start:b.end])
		if err != nil {
			return err
		}
		if committed && h.last >= s.next {
			if h.is(codecMask) && !s.inflating && len(s.bodies) > 0 {
				break // the records so far can stay in the fetch buffer
			}
			if err := s.add(b, data); err != nil {
				return err
			}
		}
		at += h.size
		r.data = data[at:]
		s.next = max(s.next, h.last+1)
	}
	s.raw = data[:at]
	return nil
}

// add takes a batch into the step. Producers leave small batches uncompressed;
// among compressed ones those are copied, so as not to make tiny chunks.
func (s *step) add(b body, raw []byte) error {
	s.inflating = s.inflating || b.is(codecMask)
	if s.inflating {
		inflated, err := inflate(s.inflated, raw[b.start:b.end], compress.Compression(b.attributes&codecMask))
		switch {
		case errors.Is(err, errTooLarge):
			b.tooLarge, inflated = true, s.inflated
		case err != nil:
			return b.malformed(err)
		}
		b.start, b.end, s.inflated = len(s.inflated), len(inflated), inflated
	}
	s.bodies = append(s.bodies, b)
	return nil
}

// minRun is the least room for records that are read in one go.
const minRun = 64

// cut reads the records of the step's bodies, which lie in data, into chunks of even size.
func (r *Reader) cut(s *step, buffer *pool.Slice[byte], data []byte, emit func(*Chunk) error) error {
	size := len(data)/max(1, (len(data)+chunkSize/2)/chunkSize) + 1
	start := 0 // of the chunk in data
	flush := func(end int, next int64) error {
		c := &Chunk{
			Next: next, Epoch: s.epoch, Compacted: s.compacted, Cost: end - start + len(s.items)*itemSize,
			buffer: buffer.Hold(), data: data[start:end:end], items: itemPool.Get(len(s.items)), refused: s.refused,
		}
		copy(c.items.S, s.items)
		_, c.size = fitting(s.items, math.MaxInt)
		start, r.next, s.items, s.refused = end, next, s.items[:0], nil
		return emit(c)
	}

	wanted := r.next
	for i := range s.bodies {
		b := &s.bodies[i]
		if b.tooLarge {
			s.refuse(fmt.Errorf("the batch of %d records at offsets %d to %d was not read: %w", b.count, b.first, b.last, errTooLarge))
			s.items = append(s.items, batch.Record{Offset: max(b.first, wanted), Time: nanoseconds(b.time), Key: batch.Null})
			wanted = b.last + 1
			continue
		}
		at, previous := b.start, int64(-1)
		for left := int(b.count); left > 0; {
			had := len(s.items)
			s.items = slices.Grow(s.items, minRun)
			room := s.items[had : had+min(left, cap(s.items)-had)]
			n, end := readPlainRecords(data[start:b.end], at-start, size, &b.header, max(previous, wanted-1), room)
			if n == 0 {
				var ok bool
				if end, ok = readRecord(data[start:b.end], at-start, &b.header, &room[0]); !ok || room[0].Offset <= previous {
					return b.malformed(errRecord)
				}
				n = 1
			}
			item := &room[n-1]
			at = start + end
			previous = item.Offset
			left = left - n
			if item.Offset < wanted {
				continue
			}
			s.items = s.items[:had+n]
			if max(item.Key.Len, item.Value.Len) > batch.MaxRecordSize {
				s.refused = append(s.refused, batch.Refusal{Index: had, Cause: oversized(item)})
			}
			if end >= size {
				if err := flush(at, previous+1); err != nil {
					return err
				}
			}
		}
		if at != b.end {
			return b.malformed(errors.New("it has more records than it says"))
		}
		wanted = b.last + 1
	}
	if s.next == r.next {
		return nil
	}
	return flush(len(data), s.next)
}

// refuse marks the item that is added next.
func (s *step) refuse(cause error) {
	s.refused = append(s.refused, batch.Refusal{Index: len(s.items), Cause: cause})
}
