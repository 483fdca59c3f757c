package kafka

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/test/kafkatest"
)

func TestEveryCodec(t *testing.T) {
	b := kafkatest.New(t)
	for name, codec := range map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	} {
		topic := b.Topic(1)
		var sent []*kgo.Record
		for i := range 5000 {
			sent = append(sent, &kgo.Record{
				Topic: topic, Key: fmt.Appendf(nil, "key%d", i), Value: bytes.Repeat([]byte{byte(i)}, i%400),
				Timestamp: time.UnixMilli(1_700_000_000_000 - int64(i%7)*1000), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}},
			})
		}
		b.Send(sent, kgo.ProducerBatchCompression(codec))
		var want []record
		for _, r := range sent {
			want = append(want, record{topic + "/0", r.Offset, r.Timestamp.UnixNano(), r.Key, r.Value, nil})
		}
		same(t, name, newJob(t, b, topic).run(), want)
	}
}

// A real broker compresses these again with Java's libraries, whose framing
// differs from franz-go's.
func TestCodecsOfTheBroker(t *testing.T) {
	b := kafkatest.New(t)
	want := numbered(strings.Repeat("x", 100), 3000)
	for _, codec := range []string{"gzip", "snappy", "lz4", "zstd"} {
		topic := b.Topic(1, "compression.type="+codec)
		b.Produce(topic, want...)
		same(t, codec, values(newJob(t, b, topic).run()), want)
	}
}

func TestTombstoneDiffersFromEmptyValue(t *testing.T) {
	b := kafkatest.New(t)
	topic := b.Topic(1)
	b.Send([]*kgo.Record{{Topic: topic, Key: []byte{}}, {Topic: topic, Value: []byte{}}})
	got := newJob(t, b, topic).run()
	same(t, "keys and values", [][]byte{got[0].Key, got[0].Value, got[1].Key, got[1].Value}, [][]byte{{}, nil, nil, {}})
	same(t, "refusals", []error{got[0].Refused, got[1].Refused}, []error{nil, nil})
}

func TestLogAppendTime(t *testing.T) {
	if !kafkatest.Real() {
		t.Skip("kfake ignores message.timestamp.type; package recordbatch tests such batches")
	}
	b := kafkatest.New(t)
	topic := b.Topic(1, "message.timestamp.type=LogAppendTime")
	before := time.Now().Truncate(time.Millisecond)
	b.Send([]*kgo.Record{{Topic: topic, Timestamp: time.Unix(1000, 0)}, {Topic: topic, Timestamp: time.Unix(90_000, 0)}})
	after := time.Now()
	got := newJob(t, b, topic).run()
	same(t, "records", len(got), 2)
	for _, r := range got {
		if at := time.Unix(0, r.Time); at.Before(before) || at.After(after) {
			t.Errorf("record %d is stamped %v, but was appended between %v and %v", r.Offset, at, before, after)
		}
	}
}

func TestOnlyCommittedRecordsAreRead(t *testing.T) {
	b := kafkatest.New(t)
	topic := b.Topic(1)
	producer, slow := b.Transactional(), b.Transactional()
	producer.Produce(topic, 0, numbered("a", 10)...).Commit()
	producer.Produce(topic, 0, numbered("aborted", 5)...).Abort()
	producer.Produce(topic, 0, numbered("b", 10)...).Commit()
	slow.Produce(topic, 0, "open")
	b.Produce(topic, "behind")

	j := newJob(t, b, topic)
	same(t, "with a transaction open", values(j.run()), slices.Concat(numbered("a", 10), numbered("b", 10)))

	k := j.open()
	same(t, "records while it is still open", values(k.read(roomy)), nil)
	same(t, "more", k.more, false)
	slow.Commit()
	same(t, "after its commit", values(k.take(2)), []string{"open", "behind"})

	// What Gale's own batch reader is for: kafka-go's yields aborted records and markers.
	theirs := kafkago.NewReader(kafkago.ReaderConfig{Brokers: b.Addrs(), Topic: topic, IsolationLevel: kafkago.ReadCommitted, MaxWait: 100 * time.Millisecond})
	defer theirs.Close()
	for ctx := deadline(t); ; {
		message, err := theirs.ReadMessage(ctx)
		must(t, err)
		if strings.HasPrefix(string(message.Value), "aborted") {
			break
		}
	}
}

func TestResumingInsideInterleavedTransactions(t *testing.T) {
	b := kafkatest.New(t)
	topic := b.Topic(1)
	one, other := b.Transactional(), b.Transactional()
	one.Produce(topic, 0, "no")
	other.Produce(topic, 0, "1", "2")
	one.Produce(topic, 0, "no")
	b.Produce(topic, "3")
	other.Commit()
	other.Produce(topic, 0, "no")
	one.Produce(topic, 0, "no").Abort()
	one.Produce(topic, 0, "4").Commit()
	other.Produce(topic, 0, "no").Abort()
	b.Produce(topic, "5")

	j := newJob(t, b, topic)
	for _, want := range []string{"1", "2", "3", "4", "5"} {
		k := j.open()
		same(t, "the record after a restart", values(k.take(1)), []string{want})
		k.commit()
		k.close()
	}
	same(t, "the rest", values(j.run()), nil)
}

func TestLagReachesZeroPastMarkersAndAbortedRecords(t *testing.T) {
	t.Parallel()
	b := kafkatest.New(t)
	topic := b.Topic(3)
	producer := b.Transactional()
	producer.Produce(topic, 0, "kept").Commit()
	producer.Produce(topic, 1, "no", "no").Abort()

	j := newJob(t, b, topic)
	k := j.open()
	got := k.next(roomy)
	for k.more {
		got = append(got, k.next(roomy)...)
	}
	k.commit()
	same(t, "records", values(got), []string{"kept"})
	same(t, "positions", j.offsets(), map[int32]int64{0: 2, 1: 3, 2: 0})
	b.AwaitNoLag(j.group(), topic)

	// Nothing but an aborted record and its marker must still wake the reader.
	producer.Produce(topic, 2, "no").Abort()
	for j.offsets()[2] != 2 {
		same(t, "records", values(k.next(roomy)), nil)
		k.commit()
	}
	b.AwaitNoLag(j.group(), topic)
}

func TestCompactedLog(t *testing.T) {
	t.Parallel()
	b := kafkatest.New(t)
	topic := b.Topic(1, "cleanup.policy=compact", "min.cleanable.dirty.ratio=0", "segment.ms=1000")
	old := time.Now().Add(-time.Hour)
	send := func(at time.Time, pairs ...string) {
		var records []*kgo.Record
		for _, pair := range pairs {
			key, value, live := strings.Cut(pair, "=")
			records = append(records, &kgo.Record{Topic: topic, Key: []byte(key), Timestamp: at})
			if live {
				records[len(records)-1].Value = []byte(value)
			}
		}
		b.Send(records)
	}
	// Each has a producer of its own, whose last batch Kafka keeps even when it is empty.
	send(old, "kept=1", "a=old", "also=2")
	send(old, "a=old")
	send(old, "b=old")
	send(old, "a=new", "b")
	send(time.Now(), "last=3") // its time starts a new segment, which frees the first for compaction

	want := []string{`0 kept="1"`, `2 also="2"`, `5 a="new"`, `6 b deleted`, `7 last="3"`}
	ctx, poll := deadline(t), time.Tick(100*time.Millisecond)
	for {
		if b.Cluster != nil {
			b.Cluster.Compact()
		}
		j := newJob(t, b, topic)
		var got []string
		for _, r := range j.run() {
			if r.Value == nil {
				got = append(got, fmt.Sprintf("%d %s deleted", r.Offset, r.Key))
			} else {
				got = append(got, fmt.Sprintf("%d %s=%q", r.Offset, r.Key, r.Value))
			}
		}
		if len(got) < 8 || ctx.Err() != nil {
			same(t, "records", got, want)
			b.AwaitNoLag(j.group(), topic)
			return
		}
		<-poll
	}
}

func TestRecordPastTheLimitIsRefused(t *testing.T) {
	b := kafkatest.New(t)
	topic := b.Topic(1, "max.message.bytes=40000000")
	largest := strings.Repeat("x", batch.MaxRecordSize)
	b.Send(kafkatest.Records(topic, 0, "before", largest+"x", largest, "after"), kgo.ProducerBatchMaxBytes(30<<20))

	got := newJob(t, b, topic).run()
	same(t, "records", len(got), 4)
	says(t, got[1].Refused, "16777217 bytes", "16 MiB")
	same(t, "the others' refusals", []error{got[0].Refused, got[2].Refused, got[3].Refused}, []error{nil, nil, nil})
	same(t, "sizes", []int{len(got[0].Value), len(got[1].Value), len(got[2].Value), len(got[3].Value)}, []int{6, 1 << 10, len(largest), 5})
}
