package main

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/bench/peers/internal/workload"
)

// A producer sends an input's records. Keyed ones go in small batches with zstd, and others in large ones, uncompressed.
type producer struct {
	client  *kgo.Client
	topic   string
	input   input
	failure kgo.FirstErrPromise
	arena   []byte
}

func (k *broker) producer(topic string, in input, linger time.Duration) (*producer, error) {
	codec := kgo.NoCompression()
	batchBytes := int32(256 << 10)
	buffered := 200_000
	if in.isKeyed() {
		codec = kgo.ZstdCompression()
		batchBytes = 16 << 10
		buffered = 20_000
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(k.address), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(batchBytes),
		kgo.ProducerLinger(linger), kgo.MaxBufferedRecords(buffered))
	return &producer{client: client, topic: topic, input: in}, err
}

// send sends record i to a partition.
func (p *producer) send(ctx context.Context, i int64, partition int) {
	if cap(p.arena) < 4<<10 {
		p.arena = make([]byte, 0, 1<<20)
	}
	record := &kgo.Record{Topic: p.topic, Partition: int32(partition), Timestamp: time.UnixMilli(workload.Time(i))}
	if keyed, ok := p.input.Generator.(workload.Keyed); ok {
		record.Key = keyed.AppendKey(p.arena, i)
		p.arena = record.Key[len(record.Key):]
	}
	record.Value = p.input.Append(p.arena, i)
	p.arena = record.Value[len(record.Value):]
	p.client.Produce(ctx, record, p.failure.Promise())
}

func (p *producer) close(ctx context.Context) error {
	err := p.client.Flush(ctx)
	p.client.Close()
	return errors.Join(err, p.failure.Err())
}

// fill makes an input's topic anew.
func (k *broker) fill(ctx context.Context, in input) error {
	if err := k.Create(ctx, in.name, in.partitions()); err != nil {
		return err
	}
	if err := k.produce(ctx, in, 0); err != nil {
		return err
	}
	if in.copies <= 1 {
		return nil
	}
	if err := k.makeCopies(ctx, in); err != nil {
		return err
	}
	if err := k.AwaitRecords(ctx, in.name, in.partitions(), in.records*int64(in.copies)); err != nil {
		return err
	}
	return k.stagger(ctx, in)
}

// produce sends all of an input's records to the partitions from first on. Each core has a producer, for some of them.
func (k *broker) produce(ctx context.Context, in input, first int) error {
	group, ctx := errgroup.WithContext(ctx)
	for core := range cores {
		group.Go(func() error {
			p, err := k.producer(in.name, in, time.Second)
			if err != nil {
				return err
			}
			for i := int64(0); i < in.records && ctx.Err() == nil; i++ {
				partition := in.partitionOf(i)
				if partition%cores == core {
					p.send(ctx, i, first+partition)
				}
			}
			return errors.Join(p.close(ctx), ctx.Err())
		})
	}
	return group.Wait()
}
