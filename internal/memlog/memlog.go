// Package memlog is a partitioned log in memory, as a source for tests.
package memlog

import (
	"context"
	"io"
	"strconv"
	"sync"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
)

// runLength is small so that even a short test's batch is spread over tasks.
const runLength = 64

// Log keeps every record that was appended. It is safe for concurrent use.
type Log struct {
	name string

	mu         sync.Mutex
	partitions [][]string
	// grown is closed, and replaced, by each append.
	grown chan struct{}
}

// New returns an empty log.
func New(name string, partitions int) *Log {
	return &Log{name: name, partitions: make([][]string, partitions), grown: make(chan struct{})}
}

// Append adds records to a partition.
func (l *Log) Append(partition int, values ...string) *Log {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.partitions[partition] = append(l.partitions[partition], values...)
	close(l.grown)
	l.grown = make(chan struct{})
	return l
}

// Spread deals records out to the partitions in turn.
func (l *Log) Spread(values ...string) *Log {
	for i, value := range values {
		l.Append(i%len(l.partitions), value)
	}
	return l
}

func (l *Log) snapshot() ([][]string, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append([][]string(nil), l.partitions...), l.grown
}

// Bounded returns a source that stops at the log's end.
func (l *Log) Bounded() coordinator.Source { return source{l, true} }

// Follow returns a source with no end.
func (l *Log) Follow() coordinator.Source { return source{l, false} }

type source struct {
	log     *Log
	bounded bool
}

func (s source) Info() coordinator.SourceInfo {
	return coordinator.SourceInfo{Input: "log " + s.log.name, Bounded: s.bounded}
}

func (source) Check(context.Context) error { return nil }

func (s source) Open(_ context.Context, share coordinator.Share) (coordinator.Reader, error) {
	r := &reader{source: s, share: share}
	r.partitions, _ = s.log.snapshot()
	r.next = make([]int, len(r.partitions))
	for p := range r.next {
		if position, ok := share.From[strconv.Itoa(p)]; ok {
			var err error
			if r.next[p], err = strconv.Atoi(string(position)); err != nil {
				return nil, err
			}
		}
	}
	return r, nil
}

type reader struct {
	source
	share      coordinator.Share
	partitions [][]string
	next       []int
	turn       int
}

// backlog returns the next of the share's partitions that has unread records, or -1.
func (r *reader) backlog() int {
	for i := range r.partitions {
		if p := (r.turn + i) % len(r.partitions); p%r.share.Tasks == r.share.Task && r.next[p] < len(r.partitions[p]) {
			return p
		}
	}
	return -1
}

func (r *reader) Wait(ctx context.Context) error {
	for r.backlog() < 0 {
		if r.bounded {
			return io.EOF
		}
		var grown <-chan struct{}
		if r.partitions, grown = r.log.snapshot(); r.backlog() >= 0 {
			break
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (r *reader) Read(_ context.Context, limit coordinator.Limit, emit func(*batch.Records)) (coordinator.Progress, error) {
	moved := coordinator.Positions{}
	for p := r.backlog(); p >= 0 && limit.Rows > 0 && limit.Bytes > 0; p = r.backlog() {
		records := &batch.Records{Partition: r.log.name + "/" + strconv.Itoa(p)}
		for ; r.next[p] < len(r.partitions[p]) && len(records.Items) < runLength && limit.Rows > 0 && limit.Bytes > 0; r.next[p]++ {
			value := r.partitions[p][r.next[p]]
			span := batch.Span{Start: int32(len(records.Data)), Len: int32(len(value))}
			records.Data = append(records.Data, value...)
			records.Items = append(records.Items, batch.Record{Offset: int64(r.next[p]), Key: batch.Null, Value: span})
			limit.Rows, limit.Bytes = limit.Rows-1, limit.Bytes-len(value)
		}
		emit(records)
		moved[strconv.Itoa(p)], r.turn = []byte(strconv.Itoa(r.next[p])), p+1
	}
	return coordinator.Progress{Moved: moved, More: r.backlog() >= 0}, nil
}

func (*reader) Close() error { return nil }
