package main

import (
	"context"
	"encoding/json"
	"sort"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
)

const (
	partition = "generated"
	// pace is how often new views are handed over.
	pace = 100 * time.Millisecond
	// After a longer stop than this, the stream goes on from then, with no view left out.
	maxBacklog = 3 * time.Second
	// chunkBytes is about how much a decoding task should get at once.
	chunkBytes = 256 << 10
)

// traffic is a source of generated views. As with any source, exact counts need
// only that it can read again from a position that the job has stored.
type traffic struct{}

type position struct {
	Next   int64
	Origin time.Time
}

func (traffic) Info() coordinator.SourceInfo {
	return coordinator.SourceInfo{Input: "generated page views", MaxReaders: 1, LagUnit: "records"}
}

func (traffic) Check(context.Context) error { return nil }

func (traffic) Open(_ context.Context, share coordinator.Share) (coordinator.Reader, error) {
	from := position{Origin: time.Now()}
	if stored := share.From[partition]; stored != nil {
		if err := json.Unmarshal(stored, &from); err != nil {
			return nil, coordinator.Permanent(err)
		}
	}
	backlog := time.Since(from.Origin) - offsetOf(from.Next)
	r := &reader{origin: from.Origin.Add(max(0, backlog-maxBacklog))}
	r.next.Store(from.Next)
	return r, nil
}

type reader struct {
	origin time.Time
	next   atomic.Int64 // Lag reads it from other goroutines
}

// Lag returns the number of views that have happened and have not been read.
func (r *reader) Lag() int64 {
	next, now := r.next.Load(), time.Since(r.origin)
	return int64(sort.Search(1<<30, func(i int) bool { return offsetOf(next+int64(i)) > now }))
}

func (r *reader) Wait(ctx context.Context) error {
	select {
	case <-time.After(time.Until(r.origin.Add(offsetOf(r.next.Load()) + pace))):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *reader) Read(_ context.Context, limit coordinator.Limit, emit func(*batch.Records)) (coordinator.Progress, error) {
	n := r.next.Load()
	due := n + r.Lag()
	end := min(due, n+int64(limit.Rows))
	for room := limit.Bytes; n < end && room > 0; {
		records := &batch.Records{Partition: partition}
		for ; n < end && len(records.Data) < min(room, chunkBytes); n++ {
			start := len(records.Data)
			records.Data = appendView(records.Data, n, r.origin)
			value := batch.Span{Start: int32(start), Len: int32(len(records.Data) - start)}
			records.Items = append(records.Items, batch.Record{Offset: n, Key: batch.Null, Value: value})
		}
		room -= len(records.Data)
		emit(records)
	}
	r.next.Store(n)
	moved, err := json.Marshal(position{n, r.origin})
	return coordinator.Progress{Moved: coordinator.Positions{partition: moved}, More: n < due}, err
}

func (r *reader) Partitions() []coordinator.Partition {
	return []coordinator.Partition{{Name: partition}}
}

func (r *reader) Close() error { return nil }
