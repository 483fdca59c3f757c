package kafkatest

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Produce deals values out to a topic's partitions in turn, from partition 0,
// and waits until the broker has them.
func (b *Broker) Produce(topic string, values ...string) {
	b.t.Helper()
	partitions := len(b.Ends(topic))
	records := Records(topic, 0, values...)
	for i, record := range records {
		record.Partition = int32(i % partitions)
	}
	b.Send(records)
}

// ProduceTo is like Produce, for one partition.
func (b *Broker) ProduceTo(topic string, partition int32, values ...string) {
	b.t.Helper()
	b.Send(Records(topic, partition, values...))
}

// Records returns a record with no key for each value.
func Records(topic string, partition int32, values ...string) []*kgo.Record {
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)}
	}
	return records
}

// Send produces records through a client with the given options. It fills in
// their offsets.
func (b *Broker) Send(records []*kgo.Record, opts ...kgo.Opt) {
	b.t.Helper()
	client := b.Client(opts...)
	defer client.Close()
	b.must(client.ProduceSync(b.context(), records...).FirstErr())
}

// Producer writes transactions, one after another, under one producer id.
type Producer struct {
	broker *Broker
	client *kgo.Client
	// open has the records of the open transaction.
	open []*kgo.Record
}

// Transactional returns a new producer.
func (b *Broker) Transactional() *Producer {
	b.t.Helper()
	return &Producer{broker: b, client: b.Client(kgo.TransactionalID(Name()), kgo.TransactionTimeout(5*patience))}
}

// Produce writes values in the open transaction, and begins one if there is none.
func (p *Producer) Produce(topic string, partition int32, values ...string) *Producer {
	b := p.broker
	b.t.Helper()
	if p.open == nil {
		b.must(p.client.BeginTransaction())
	}
	records := Records(topic, partition, values...)
	b.must(p.client.ProduceSync(b.context(), records...).FirstErr())
	p.open = append(p.open, records...)
	return p
}

// Commit ends the open transaction, and waits until its markers are in the log.
func (p *Producer) Commit() {
	p.broker.t.Helper()
	p.end(kgo.TryCommit)
}

// Abort is like Commit, but the records do not count.
func (p *Producer) Abort() {
	p.broker.t.Helper()
	p.end(kgo.TryAbort)
}

func (p *Producer) end(how kgo.TransactionEndTry) {
	b := p.broker
	b.t.Helper()
	before := map[place]int64{}
	for _, record := range p.open {
		if at := (place{record.Topic, record.Partition}); before[at] == 0 {
			before[at] = b.Ends(at.topic)[at.partition]
		}
	}
	b.must(p.client.EndTransaction(b.context(), how))
	p.open = nil
	b.eventually(func(context.Context, *kadm.Client) error {
		for at, end := range before {
			if b.Ends(at.topic)[at.partition] == end {
				return fmt.Errorf("%s/%d has no marker", at.topic, at.partition)
			}
		}
		return nil
	})
}
