package kafka

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/galestream/gale/test/kafkatest"
)

func TestOnlyCommittedOffsetsAreMirrored(t *testing.T) {
	b := kafkatest.New(t)
	topic, group := b.Topic(2), kafkatest.Name()
	b.Produce(topic, numbered("", 20)...)
	b.GroupOffsets(group, topic) // makes a new cluster set up its offsets topic, which Close might not wait for
	j := newJob(t, b, topic)
	even, odd := j.openTask(0, 2, Group(group)), j.openTask(1, 2, Group(group))
	even.take(3)
	even.commit()
	odd.take(4)
	odd.commit()
	even.take(2)
	even.commit()
	even.take(5)
	even.close()
	odd.close()
	same(t, "the named group", b.GroupOffsets(group, topic), map[int32]int64{0: 5, 1: 4})
	same(t, "the default group", b.GroupOffsets(j.group(), topic), map[int32]int64{})

	// The group is never read back.
	same(t, "records of a new job", len(newJob(t, b, topic).run(Group(group))), 20)
}

func TestTemporaryJobLeavesNoGroup(t *testing.T) {
	b := kafkatest.New(t)
	topic := b.Topic(1)
	b.Produce(topic, "a")
	j := newJob(t, b, topic)
	j.temporary = true
	same(t, "records", values(j.run()), []string{"a"})
	same(t, "offsets", b.GroupOffsets(j.group(), topic), map[int32]int64{})

	// A job that has committed fills the group as soon as it opens.
	j.temporary = false
	j.open()
	b.AwaitNoLag(j.group(), topic)
}

func TestOldOffsetsAreNotMirroredToANewTopic(t *testing.T) {
	b := kafkatest.New(t)
	topic, group := b.Topic(1), kafkatest.Name()
	b.Produce(topic, "a")
	j := newJob(t, b, topic)
	j.run()
	b.Delete(topic)
	b.Create(topic, 1)
	permanent(t, j.refusal(Group(group)), "made again")
	same(t, "offsets", b.GroupOffsets(group, topic), map[int32]int64{})
}

func TestMirrorCoalescesAndSurvivesFailure(t *testing.T) {
	t.Parallel()
	b := kafkatest.Fake(t)
	topic := b.Topic(1)
	b.Produce(topic, numbered("", 500)...)
	refusals := b.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.GroupAuthorizationFailed, Count: -1})
	j := newJob(t, b, topic)
	k := j.open()
	for range 500 {
		k.take(1)
		k.commit()
	}
	j.log.await(t, "cannot mirror")
	if tries := refusals.Hits(); tries > 50 {
		t.Errorf("500 commits made %d requests", tries)
	}
	refusals.Remove()
	b.AwaitNoLag(j.group(), topic)
}

func TestGroupWithMembersIsLeftAlone(t *testing.T) {
	b := kafkatest.New(t)
	topic, group := b.Topic(1), kafkatest.Name()
	b.Produce(topic, "a")
	member := b.Client(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())
	must(t, member.PollFetches(deadline(t)).Err())

	j := newJob(t, b, topic)
	same(t, "records", values(j.run(Group(group))), []string{"a"})
	j.log.await(t, "consumers are using the group")
	same(t, "offsets", b.GroupOffsets(group, topic), map[int32]int64{})
}
