package kafka

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"
	kafkago "github.com/segmentio/kafka-go"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/kafka/internal/recordbatch"
	"github.com/galestream/gale/kafka/internal/wire"
	"github.com/galestream/gale/kafka/internal/writer"
)

const markerVersion = 1

var errHeldUp = errors.New("a transaction is open in it. If that is another producer's, wait for its end, and give new sinks marker topics of their own. " +
	"If it never ends, the broker has lost track of it, as Kafka 4.3 can: see kafka-transactions.sh find-hanging")

// storedMarker is the value of a marker's record.
type storedMarker struct {
	Version int `json:"version"`
	coordinator.Marker
	// TopicID is the output's.
	TopicID string `json:"topic_id"`
	Writer  string `json:"writer"`
}

// markers is one sink's markers: the records with its key in partition 0 of a
// compacted topic. A consumer group's offsets would do too, but they expire.
type markers struct {
	client     *wire.Client
	topic, key string
}

// defaultMarkerTopic gives each sink a topic of its own. In a shared one, a
// transaction that one sink left open would keep the others from reading theirs.
func defaultMarkerTopic(topic, id string) string {
	sum := sha256.Sum256([]byte(id + "/" + topic))
	return fmt.Sprintf("gale.markers.%.200s.%x", topic, sum[:6])
}

func (m markers) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("marker topic %s: %w", m.topic, err)
}

// prepare creates the topic if it is missing, and makes sure that it keeps markers for ever.
func (m markers) prepare(ctx context.Context, replicas int) error {
	_, err := m.client.Topic(ctx, m.topic)
	if errors.Is(err, kafkago.UnknownTopicOrPartition) {
		// Only closed segments are compacted, so they are small.
		settings := map[string]string{"cleanup.policy": "compact", "segment.bytes": "16777216"}
		err = persist(ctx, func() error { return m.client.Create(ctx, m.topic, replicas, settings) })
	}
	if coordinator.IsPermanent(err) {
		err = fmt.Errorf("let this user create, read and write it, or make a topic with cleanup.policy=compact and name it with kafka.MarkerTopic: %w", err)
	}
	if err != nil {
		return m.wrap(err)
	}
	return m.wrap(persist(ctx, func() error {
		policy, err := cleanupPolicy(ctx, m.client, m.topic)
		if policy != "" && policy != "compact" {
			return coordinator.Permanent(fmt.Errorf("its cleanup.policy is %q, under which markers expire; set it to compact", policy))
		}
		return err
	}))
}

func (m markers) record(marker storedMarker) writer.Record {
	return writer.Record{Key: []byte(m.key), Value: lo.Must(json.Marshal(marker))}
}

// last returns the last committed marker, or the zero value.
func (m markers) last(ctx context.Context) (marker storedMarker, err error) {
	var value []byte
	err = persist(ctx, func() (err error) {
		value, err = m.find(ctx)
		return err
	})
	if err != nil || value == nil {
		return marker, m.wrap(err)
	}
	if err := json.Unmarshal(value, &marker); err != nil || marker.Version != markerVersion {
		return marker, m.wrap(coordinator.Permanent(fmt.Errorf("the record with key %s is no marker that this Gale can read: %.200q", m.key, value)))
	}
	return marker, nil
}

// find searches backwards, in ever longer stretches, from the high watermark. The
// last stable offset would not do: a committed marker can lie past it, behind
// another producer's open transaction.
func (m markers) find(ctx context.Context) ([]byte, error) {
	topic, err := m.client.Topic(ctx, m.topic)
	if err != nil {
		return nil, err
	}
	if len(topic.Leaders) == 0 || topic.Leaders[0].Addr == "" {
		return nil, kafkago.LeaderNotAvailable
	}
	leader := topic.Leaders[0]
	if err := m.proveLeader(ctx, leader.Addr); err != nil {
		return nil, err
	}
	whole, err := m.client.WholeExtent(ctx, leader.Addr, m.topic, wire.Place{Epoch: leader.Epoch})
	if err != nil {
		return nil, err
	}
	for end, stretch := whole.End, int64(64); end > whole.Start; stretch *= 8 {
		from := max(whole.Start, end-stretch)
		if value, found, err := m.scan(ctx, topic, from, end); found || err != nil {
			return value, err
		}
		end = from
	}
	return nil, nil
}

// proveLeader makes sure that a broker has every marker committed so far. A deposed leader
// may go on answering reads from a log that lacks some, but it cannot get a write replicated.
// The record has the empty key, which is no sink's, and no time, which no topic refuses.
func (m markers) proveLeader(ctx context.Context, addr string) error {
	const replicaWait = 5 * time.Second
	b := recordbatch.NewBuilder(0)
	b.Add([]byte{}, []byte{})
	record := b.Seal(recordbatch.Stamp{Producer: wire.NoProducer, Sequence: -1, Time: time.UnixMilli(-1)})
	answers, err := m.client.Produce(ctx, addr, wire.ProduceRequest{Topic: m.topic, Batches: map[int32][]byte{0: record}, Wait: replicaWait})
	return cmp.Or(err, answers[0].Err)
}

// scan returns the key's last value from an offset on. It reads at least up to end.
func (m markers) scan(ctx context.Context, topic wire.Topic, from, end int64) (value []byte, found bool, err error) {
	take := func(c *recordbatch.Chunk) error {
		defer c.Release()
		records, _ := c.Take(math.MaxInt, math.MaxInt)
		defer records.Release()
		for i := range records.Items {
			if string(records.Key(i)) == m.key {
				value, found = slices.Clone(records.Value(i)), true
			}
		}
		from = c.Next
		return nil
	}
	for leader := topic.Leaders[0]; from < end && err == nil; {
		var response wire.FetchResponse
		response, err = m.client.Fetch(ctx, leader.Addr, wire.FetchRequest{
			Topic: topic.ID, Name: topic.Name, From: []wire.Place{{Epoch: leader.Epoch, Offset: from, LastEpoch: recordbatch.NoEpoch}},
			Wait: longPoll, MaxBytes: partitionBytes, PartitionBytes: partitionBytes,
		})
		if err != nil {
			break
		}
		fetched := response.Partitions[0]
		if err = fetched.Err; err == nil && len(fetched.Batches) == 0 && fetched.End <= from && !response.Throttled {
			err = errHeldUp
		}
		for batches := recordbatch.NewReader(response.Buffer, fetched.Batches, fetched.Aborted, from, math.MaxInt64); err == nil && !batches.Done(); {
			err = batches.Step(take)
		}
		response.Buffer.Release()
	}
	return value, found, err
}
