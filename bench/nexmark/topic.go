package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/bench/internal/kafkanode"
	"github.com/galestream/gale/bench/internal/topics"
	"github.com/galestream/gale/bench/nexmark/internal/events"
)

// cores is the number of the topic's partitions, and of each engine's tasks.
var cores = runtime.GOMAXPROCS(0)

// startBroker returns a warm broker that has the input as a topic of the same name.
func startBroker(ctx context.Context, o options, in input) (*kafkanode.Node, error) {
	log.Print("starting Kafka")
	dir := filepath.Join(o.work, "kafka")
	node, err := kafkanode.Start(dir, o.port, topics.BrokerSettings...)
	if err != nil {
		return nil, err
	}
	if err := prepareTopic(ctx, node.Address, filepath.Join(dir, "data"), in); err != nil {
		return nil, errors.Join(err, node.Stop())
	}
	return node, nil
}

func prepareTopic(ctx context.Context, address, data string, in input) error {
	client, err := topics.Connect(address)
	if err != nil {
		return err
	}
	defer client.Close()
	if !client.Holds(ctx, in.name, cores, in.count) {
		log.Print("filling topic ", in.name)
		if err := client.Create(ctx, in.name, cores); err != nil {
			return err
		}
		if err := produce(ctx, address, in); err != nil {
			return err
		}
	}
	if err := client.Warm(ctx, in.name, int(min(topics.WarmFetches, in.count/250))); err != nil {
		return err
	}
	logs, err := filepath.Glob(filepath.Join(data, in.name+"-*", "*.log"))
	for _, path := range logs {
		err = errors.Join(err, settle(path))
	}
	return err
}

// produce deals out whole rounds, so that each partition has all three kinds of event.
func produce(ctx context.Context, address string, in input) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(256<<10), kgo.MaxBufferedRecords(100_000))
	if err != nil {
		return err
	}
	defer client.Close()
	var failure kgo.FirstErrPromise
	var event []byte
	for i := int64(0); i < in.count && ctx.Err() == nil; i++ {
		event = in.Append(event[:0], i)
		partition := int32(i / events.RoundLength % int64(cores))
		client.Produce(ctx, &kgo.Record{Topic: in.name, Partition: partition, Value: bytes.Clone(event), Timestamp: in.Time(i)}, failure.Promise())
	}
	if err := errors.Join(client.Flush(ctx), failure.Err(), ctx.Err()); err != nil {
		return fmt.Errorf("filling topic %s: %w", in.name, err)
	}
	return nil
}

// settle leaves a file both on disk and in the page cache.
func settle(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, f)
	return errors.Join(err, f.Sync(), f.Close())
}
