package kafkatest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// TopicOn creates a topic that has each partition on the given node alone, and returns its name.
func (b *Broker) TopicOn(cleanupPolicy string, nodes ...int32) string {
	b.t.Helper()
	topic := kmsg.CreateTopicsRequestTopic{
		Topic: Name(), NumPartitions: -1, ReplicationFactor: -1,
		Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "cleanup.policy", Value: &cleanupPolicy}},
	}
	for partition, node := range nodes {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(partition), Replicas: []int32{node}})
	}
	client := b.Client()
	defer client.Close()
	request := kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}, TimeoutMillis: int32(patience.Milliseconds())}
	response, err := request.RequestWith(b.context(), client)
	b.must(err)
	b.must(kerr.ErrorForCode(response.Topics[0].ErrorCode))
	b.awaitPartitions(topic.Topic, len(nodes))
	return topic.Topic
}

// DenyRead leaves all users only Write on a topic of a [Pair], until allow is called.
func (b *Broker) DenyRead(topic string) (allow func()) {
	b.t.Helper()
	write := kadm.NewACLs().Topics(topic).ResourcePatternType(kadm.ACLPatternLiteral).Allow("User:*").AllowHosts("*").Operations(kadm.OpWrite)
	b.admin(func(ctx context.Context, admin *kadm.Client) error {
		_, err := admin.CreateACLs(ctx, write)
		return err
	})
	b.awaitReadable(topic, false)
	return func() {
		b.admin(func(ctx context.Context, admin *kadm.Client) error {
			_, err := admin.DeleteACLs(ctx, write)
			return err
		})
		b.awaitReadable(topic, true)
	}
}

func (b *Broker) awaitReadable(topic string, readable bool) {
	b.t.Helper()
	b.eventually(func(ctx context.Context, admin *kadm.Client) error {
		described, err := admin.DescribeProducers(ctx, kadm.TopicsSet{topic: nil})
		denied := errors.Is(err, kerr.TopicAuthorizationFailed)
		all := denied
		if err == nil {
			partitions := described.SortedPartitions()
			isDenied := func(p kadm.DescribedProducersPartition) bool { return errors.Is(p.Err, kerr.TopicAuthorizationFailed) }
			denied = slices.ContainsFunc(partitions, isDenied)
			all = len(slices.DeleteFunc(partitions, isDenied)) == 0
		}
		if readable && err == nil && !denied || !readable && all {
			return nil
		}
		return cmp.Or(err, fmt.Errorf("the permissions of topic %s have not changed", topic))
	})
}

// HeldUp returns the partitions in which a transaction is open.
func (b *Broker) HeldUp(topic string) (partitions []int32) {
	b.t.Helper()
	ends := b.Ends(topic)
	b.eventually(func(ctx context.Context, admin *kadm.Client) error {
		partitions = nil
		stable, err := admin.ListCommittedOffsets(ctx, topic)
		stable.Each(func(o kadm.ListedOffset) {
			if o.Offset < ends[o.Partition] {
				partitions = append(partitions, o.Partition)
			}
		})
		return cmp.Or(err, stable.Error())
	})
	slices.Sort(partitions)
	return partitions
}
