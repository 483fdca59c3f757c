package main

import (
	"context"
	"fmt"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
)

const runRecords = 4096

type event struct {
	User  string
	Bytes int64
}

func user(n int) string { return fmt.Sprint("user-", n) }

// endless is a source that always has more: it goes round a set of records in which every key occurs.
type endless struct {
	runs []batch.Records
	// run and item are where the next read begins.
	run, item int
}

func newEndless(keys int) *endless {
	e := &endless{}
	for i := range max(keys, runRecords) {
		if i%runRecords == 0 {
			e.runs = append(e.runs, batch.Records{Partition: "generated"})
		}
		r := &e.runs[len(e.runs)-1]
		start := len(r.Data)
		r.Data = fmt.Appendf(r.Data, `{"user":%q,"page":"/articles/%d","bytes":%d}`, user(i%keys), i%977, recordBytes)
		r.Items = append(r.Items, batch.Record{Offset: int64(i), Key: batch.Null, Value: batch.Span{Start: int32(start), Len: int32(len(r.Data) - start)}})
	}
	return e
}

func (*endless) Info() coordinator.SourceInfo {
	return coordinator.SourceInfo{Input: "generated", MaxReaders: 1}
}

func (*endless) Check(context.Context) error { return nil }
func (*endless) Wait(context.Context) error  { return nil }
func (*endless) Close() error                { return nil }

func (e *endless) Open(context.Context, coordinator.Share) (coordinator.Reader, error) { return e, nil }

func (e *endless) Read(_ context.Context, limit coordinator.Limit, emit func(*batch.Records)) (coordinator.Progress, error) {
	for limit.Rows > 0 {
		r := e.runs[e.run]
		end := min(len(r.Items), e.item+limit.Rows)
		r.Items = r.Items[e.item:end]
		e.item = end
		if end == len(e.runs[e.run].Items) {
			e.run, e.item = (e.run+1)%len(e.runs), 0
		}
		limit.Rows -= len(r.Items)
		emit(&r)
	}
	return coordinator.Progress{More: true}, nil
}
