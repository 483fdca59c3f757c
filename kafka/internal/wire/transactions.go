package wire

import (
	"context"
	"errors"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/addpartitionstotxn"
	"github.com/segmentio/kafka-go/protocol/endtxn"
	"github.com/segmentio/kafka-go/protocol/initproducerid"

	"github.com/galestream/gale/kafka/internal/recordbatch"
)

// NoProducer is given to [Transactor.Init] to take over from whoever has the id.
// In a batch, it has the broker count no sequence.
var NoProducer = recordbatch.Producer{ID: -1, Epoch: -1}

// Transactor sends one transactional id's requests to its coordinator, each of
// them once. It is for one goroutine at a time.
type Transactor struct {
	Client *Client
	ID     string
	// Timeout is how long the coordinator lets a transaction stay open.
	Timeout time.Duration
	// addr is the coordinator's, or empty if that has to be looked up.
	addr string
}

func (t *Transactor) ask(ctx context.Context, send func(addr string) error) error {
	if t.addr == "" {
		addr, err := t.Client.findCoordinator(ctx, kafkago.CoordinatorKeyTypeTransaction, t.ID)
		if err != nil {
			return err
		}
		t.addr = addr
	}
	err := send(t.addr)
	if err != nil && !errors.Is(err, kafkago.ConcurrentTransactions) {
		t.addr = ""
	}
	return err
}

// Init returns a producer that fences all earlier ones. While their last transaction
// is being aborted or completed, it fails with ConcurrentTransactions.
func (t *Transactor) Init(ctx context.Context, last recordbatch.Producer) (next recordbatch.Producer, err error) {
	err = t.ask(ctx, func(addr string) error {
		response, err := Send[*initproducerid.Response](ctx, t.Client, addr, &initproducerid.Request{
			TransactionalID: t.ID, TransactionTimeoutMs: int32(t.Timeout.Milliseconds()), ProducerID: last.ID, ProducerEpoch: last.Epoch,
		})
		if err != nil {
			return err
		}
		next = recordbatch.Producer{ID: response.ProducerID, Epoch: response.ProducerEpoch}
		return codeError(response.ErrorCode)
	})
	return next, err
}

// Add adds partitions to the open transaction, and opens one if there is none.
func (t *Transactor) Add(ctx context.Context, p recordbatch.Producer, topic string, partitions []int32) error {
	return t.ask(ctx, func(addr string) error {
		response, err := Send[*addpartitionstotxn.Response](ctx, t.Client, addr, &addpartitionstotxn.Request{
			TransactionalID: t.ID, ProducerID: p.ID, ProducerEpoch: p.Epoch,
			Topics: []addpartitionstotxn.RequestTopic{{Name: topic, Partitions: partitions}},
		})
		if err != nil {
			return err
		}
		const notAttempted = 55 // because another partition failed, whose code says why
		var code int16
		for _, topic := range response.Results {
			for _, partition := range topic.Results {
				if partition.ErrorCode != 0 && (code == 0 || code == notAttempted) {
					code = partition.ErrorCode
				}
			}
		}
		return codeError(code)
	})
}

// End commits or aborts the open transaction. Once it returns nil, that cannot be undone.
func (t *Transactor) End(ctx context.Context, p recordbatch.Producer, commit bool) error {
	return t.ask(ctx, func(addr string) error {
		response, err := Send[*endtxn.Response](ctx, t.Client, addr, &endtxn.Request{
			TransactionalID: t.ID, ProducerID: p.ID, ProducerEpoch: p.Epoch, Committed: commit,
		})
		if err != nil {
			return err
		}
		return codeError(response.ErrorCode)
	})
}
