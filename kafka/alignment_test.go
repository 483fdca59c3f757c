package kafka

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/test/kafkatest"
	"github.com/galestream/gale/trident"
)

// leastMemory gives a source the smallest budget, whatever the job has.
type leastMemory struct {
	coordinator.Source
	budget coordinator.Budget
}

func (s *leastMemory) Open(ctx context.Context, share coordinator.Share) (coordinator.Reader, error) {
	share.Budget = &s.budget
	return s.Source.Open(ctx, share)
}

// Both partitions have as many records, but all of the dense one's come before the sparse one's second.
func TestJobPausesAPartitionThatRunsAhead(t *testing.T) {
	t.Parallel()
	// From one of the dense partition's records to the other, the queue has drained and it still has a backlog.
	const each, from, to = 2000, 800, 1400
	b := kafkatest.New(t)
	in := b.Topic(2)
	padding := strings.Repeat(" ", 20_000)
	for partition, shop := range []string{"dense", "sparse"} {
		gap := []int{1, each}[partition]
		sales := lo.Times(each, func(i int) string { return saleAt(i, shop, i*gap) + padding })
		b.Send(kafkatest.Records(in, int32(partition), sales...), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	}
	for _, readers := range []int{1, 2} {
		var sparse, atFrom, atTo atomic.Int64
		topology := trident.New("aligned")
		topology.Stream("in", &leastMemory{Source: Topic(b.Addrs(), in, StopAtEnd())}, format.JSON[sale]()).EventTime("time", 0).
			Each(ops.Where(func(s sale) bool {
				switch {
				case s.Shop == "sparse":
					sparse.Add(1)
				case s.ID == from:
					atFrom.Store(sparse.Load())
				case s.ID == to:
					atTo.Store(sparse.Load())
				}
				return true
			})).GroupBy("shop").Window(ops.Tumbling(time.Hour)).PersistentAggregate("hours", ops.Count())
		job := startJob(t, topology, trident.Config{Dir: t.TempDir(), Parallelism: readers, BatchRows: 40})
		must(t, job.Wait())
		same(t, "records", job.Stats().Records, 2*each)
		same(t, "late rows", job.Stats().Late, 0)
		if read := atTo.Load() - atFrom.Load(); read > (to-from)/2 {
			t.Errorf("with %d readers, %d of the sparse partition's records were read beside %d of the dense one's", readers, read, to-from)
		}
	}
}
