package kafkatest

import (
	"context"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Forgetful is a kfake whose coordinator can skip partitions when it ends a transaction, as
// Kafka 4.3 does with those that have no leader. It stands in for kfake's own coordinator
// for one transactional id, whose writers must take turns.
type Forgetful struct {
	*Broker
	id       string
	producer int64
	admin    *kgo.Client

	mu sync.Mutex
	// epoch is the last one given out. kfake knows only written, which is that of the last batch.
	epoch, written    int16
	enlisted, skipped map[place]bool
	open              map[place]openTransaction
	denied            bool
}

type place struct {
	topic     string
	partition int32
}

type openTransaction = kmsg.DescribeProducersResponseTopicPartitionActiveProducer

// NewForgetful returns a cluster of one broker that skips nothing yet.
func NewForgetful(t testing.TB, transactionalID string) *Forgetful {
	t.Helper()
	f := &Forgetful{
		Broker: Fake(t, kfake.NumBrokers(1)), id: transactionalID,
		enlisted: map[place]bool{}, skipped: map[place]bool{}, open: map[place]openTransaction{},
	}
	f.admin = f.Client()
	first := kmsg.InitProducerIDRequest{TransactionalID: &f.id, TransactionTimeoutMillis: 600_000, ProducerID: -1}
	response, err := first.RequestWith(f.context(), f.admin)
	f.must(err)
	f.producer = response.ProducerID
	for _, key := range []kmsg.Key{kmsg.InitProducerID, kmsg.AddPartitionsToTxn, kmsg.Produce, kmsg.EndTxn, kmsg.DescribeProducers} {
		f.Cluster.ControlKey(key.Int16(), func(r kmsg.Request) (response kmsg.Response, err error, handled bool) {
			f.Cluster.KeepControl()
			f.Cluster.SleepControl(func() { response, err = f.answer(r) })
			return response, err, response != nil || err != nil
		})
	}
	return f
}

// Skip has the coordinator leave out some partitions from now on.
func (f *Forgetful) Skip(topic string, partitions ...int32) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, partition := range partitions {
		f.skipped[place{topic, partition}] = true
	}
}

// SkipNone undoes every Skip.
func (f *Forgetful) SkipNone() {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.skipped)
}

// DenyRead is like that of a [Broker].
func (f *Forgetful) DenyRead(topic string) (allow func()) {
	fault := f.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: topic, Err: kerr.TopicAuthorizationFailed, Count: -1})
	f.deny(true)
	return func() {
		fault.Remove()
		f.deny(false)
	}
}

func (f *Forgetful) deny(denied bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.denied = denied
}

// Abort ends the open transaction in one partition, as kafka-transactions.sh does.
func (f *Forgetful) Abort(topic string, partition int32) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.must(f.writeEnd(place{topic, partition}, false))
}

// answer returns nil for a request that kfake is to handle.
func (f *Forgetful) answer(r kmsg.Request) (kmsg.Response, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch r := r.(type) {
	case *kmsg.InitProducerIDRequest:
		if r.TransactionalID != nil && *r.TransactionalID == f.id {
			f.epoch++
			response := r.ResponseKind().(*kmsg.InitProducerIDResponse)
			response.ProducerID, response.ProducerEpoch = f.producer, f.epoch
			return response, f.end(false)
		}
	case *kmsg.AddPartitionsToTxnRequest:
		if r.TransactionalID == f.id {
			f.enlist(r)
		}
	case *kmsg.ProduceRequest:
		if r.TransactionID != nil && *r.TransactionID == f.id {
			return nil, f.noteBatches(r)
		}
	case *kmsg.EndTxnRequest:
		if r.TransactionalID == f.id {
			return r.ResponseKind(), f.end(r.Commit)
		}
	case *kmsg.DescribeProducersRequest:
		return f.describe(r), nil
	}
	return nil, nil
}

func (f *Forgetful) enlist(r *kmsg.AddPartitionsToTxnRequest) {
	for _, topic := range r.Topics {
		for _, partition := range topic.Partitions {
			f.enlisted[place{topic.Topic, partition}] = true
		}
	}
	r.ProducerEpoch = f.written
}

func (f *Forgetful) noteBatches(r *kmsg.ProduceRequest) error {
	for _, topic := range r.Topics {
		for _, partition := range topic.Partitions {
			var batch kmsg.RecordBatch
			if err := batch.ReadFrom(partition.Records); err != nil {
				return err
			}
			at := place{topic.Topic, partition.Partition}
			open, begun := f.open[at]
			if !begun {
				open = openTransaction{ProducerID: f.producer, CurrentTxnStartOffset: f.Cluster.PartitionInfo(at.topic, at.partition).HighWatermark}
			}
			open.LastTimestamp = batch.MaxTimestamp
			f.open[at], f.written = open, batch.ProducerEpoch
		}
	}
	return nil
}

func (f *Forgetful) end(commit bool) error {
	defer clear(f.enlisted)
	for at := range f.enlisted {
		if f.skipped[at] {
			continue
		}
		if err := f.writeEnd(at, commit); err != nil {
			return err
		}
	}
	return nil
}

func (f *Forgetful) writeEnd(at place, commit bool) error {
	delete(f.open, at)
	_, err := f.admin.SeedBrokers()[0].Request(context.Background(), &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: f.producer, ProducerEpoch: f.epoch, Committed: commit,
		Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: at.topic, Partitions: []int32{at.partition}}},
	}}})
	return err
}

func (f *Forgetful) describe(r *kmsg.DescribeProducersRequest) kmsg.Response {
	topic := kmsg.DescribeProducersResponseTopic{Topic: r.Topics[0].Topic}
	for _, partition := range r.Topics[0].Partitions {
		answer := kmsg.DescribeProducersResponseTopicPartition{Partition: partition}
		open, begun := f.open[place{topic.Topic, partition}]
		if f.denied {
			answer.ErrorCode = kerr.TopicAuthorizationFailed.Code
		} else if begun {
			answer.ActiveProducers = []openTransaction{open}
		}
		topic.Partitions = append(topic.Partitions, answer)
	}
	response := r.ResponseKind().(*kmsg.DescribeProducersResponse)
	response.Topics = append(response.Topics, topic)
	return response
}
