package writer

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/galestream/gale/kafka/internal/recordbatch"
	"github.com/galestream/gale/kafka/internal/wire"
)

// Transaction has a writer write inside transactions that its caller begins and ends.
type Transaction struct {
	// ID is the transactional id, and Producer what InitProducerID last returned
	// for it. No other writer may have written to the topic as that producer.
	ID       string
	Producer recordbatch.Producer
	// Enlist adds partitions to the open transaction. It is called before each
	// write sends anything, and again after an error that is not permanent.
	Enlist func(ctx context.Context, partitions []int32) error
}

// ErrBroken ends a transactional writer that was fenced, or that no longer knows
// what a broker has of it. The caller calls InitProducerID, which aborts the
// transaction, and opens a new writer.
var ErrBroken = errors.New("the transaction cannot go on")

// sequences numbers each partition's records.
type sequences struct {
	transactional bool
	// fresh is the producer for a partition that is not in next. No such partition
	// has been written under it. It is nil when one has to be asked for.
	fresh *recordbatch.Producer
	next  map[int32]recordbatch.Stamp
	// starts has the first offset written to each partition since TakeStarts. It is nil outside transactions.
	starts map[int32]int64
	// broken wraps ErrBroken.
	broken error
}

func newSequences(t *Transaction) sequences {
	s := sequences{transactional: t != nil, next: map[int32]recordbatch.Stamp{}}
	if t != nil {
		s.fresh = new(t.Producer)
		s.starts = map[int32]int64{}
	}
	return s
}

// stamp returns the producer and sequence of a partition's next batch.
func (s *sequences) stamp(ctx context.Context, client *wire.Client, partition int32) (recordbatch.Stamp, error) {
	if stamp, ok := s.next[partition]; ok {
		return stamp, nil
	}
	if s.fresh == nil {
		producer, err := client.NewProducer(ctx)
		if err != nil {
			return recordbatch.Stamp{}, fmt.Errorf("get a producer id: %w", err)
		}
		s.fresh = &producer
	}
	s.next[partition] = recordbatch.Stamp{Producer: *s.fresh, Transactional: s.transactional}
	return s.next[partition], nil
}

// advance moves past a batch that was written. Sequences wrap round to 0.
func (s *sequences) advance(partition int32, records int) {
	stamp := s.next[partition]
	stamp.Sequence = (stamp.Sequence + int32(records)) & math.MaxInt32
	s.next[partition] = stamp
}

func (s *sequences) noteStart(partition int32, offset int64) {
	if _, noted := s.starts[partition]; !noted && s.transactional {
		s.starts[partition] = offset
	}
}

// TakeStarts returns the offset of the first record that a transactional writer
// has written to each partition since the last call.
func (s *sequences) TakeStarts() (map[int32]int64, error) {
	starts := s.starts
	s.starts = map[int32]int64{}
	for partition, offset := range starts {
		// A broker that drops a copy of a batch need not say where the first is.
		if offset < 0 {
			return nil, fmt.Errorf("%w: partition %d did not say where it put the records", ErrBroken, partition)
		}
	}
	return starts, nil
}

// forfeit gives up a partition's sequence, when the broker's count may differ.
// To use it again could have new records dropped as copies. The other partitions
// keep their producer, as their batches under way rely on it.
func (s *sequences) forfeit(partition int32, cause error) {
	if s.transactional {
		if s.broken == nil {
			s.broken = fmt.Errorf("%w: %w", ErrBroken, cause)
		}
		return
	}
	if s.fresh != nil && *s.fresh == s.next[partition].Producer {
		s.fresh = nil
	}
	delete(s.next, partition)
}
