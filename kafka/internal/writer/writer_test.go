package writer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/kafka/internal/recordbatch"
	"github.com/galestream/gale/kafka/internal/wire"
	"github.com/galestream/gale/test/kafkatest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func deadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%.2000s", what, diff)
	}
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatalf("%.2000v", err)
	}
}

func open(t *testing.T, b *kafkatest.Broker, config Config) *Writer {
	t.Helper()
	client := wire.New(wire.Config{Seeds: b.Addrs()})
	t.Cleanup(client.Close)
	config.Attempt = 20 * time.Second
	w, err := Open(deadline(t), client, config)
	must(t, err)
	return w
}

func write(t *testing.T, w *Writer, values ...string) {
	t.Helper()
	must(t, w.Write(deadline(t), keyless(values...))...)
}

func keyless(values ...string) (records []Record) {
	for _, value := range values {
		records = append(records, Record{Value: []byte(value)})
	}
	return records
}

func numbered(n, width int) (values []string) {
	for i := range n {
		values = append(values, fmt.Sprintf("%0*d", width, i))
	}
	return values
}

func fault(b *kafkatest.Broker, key kmsg.Key, err *kerr.Error, count int) *kfake.FaultHandle {
	return b.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Err: err, Count: count})
}

// refused returns the indexes of the refusals, and fails on any other error.
func refused(t *testing.T, errs []error) (indexes []int) {
	t.Helper()
	for i, err := range errs {
		if _, ok := errors.AsType[*Refusal](err); ok {
			indexes = append(indexes, i)
			t.Log(err)
		} else {
			must(t, err)
		}
	}
	return indexes
}

func TestKeysGoWhereJavaPutsThem(t *testing.T) {
	b := kafkatest.New(t)
	topic, random := b.Topic(3), rand.NewChaCha8([32]byte{1})
	w, java := open(t, b, Config{Topic: topic}), kgo.StickyKeyPartitioner(nil).ForTopic(topic)
	for _, partitions := range []int{3, 7} {
		if partitions > 3 {
			b.Grow(topic, partitions)
		}
		var records []Record
		for i := range 1000 {
			key := make([]byte, i%40)
			_, _ = random.Read(key)
			records = append(records, Record{Key: key, Value: []byte{byte(partitions)}})
		}
		must(t, w.Write(deadline(t), records)...)
	}
	records := b.Consume(topic)
	same(t, "records", len(records), 2000)
	for _, r := range records {
		same(t, fmt.Sprintf("partition of %x", r.Key), int(r.Partition), java.Partition(r, int(r.Value[0])))
	}
}

func TestKeylessRecordsSpread(t *testing.T) {
	b := kafkatest.New(t)
	topic := b.Topic(4)
	w := open(t, b, Config{Topic: topic})
	write(t, w, numbered(96, 2)...)
	for range 4 {
		write(t, w, "alone")
	}
	same(t, "ends", b.Ends(topic), map[int32]int64{0: 25, 1: 25, 2: 25, 3: 25})

	var p placer
	p.learn([]wire.Leader{{}, {Addr: "up"}, {}})
	same(t, "places with one leader", []int{p.place(nil), p.place(nil), p.place(nil)}, []int{1, 1, 1})
}

func TestBatchesFitTheTopic(t *testing.T) {
	b := kafkatest.New(t)
	topic, values := b.Topic(1, "max.message.bytes=3000"), numbered(300, 100)
	w := open(t, b, Config{Topic: topic})
	same(t, "limit", w.limit, 3000)
	write(t, w, values...)
	same(t, "limit, which a refusal would lower", w.limit, 3000)

	// As for a user who may not ask.
	w.limit, w.config.MetadataAge = batchBytes, time.Hour
	records := keyless(values...)
	records = slices.Insert(records, 150, Record{Value: make([]byte, 3000)}, Record{Value: make([]byte, batch.MaxRecordSize+1)})
	same(t, "refused", refused(t, w.Write(deadline(t), records)), []int{150, 151})
	same(t, "values", kafkatest.Values(b.Consume(topic)), slices.Concat(values, values))
}

func TestWritesWithoutPermissionToDescribe(t *testing.T) {
	b := kafkatest.Fake(t)
	topic, values := b.Topic(1, "max.message.bytes=3000"), numbered(300, 100)
	denial := fault(b, kmsg.DescribeConfigs, kerr.TopicAuthorizationFailed, -1)
	write(t, open(t, b, Config{Topic: topic}), values...)
	must(t, denial.Wait(deadline(t), 1))
	same(t, "values", kafkatest.Values(b.Consume(topic)), values)
}

func TestCompactedTopicRefusesKeylessRecords(t *testing.T) {
	if !kafkatest.Real() {
		t.Skip("kfake takes them")
	}
	b := kafkatest.New(t)
	topic, records := b.Topic(1, "cleanup.policy=compact"), keyless("a", "b", "c", "d")
	records[0].Key, records[2].Key = []byte("1"), []byte("2")
	same(t, "refused", refused(t, open(t, b, Config{Topic: topic}).Write(deadline(t), records)), []int{1, 3})
	same(t, "values", kafkatest.Values(b.Consume(topic)), []string{"a", "c"})
}

func TestFindsARecordThatTheBrokerDoesNotName(t *testing.T) {
	b := kafkatest.Fake(t)
	topic, values := b.Topic(1), numbered(100, 3)
	b.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.InvalidRecord, Count: -1, When: func(r kmsg.Request) bool {
		return strings.Contains(string(r.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records), "poison")
	}})
	records := slices.Insert(keyless(values...), 37, keyless("poison")...)
	same(t, "refused", refused(t, open(t, b, Config{Topic: topic}).Write(deadline(t), records)), []int{37})
	same(t, "values", kafkatest.Values(b.Consume(topic)), values)
}

func TestRetriesDoNotDouble(t *testing.T) {
	b := kafkatest.Fake(t)
	topic := b.Topic(1)
	w := open(t, b, Config{Topic: topic})
	weak := b.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Observe: true, Count: -1, When: func(r kmsg.Request) bool {
		return r.(*kmsg.ProduceRequest).Acks != -1
	}})
	var want []string
	// kfake writes the batch before it gives either of the first two answers.
	for _, err := range []*kerr.Error{kerr.RequestTimedOut, kerr.NotEnoughReplicasAfterAppend, kerr.NotLeaderForPartition, kerr.OutOfOrderSequenceNumber, kerr.UnknownProducerID} {
		f := fault(b, kmsg.Produce, err, 2)
		write(t, w, err.Message, "next")
		same(t, "faults", f.Hits(), 2)
		want = append(want, err.Message, "next")
	}
	same(t, "values", kafkatest.Values(b.Consume(topic)), want)
	same(t, "requests that did not wait for all replicas", weak.Hits(), 0)
}

func TestBrokerDropsARepeatedBatch(t *testing.T) {
	b := kafkatest.New(t)
	topic := b.Topic(1)
	w := open(t, b, Config{Topic: topic})
	write(t, w, "a")
	before := w.next[0]
	write(t, w, "b")
	w.next[0] = before
	write(t, w, "b")
	write(t, w, "c")
	// A gap is how the writer looks to a broker that has lost its last batch.
	w.advance(0, 10)
	write(t, w, "d")
	same(t, "values", kafkatest.Values(b.Consume(topic)), []string{"a", "b", "c", "d"})
}

func TestRecordAfterAnAbandonedOneIsNotTakenForItsCopy(t *testing.T) {
	b := kafkatest.Fake(t)
	topic := b.Topic(1)
	w := open(t, b, Config{Topic: topic})
	f := fault(b, kmsg.Produce, kerr.RequestTimedOut, -1)
	ctx, cancel := context.WithCancel(deadline(t))
	go func() {
		defer cancel()
		_ = f.Wait(ctx, 2)
	}()
	if errs := w.Write(ctx, keyless("in doubt")); len(errs) != 1 || !strings.Contains(errs[0].Error(), "Timed Out") {
		t.Fatalf("got %v", errs)
	}
	f.Remove()
	write(t, w, "next")
	same(t, "values", kafkatest.Values(b.Consume(topic)), []string{"in doubt", "next"})
}

func TestSequenceWraps(t *testing.T) {
	s := newSequences(nil)
	s.next[0] = recordbatch.Stamp{Sequence: math.MaxInt32 - 1}
	s.advance(0, 5)
	same(t, "sequence", s.next[0].Sequence, 3)
}

func TestAWrongClockIsNoRecordsFault(t *testing.T) {
	b := kafkatest.Fake(t)
	topic := b.Topic(1)
	w := open(t, b, Config{Topic: topic})
	fault(b, kmsg.Produce, kerr.InvalidTimestamp, 3)
	write(t, w, "a", "b")
	same(t, "values", kafkatest.Values(b.Consume(topic)), []string{"a", "b"})
}
