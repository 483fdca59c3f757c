package main

import (
	"regexp"
	"testing"

	"github.com/galestream/gale/internal/kafkatest"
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
