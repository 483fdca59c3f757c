// Package topics prepares a broker's topics for a benchmark.
package topics

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// BrokerSettings make deleted topics go at once, and not during a later run. The default send buffer of 100 KiB would hold back a fast reader.
var BrokerSettings = []string{"log.segment.delete.delay.ms=0", "auto.create.topics.enable=false", "socket.send.buffer.bytes=-1"}

// A Client is a connection to one broker.
type Client struct {
	Admin *kadm.Client
	// Fetches counts those of Warm. Reset it when the broker restarts.
	Fetches int
	client  *kgo.Client
}

// Connect returns a client of the broker at an address.
func Connect(address string) (*Client, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.MetadataMinAge(10*time.Millisecond))
	if err != nil {
		return nil, err
	}
	return &Client{Admin: kadm.NewClient(client), client: client}, nil
}

// Close ends the connection.
func (c *Client) Close() { c.client.Close() }

// Holds reports whether a topic exists with just so many partitions, each with a leader, and so many records in all.
func (c *Client) Holds(ctx context.Context, topic string, partitions int, records int64) bool {
	starts, startErr := c.Admin.ListStartOffsets(ctx, topic)
	ends, endErr := c.Admin.ListEndOffsets(ctx, topic)
	if errors.Join(startErr, endErr, starts.Error(), ends.Error()) != nil || len(ends[topic]) != partitions {
		return false
	}
	for partition, end := range ends[topic] {
		records -= end.Offset - starts[topic][partition].Offset
	}
	return records == 0
}

// AwaitRecords waits until a topic holds so many records.
func (c *Client) AwaitRecords(ctx context.Context, topic string, partitions int, records int64) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for !c.Holds(ctx, topic, partitions, records) {
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %d records in %d partitions of %s: %w", records, partitions, topic, ctx.Err())
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

// Create makes a topic anew.
func (c *Client) Create(ctx context.Context, topic string, partitions int) error {
	if _, err := c.Admin.DeleteTopic(ctx, topic); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return err
	}
	if _, err := c.Admin.CreateTopic(ctx, int32(partitions), 1, map[string]*string{"retention.ms": new("-1")}, topic); err != nil {
		return err
	}
	return c.AwaitRecords(ctx, topic, partitions, 0)
}

// WarmFetches is more than the calls after which Java compiles a method in full.
const WarmFetches = 20_000

// Warm fetches from a topic until the broker has served so many fetches. A cold
// one takes twice the CPU time, which the engine that ran first would lack.
func (c *Client) Warm(ctx context.Context, topic string, fetches int) error {
	topics, err := c.Admin.ListTopics(ctx, topic)
	if err != nil {
		return err
	}
	from := kmsg.NewFetchRequestTopicPartition()
	from.PartitionMaxBytes = 1 // which gets one batch
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = 1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, TopicID: topics[topic].ID, Partitions: []kmsg.FetchRequestTopicPartition{from}}}
	leader := c.client.Broker(int(topics[topic].Partitions[0].Leader))
	for ; c.Fetches < fetches; c.Fetches++ {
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
