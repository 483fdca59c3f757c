package writer

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/galestream/gale/internal/backoff"
	"github.com/galestream/gale/kafka/internal/recordbatch"
	"github.com/galestream/gale/test/kafkatest"
)

// settled repeats a request to the transaction coordinator while that is busy.
func settled(t *testing.T, ask func(context.Context) (code int16, err error)) {
	t.Helper()
	for ctx := deadline(t); ; {
		code, err := ask(ctx)
		must(t, err)
		err = kerr.ErrorForCode(code)
		if busy := kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions); !busy || !backoff.Sleep(ctx, 20*time.Millisecond) {
			must(t, err)
			return
		}
	}
}

// franz-go speaks to the coordinator, at versions that leave the epoch alone from one transaction to the next.
func TestWritesInsideTransactions(t *testing.T) {
	b := kafkatest.New(t)
	topic, id, client := b.Topic(2), kafkatest.Name(), b.Client(kgo.MaxVersions(kversion.V3_1_0()))
	begin := func() (p recordbatch.Producer) {
		settled(t, func(ctx context.Context) (int16, error) {
			r, err := (&kmsg.InitProducerIDRequest{TransactionalID: &id, TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1}).RequestWith(ctx, client)
			if err != nil {
				return 0, err
			}
			p = recordbatch.Producer{ID: r.ProducerID, Epoch: r.ProducerEpoch}
			return r.ErrorCode, nil
		})
		return p
	}
	producer := begin()
	end := func(commit bool) {
		settled(t, func(ctx context.Context) (int16, error) {
			r, err := (&kmsg.EndTxnRequest{TransactionalID: id, ProducerID: producer.ID, ProducerEpoch: producer.Epoch, Commit: commit}).RequestWith(ctx, client)
			if err != nil {
				return 0, err
			}
			return r.ErrorCode, nil
		})
	}
	fenced := false
	w := open(t, b, Config{Topic: topic, Transaction: &Transaction{ID: id, Producer: producer, Enlist: func(ctx context.Context, partitions []int32) error {
		if fenced {
			return nil
		}
		r, err := (&kmsg.AddPartitionsToTxnRequest{
			TransactionalID: id, ProducerID: producer.ID, ProducerEpoch: producer.Epoch,
			Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic, Partitions: partitions}},
		}).RequestWith(ctx, client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(r.Topics[0].Partitions[0].ErrorCode)
	}}})

	write(t, w, "no", "no")
	end(false)
	write(t, w, "a", "b")
	write(t, w, "c")
	end(true)
	write(t, w, "no", "no")
	begin()
	fenced = true
	for range 2 {
		if errs := w.Write(deadline(t), keyless("zombie")); len(errs) != 1 || !errors.Is(errs[0], ErrBroken) {
			t.Fatalf("a fenced writer got %v", errs)
		}
	}
	same(t, "values", slices.Sorted(slices.Values(kafkatest.Values(b.Consume(topic)))), []string{"a", "b", "c"})
}
