package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// epoch is the earliest time in any input.
var epoch = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

func userName(user int) string { return fmt.Sprintf("user-%07d", user) }

// writeFile makes a file of what fill writes. Fill need not look at errors, which the buffer keeps.
func writeFile(path string, fill func(io.Writer)) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	buffer := bufio.NewWriterSize(f, mib)
	fill(buffer)
	return errors.Join(buffer.Flush(), f.Close())
}

const (
	topicName  = "input"
	partitions = 4
)

// A broker has one topic. It is in this process, so its memory is not the job's.
type broker struct {
	cluster  *kfake.Cluster
	producer *kgo.Client
}

func startBroker(producerOptions ...kgo.Opt) (*broker, error) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, topicName))
	if err != nil {
		return nil, err
	}
	producer, err := kgo.NewClient(append(producerOptions,
		kgo.SeedBrokers(cluster.ListenAddrs()...),
		kgo.DefaultProduceTopic(topicName),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ManualFlushing(),
	)...)
	if err != nil {
		cluster.Close()
		return nil, err
	}
	return &broker{cluster: cluster, producer: producer}, nil
}

func (b *broker) address() string { return b.cluster.ListenAddrs()[0] }

// send produces records in as few batches as the producer's options allow.
func (b *broker) send(ctx context.Context, records []*kgo.Record) error {
	sent := kgo.AbortingFirstErrPromise(b.producer)
	for _, record := range records {
		b.producer.Produce(ctx, record, sent.Promise())
	}
	if err := b.producer.Flush(ctx); err != nil {
		return err
	}
	return sent.Err()
}

func (b *broker) close() {
	b.producer.Close()
	b.cluster.Close()
}
