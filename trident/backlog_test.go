package trident_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/trident"
)

// bottomless is a source that always has more: it makes up one line as often as it is asked.
type bottomless struct {
	line string
	read atomic.Int64
}

func (*bottomless) Info() coordinator.SourceInfo { return coordinator.SourceInfo{Input: "no end"} }
func (*bottomless) Check(context.Context) error  { return nil }
func (*bottomless) Wait(context.Context) error   { return nil }
func (*bottomless) Close() error                 { return nil }

func (b *bottomless) Open(context.Context, coordinator.Share) (coordinator.Reader, error) {
	return b, nil
}

func (b *bottomless) Read(_ context.Context, limit coordinator.Limit, emit func(*batch.Records)) (coordinator.Progress, error) {
	size := len(b.line)
	n := min(limit.Rows, (limit.Bytes+size-1)/size)
	b.read.Add(int64(n))
	emit(&batch.Records{Data: []byte(strings.Repeat(b.line, n)), Items: lo.Times(n, func(i int) batch.Record {
		return batch.Record{Key: batch.Null, Value: batch.Span{Start: int32(i * size), Len: int32(size)}}
	})})
	return coordinator.Progress{Moved: coordinator.Positions{"all": {1}}, More: true}, nil
}

// Each commit is held up until all else in the job has gone as far as it can.
func TestEndlessBacklogIsReadOnlyThreeBatchesAhead(t *testing.T) {
	const perBatch, commits = 900, 30
	text := line("a", 1)
	for name, config := range map[string]trident.Config{
		"rows":  {BatchRows: perBatch, Parallelism: 3},
		"bytes": {BatchBytes: perBatch * len(text), Parallelism: 3},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				held, source := make(chan struct{}), &bottomless{line: text}
				watchSteps(t, func(step string, _ int) error {
					if step == "commit/before" {
						<-held
					}
					return nil
				})
				topology, _ := byUser(source)
				job := start(t, topology, config)
				defer close(held)
				var ahead int64
				for range commits {
					before := job.Stats().Records
					held <- struct{}{}
					synctest.Wait()
					now := job.Stats().Records
					if now-before > perBatch {
						t.Fatalf("a batch had %d rows; the cap is %d", now-before, perBatch)
					}
					ahead = max(ahead, source.read.Load()-now)
				}
				equal(t, ahead, 3*perBatch)
			})
		})
	}
}
