package main

import (
	"encoding/hex"
	"net/netip"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/samber/lo"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/galestream/gale/test/kafkatest"
)

// groupIn returns the consumer group that a run has named in its log.
func groupIn(t *testing.T, stderr string) string {
	t.Helper()
	found := regexp.MustCompile(`group=(gale\.aggregate\.input\S*)`).FindStringSubmatch(stderr)
	if found == nil {
		t.Fatalf("no group is named in %q", stderr)
	}
	return found[1]
}

func TestEachJobOnATopicHasItsOwnGroup(t *testing.T) {
	broker := kafkatest.New(t)
	topic, one, other := broker.Topic(1), t.TempDir(), t.TempDir()
	run := func(state string) (stdout, group string) {
		stdout, stderr := gale(t, 0, "aggregate", "--input", "kafka://"+broker.Addr+"/"+topic, "--by", "user", "--sum", "bytes", "--state", state)
		return stdout, groupIn(t, stderr)
	}
	broker.Produce(topic, `{"user":"a","bytes":1}`)
	_, first := run(one)
	broker.Produce(topic, `{"user":"a","bytes":2}`)
	_, second := run(other)
	equal(t, []int64{broker.GroupOffsets(first, topic)[0], broker.GroupOffsets(second, topic)[0]}, []int64{1, 2})

	// Reading the input again changes neither the totals nor the group.
	gale(t, 0, "state", "drop", "--stream", "input", "--with-tables", "--state", one)
	stdout, again := run(one)
	equal(t, parse(t, stdout), map[string]total{"a": {2, 3}})
	equal(t, again, first)
}

// The backup is of a job that had read the first two records.
func TestAJobOfFormat1KeepsItsGroup(t *testing.T) {
	const topic, storedID = "traffic", "2e6207da29a44955ac9b37064142aea5"
	// kfake draws its topics' ids. This release is asked for records by name, so it can claim another.
	broker := kafkatest.Fake(t, kfake.NumBrokers(1), kfake.MaxVersions(kversion.V2_8_0()), kfake.SeedTopics(1, topic))
	broker.Produce(topic, `{"user":"a","bytes":100}`, `{"user":"b","bytes":200}`, `{"user":"a","bytes":4}`)
	addr := netip.MustParseAddrPort(broker.Addr)
	broker.Cluster.ControlKey(kmsg.Metadata.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		broker.Cluster.KeepControl()
		response := r.ResponseKind().(*kmsg.MetadataResponse)
		response.Brokers = []kmsg.MetadataResponseBroker{{Host: addr.Addr().String(), Port: int32(addr.Port())}}
		response.Topics = []kmsg.MetadataResponseTopic{{
			Topic: new(topic), TopicID: [16]byte(lo.Must(hex.DecodeString(storedID))),
			Partitions: []kmsg.MetadataResponseTopicPartition{{Replicas: []int32{0}, ISR: []int32{0}}},
		}}
		return response, nil, true
	})

	state := t.TempDir()
	gale(t, 0, "state", "restore", filepath.Join("testdata", "format-1-kafka.gale"), "--state", state)
	for range 2 {
		stdout, stderr := gale(t, 0, "aggregate", "--input", "kafka://"+broker.Addr+"/"+topic, "--by", "user", "--sum", "bytes", "--state", state)
		// The stored sums are of other numbers, so records that were read again would show.
		equal(t, parse(t, stdout), map[string]total{"a": {2, 5}, "b": {1, 2}})
		equal(t, groupIn(t, stderr), "gale.aggregate.input")
	}
	equal(t, broker.GroupOffsets("gale.aggregate.input", topic)[0], 3)
}
