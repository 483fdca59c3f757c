package tridenttest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/memlog"
)

// Input stands in for a topic or a file. A struct T is fed as the JSON that
// [format.JSON] reads into a T, with the key, headers and time that its tags name.
// A string is fed as it is, which suits text and broken records.
type Input[T any] struct {
	h   *Harness
	log *memlog.Log
}

// NewInput returns an empty input with some partitions.
func NewInput[T any](h *Harness, partitions int) *Input[T] {
	h.inputs++
	log := memlog.New(fmt.Sprint("input", h.inputs), partitions)
	log.Now = h.Now
	return &Input[T]{h: h, log: log}
}

// Source returns the input as a source. It has no end until [Harness.Finish].
func (in *Input[T]) Source() coordinator.Source { return source{in.h, in.log} }

// Feed appends rows to the first partition, as one batch unless that would pass the job's caps.
func (in *Input[T]) Feed(rows ...T) {
	in.h.tb.Helper()
	in.FeedTo(0, rows...)
}

// FeedTo is like Feed, for any partition.
func (in *Input[T]) FeedTo(partition int, rows ...T) {
	in.h.tb.Helper()
	if text, ok := any(rows).([]string); ok {
		in.FeedRaw(partition, text...)
		return
	}
	records, err := format.RecordsOf(rows)
	in.h.must(err)
	added := make([]memlog.Record, len(records))
	for i, r := range records {
		added[i] = memlog.Record{Partition: partition, Key: r.Key, Value: r.Value, Time: nanos(r.Time), Headers: r.Headers}
	}
	in.log.Add(added...)
	in.h.settle()
}

// FeedRaw appends records as they are.
func (in *Input[T]) FeedRaw(partition int, values ...string) {
	in.h.tb.Helper()
	in.log.Append(partition, values...)
	in.h.settle()
}

// Record is a record with all that a Kafka record has. Its offset is its place in the partition, from 0.
type Record struct {
	Partition int
	// A nil Key is none, and a nil Value makes it a tombstone.
	Key, Value []byte
	// Time is the source's own stamp, or zero for none.
	Time    time.Time
	Headers map[string]string
}

// FeedRecords appends records that have keys, times or headers. Their topic is input1
// for the harness's first input, input2 for the second, and so on.
func (in *Input[T]) FeedRecords(records ...Record) {
	in.h.tb.Helper()
	added := make([]memlog.Record, len(records))
	for i, r := range records {
		added[i] = memlog.Record{Partition: r.Partition, Key: r.Key, Value: r.Value, Time: nanos(r.Time)}
		for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
			added[i].Headers = added[i].Headers.Append(name, []byte(r.Headers[name]))
		}
	}
	in.log.Add(added...)
	in.h.settle()
}

// Delete appends a tombstone for a key to a partition.
func (in *Input[T]) Delete(partition int, key string) {
	in.h.tb.Helper()
	in.log.Add(memlog.Record{Partition: partition, Key: []byte(key)})
	in.h.settle()
}

// Remove appends to the first partition, as one batch, a tombstone for each of some rows of a table. Only their keys matter,
// and the tombstones have the time of the job's clock.
// A row is updated by feeding it again.
func (in *Input[T]) Remove(rows ...T) {
	in.h.tb.Helper()
	records, err := format.RecordsOf(rows)
	in.h.must(err)
	added := make([]memlog.Record, len(records))
	for i, r := range records {
		added[i].Key = r.Key
		added[i].Time = nanos(in.h.Now())
		if r.Key == nil {
			added[i].Key = r.Value // an object that has the key's fields serves as one
		}
	}
	in.log.Add(added...)
	in.h.settle()
}

// nanos returns a record's time as a source gives it.
func nanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

type source struct {
	h   *Harness
	log *memlog.Log
}

func (s source) current() coordinator.Source {
	if s.h.ended {
		return s.log.Bounded()
	}
	return s.log.Follow()
}

func (s source) Info() coordinator.SourceInfo { return s.current().Info() }
func (source) Check(context.Context) error    { return nil }

func (s source) Open(ctx context.Context, share coordinator.Share) (coordinator.Reader, error) {
	return s.current().Open(ctx, share)
}
