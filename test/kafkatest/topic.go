package kafkatest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Name returns a name that no other topic, group or job has.
func Name() string { return "t" + strings.ToLower(rand.Text()[:16]) }

// Topic creates a topic and returns its name, which is unique. Each setting is
// like "cleanup.policy=compact". Retention by time is off, so that records may
// carry old timestamps.
func (b *Broker) Topic(partitions int, settings ...string) string {
	b.t.Helper()
	name := Name()
	b.Create(name, partitions, settings...)
	return name
}

// Create is like Topic, for a given name.
func (b *Broker) Create(topic string, partitions int, settings ...string) {
	b.t.Helper()
	configs := map[string]*string{"retention.ms": new("-1")}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	b.admin(func(ctx context.Context, admin *kadm.Client) error {
		_, err := admin.CreateTopic(ctx, int32(partitions), 1, configs, topic)
		return err
	})
	b.awaitPartitions(topic, partitions)
}

// Delete deletes a topic.
func (b *Broker) Delete(topic string) {
	b.t.Helper()
	b.admin(func(ctx context.Context, admin *kadm.Client) error {
		_, err := admin.DeleteTopic(ctx, topic)
		return err
	})
	b.eventually(func(context.Context, *kadm.Client) error {
		if b.Exists(topic) {
			return fmt.Errorf("topic %s exists", topic)
		}
		return nil
	})
}

// Exists reports whether there is such a topic.
func (b *Broker) Exists(topic string) (exists bool) {
	b.t.Helper()
	b.admin(func(ctx context.Context, admin *kadm.Client) error {
		topics, err := admin.ListTopics(ctx)
		exists = topics.Has(topic)
		return err
	})
	return exists
}

// Grow raises a topic's number of partitions to the given total.
func (b *Broker) Grow(topic string, partitions int) {
	b.t.Helper()
	b.admin(func(ctx context.Context, admin *kadm.Client) error {
		responses, err := admin.UpdatePartitions(ctx, partitions, topic)
		return cmp.Or(err, responses.Error())
	})
	b.awaitPartitions(topic, partitions)
}

func (b *Broker) awaitPartitions(topic string, partitions int) {
	b.t.Helper()
	b.eventually(func(ctx context.Context, admin *kadm.Client) error {
		ends, err := admin.ListEndOffsets(ctx, topic)
		if err = cmp.Or(err, ends.Error()); err == nil && len(ends[topic]) != partitions {
			err = fmt.Errorf("topic %s has %d partitions, not %d", topic, len(ends[topic]), partitions)
		}
		return err
	})
}

// Trim deletes a partition's records below an offset, as retention would.
func (b *Broker) Trim(topic string, partition int32, below int64) {
	b.t.Helper()
	b.admin(func(ctx context.Context, admin *kadm.Client) error {
		var offsets kadm.Offsets
		offsets.AddOffset(topic, partition, below, -1)
		responses, err := admin.DeleteRecords(ctx, offsets)
		return cmp.Or(err, responses.Error())
	})
}

// Ends returns the offset after each partition's last record or marker.
func (b *Broker) Ends(topic string) map[int32]int64 {
	b.t.Helper()
	ends := map[int32]int64{}
	b.eventually(func(ctx context.Context, admin *kadm.Client) error {
		listed, err := admin.ListEndOffsets(ctx, topic)
		listed.Each(func(o kadm.ListedOffset) { ends[o.Partition] = o.Offset })
		return cmp.Or(err, listed.Error())
	})
	return ends
}

// GroupOffsets returns what a consumer group has committed in a topic.
func (b *Broker) GroupOffsets(group, topic string) map[int32]int64 {
	b.t.Helper()
	offsets := map[int32]int64{}
	b.eventually(func(ctx context.Context, admin *kadm.Client) error {
		fetched, err := admin.FetchOffsets(ctx, group)
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		for partition, o := range fetched[topic] {
			offsets[partition] = o.At
		}
		return cmp.Or(err, fetched.Error())
	})
	return offsets
}

// AwaitNoLag waits until a group has committed the end of each of a topic's
// partitions that has ever held a record.
func (b *Broker) AwaitNoLag(group, topic string) {
	b.t.Helper()
	b.eventually(func(context.Context, *kadm.Client) error {
		offsets, ends := b.GroupOffsets(group, topic), b.Ends(topic)
		unused := func(_ int32, offset int64) bool { return offset == 0 }
		maps.DeleteFunc(offsets, unused)
		maps.DeleteFunc(ends, unused)
		if !maps.Equal(offsets, ends) {
			return fmt.Errorf("group %s is at %v, and topic %s ends at %v", group, offsets, topic, ends)
		}
		return nil
	})
}
