package recordbatch

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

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
func (r *Reader) Step(ctx context.Context, decompressors *Decompressors, emit func(*Chunk) error) error {
	s := steps.Get().(*step)
	defer s.recycle()
	s.decompressors = decompressors
	if err := r.gather(ctx, s); err != nil {
		return err
	}
	switch {
	case s.streamed:
		return r.stream(ctx, s, emit)
	case s.decompressor != nil:
		return r.cut(s, s.decompressor.out, emit)
	default:
		return r.cut(s, s.raw, emit)
	}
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
	// bodies locates the committed batches' records: in the decompressor's buffer if the
	// step has borrowed one, and else in raw.
	bodies        []body
	decompressors *Decompressors
	decompressor  *decompressor
	// streamed is set if there is one body, which the decompressor could not take. It lies in raw.
	streamed bool
	// items and refused are those of the chunk that is being cut.
	items   []batch.Record
	refused []batch.Refusal
}

type body struct {
	header
	start, end int
	// previous is the offset of the batch's record before start, or -1.
	previous int64
	tooLarge bool
}

var steps = sync.Pool{New: func() any { return new(step) }}

func (s *step) recycle() {
	if d := s.decompressor; d != nil {
		d.out = d.out[:0]
		s.decompressors.idle <- d
	}
	*s = step{bodies: s.bodies[:0], items: s.items[:0]}
	steps.Put(s)
}

// full reports whether a step that has passed so many fetched bytes has a chunk's worth.
func (s *step) full(fetched int) bool {
	return s.streamed || fetched >= chunkSize || s.decompressor != nil && len(s.decompressor.out) >= chunkSize
}

// gather checks the step's batches, and decompresses those that are wanted.
func (r *Reader) gather(ctx context.Context, s *step) error {
	data, at := r.data, 0
	s.next = r.next
	for !s.full(at) && len(r.data) > 0 {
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
		b := body{header: h, start: at + headerSize, end: at + h.size, previous: -1}
		committed, err := r.transactions.committed(&h, data[b.start:b.end])
		if err != nil {
			return err
		}
		if committed && h.last >= s.next {
			added, err := s.add(ctx, b, data)
			if err != nil {
				return err
			}
			if !added {
				break
			}
		}
		at += h.size
		r.data = data[at:]
		s.next = max(s.next, h.last+1)
	}
	s.raw = data[:at]
	return nil
}

// add takes a batch into the step, unless it must begin the next. Producers leave small
// batches uncompressed; among compressed ones those are copied, so as not to make tiny chunks.
func (s *step) add(ctx context.Context, b body, raw []byte) (added bool, err error) {
	first := len(s.bodies) == 0
	if b.is(codecMask) && s.decompressor == nil {
		if !first {
			return false, nil // the records so far can stay in the fetch buffer
		}
		s.decompressor, err = s.decompressors.idle.borrow(ctx)
		if err != nil {
			return false, err
		}
	}
	if d := s.decompressor; d != nil {
		start := len(d.out)
		switch {
		case d.add(raw[b.start:b.end], b.codec()):
			b.start, b.end = start, len(d.out)
		case first:
			s.streamed = true
		default:
			return false, nil
		}
	}
	s.bodies = append(s.bodies, b)
	return true, nil
}

// minRun is the least room for records that are read in one go.
const minRun = 64

// cut reads the records of the step's bodies, which lie in data, into chunks of even size.
func (r *Reader) cut(s *step, data []byte, emit func(*Chunk) error) error {
	size := len(data)/max(1, (len(data)+chunkSize/2)/chunkSize) + 1
	start := 0 // of the chunk in data
	flush := func(end int, next int64) error {
		c := r.newChunk(s, data[start:end:end], next)
		start = end
		r.next = next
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
		at, previous := b.start, b.previous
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
			left -= n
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
			return b.malformed(errMoreRecords)
		}
		wanted = b.last + 1
	}
	if s.next == r.next {
		return nil
	}
	return flush(len(data), s.next)
}

// newChunk takes the step's items, whose spans index data.
func (r *Reader) newChunk(s *step, data []byte, next int64) *Chunk {
	c := &Chunk{Next: next, Epoch: s.epoch, Compacted: s.compacted, items: itemPool.Get(len(s.items)), refused: s.refused}
	copy(c.items.S, s.items)
	_, c.size = fitting(s.items, math.MaxInt)
	s.items = s.items[:0]
	s.refused = nil

	c.Cost = cap(c.items.S) * itemSize
	if s.decompressor == nil {
		c.buffer = r.buffer.Hold()
		c.data = data
		c.Cost += len(data)
		return c
	}
	c.copyOut(data)
	c.Cost += cap(c.buffer.S)
	return c
}

// refuse marks the item that is added next.
func (s *step) refuse(cause error) {
	s.refused = append(s.refused, batch.Refusal{Index: len(s.items), Cause: cause})
}
