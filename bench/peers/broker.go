package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/galestream/gale/bench/internal/kafkanode"
)

type broker struct {
	address string
	// pid is the process whose CPU time counts as the broker's, and data is its folder of logs.
	pid    int
	data   string
	admin  *kadm.Client
	client *kgo.Client
	// fetches counts those of warm.
	fetches int
	// makeCopies fills those partitions of an input's topic that are copies.
	makeCopies func(context.Context, input) error
	// whileStopped ends the process, calls a function, and starts another.
	whileStopped func(func() error) error
	// stop closes admin, and ends the process.
	stop func() error
}

func connect(address string, pid int) (*broker, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.MetadataMinAge(10*time.Millisecond))
	if err != nil {
		return nil, err
	}
	return &broker{address: address, pid: pid, admin: kadm.NewClient(client), client: client, stop: func() error { client.Close(); return nil }}, nil
}

func (b *bench) needBroker() error {
	if b.broker != nil {
		return nil
	}
	dir := filepath.Join(b.work, "kafka")
	log.Print("starting Kafka")
	// Deleted topics go at once, and not during a later run. The default send buffer of 100 KiB would hold back a fast reader.
	settings := []string{"log.segment.delete.delay.ms=0", "auto.create.topics.enable=false", "socket.send.buffer.bytes=-1"}
	node, err := kafkanode.Start(dir, b.port, settings...)
	if err != nil {
		return err
	}
	started, err := connect(node.Address, node.PID)
	if err != nil {
		return errors.Join(err, node.Stop())
	}
	b.broker = started
	started.data = filepath.Join(dir, "data")
	started.makeCopies = started.linkCopies
	started.whileStopped = func(do func() error) error {
		if err := node.Stop(); err != nil {
			return err
		}
		doErr := do()
		restarted, err := kafkanode.Start(dir, b.port, settings...)
		if err == nil {
			started.pid = restarted.PID
			started.fetches = 0
		}
		return errors.Join(doErr, err)
	}
	started.stop = func() error {
		started.admin.Close()
		return node.Stop()
	}
	return nil
}

// folder returns the folder of a partition's files.
func (k *broker) folder(topic string, partition int) string {
	return filepath.Join(k.data, fmt.Sprint(topic, "-", partition))
}

// settle leaves an input's topic both on disk and in the page cache.
func (k *broker) settle(in input) error {
	for partition := range in.storedPartitions() {
		if err := settle(filepath.Join(k.folder(in.name, partition), "*.log")); err != nil {
			return err
		}
	}
	return nil
}

// holds reports whether a topic exists with just so many partitions, each with a leader, and so many records in all.
func (k *broker) holds(ctx context.Context, topic string, partitions int, records int64) bool {
	starts, startErr := k.admin.ListStartOffsets(ctx, topic)
	ends, endErr := k.admin.ListEndOffsets(ctx, topic)
	if errors.Join(startErr, endErr, starts.Error(), ends.Error()) != nil || len(ends[topic]) != partitions {
		return false
	}
	for partition, end := range ends[topic] {
		records -= end.Offset - starts[topic][partition].Offset
	}
	return records == 0
}

// awaitRecords waits until a topic holds so many records.
func (k *broker) awaitRecords(ctx context.Context, topic string, partitions int, records int64) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for !k.holds(ctx, topic, partitions, records) {
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %d records in %d partitions of %s: %w", records, partitions, topic, ctx.Err())
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

// create makes a topic anew.
func (k *broker) create(ctx context.Context, topic string, partitions int) error {
	if _, err := k.admin.DeleteTopic(ctx, topic); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return err
	}
	if _, err := k.admin.CreateTopic(ctx, int32(partitions), 1, map[string]*string{"retention.ms": new("-1")}, topic); err != nil {
		return err
	}
	return k.awaitRecords(ctx, topic, partitions, 0)
}

// warmFetches is more than the calls after which Java compiles a method in full.
const warmFetches = 20_000

// warm fetches from a topic until the broker has served so many fetches. A cold
// one takes twice the CPU time, which the engine that ran first would lack.
func (k *broker) warm(ctx context.Context, topic string, fetches int) error {
	topics, err := k.admin.ListTopics(ctx, topic)
	if err != nil {
		return err
	}
	from := kmsg.NewFetchRequestTopicPartition()
	from.PartitionMaxBytes = 1 // which gets one batch
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = 1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, TopicID: topics[topic].ID, Partitions: []kmsg.FetchRequestTopicPartition{from}}}
	leader := k.client.Broker(int(topics[topic].Partitions[0].Leader))
	for ; k.fetches < fetches; k.fetches++ {
		response, err := request.RequestWith(ctx, leader)
		if err != nil {
			return err
		}
		if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 || len(response.Topics[0].Partitions[0].RecordBatches) == 0 {
			return fmt.Errorf("a fetch that should warm the broker got no records: %+v", response)
		}
	}
	return nil
}

// keepSynced writes a topic's logs to disk a little at a time, until ctx ends. They share the engine's disk,
// where the system would write hundreds of megabytes at once, and hold up every commit meanwhile.
func (k *broker) keepSynced(ctx context.Context, topic string) error {
	for ticks := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
		if err := eachFile(filepath.Join(k.data, topic+"-*", "*.log"), (*os.File).Sync); err != nil {
			return fmt.Errorf("%w: %w", errInput, err)
		}
	}
}

// drop deletes the topics whose names contain a text. It also works after an interrupt.
func (k *broker) drop(text string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	topics, err := k.admin.ListTopics(ctx)
	if err != nil {
		return err
	}
	names := lo.Filter(topics.Names(), func(name string, _ int) bool { return strings.Contains(name, text) })
	_, err = k.admin.DeleteTopics(ctx, names...)
	return err
}
