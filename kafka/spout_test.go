package kafka

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/backoff"
	"github.com/galestream/gale/test/kafkatest"
)

func (r *reading) awaitOffset(partition int32, offset int64) {
	r.t.Helper()
	for ctx := deadline(r.t); r.offsets()[partition] != offset; {
		if !backoff.Sleep(ctx, 50*time.Millisecond) {
			r.t.Fatalf("the group is at %v, not at %d", r.offsets(), offset)
		}
	}
}

func TestSpoutTuples(t *testing.T) {
	t.Parallel()
	b := kafkatest.New(t)
	topic, at := b.Topic(2), time.UnixMilli(1_700_000_000_123).UTC()
	b.Send([]*kgo.Record{
		{Topic: topic, Partition: 1, Key: []byte("k"), Value: []byte("v"), Timestamp: at},
		{Topic: topic, Partition: 1, Key: []byte{}, Timestamp: at},
		{Topic: topic, Partition: 1, Value: []byte{}, Timestamp: at},
	})
	var got [][]any
	for _, in := range newReading(t, b, topic).toEnd() {
		got = append(got, in.Values())
	}
	same(t, "tuples", got, [][]any{
		{topic, 1, int64(0), []byte("k"), []byte("v"), at},
		{topic, 1, int64(1), []byte{}, []byte(nil), at},
		{topic, 1, int64(2), []byte(nil), []byte{}, at},
	})
}

// The tuples are compared after the run, by when the reader has used its buffers many times.
func TestSpoutDealsPartitionsAndKeepsTuples(t *testing.T) {
	t.Parallel()
	b := kafkatest.New(t)
	topic := b.Topic(5)
	want := map[int][]string{}
	for p, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		want[p] = numbered(strings.Repeat(fmt.Sprint(p), 1000), 2000)
		b.Send(kafkatest.Records(topic, int32(p), want[p]...), kgo.ProducerBatchCompression(codec))
	}
	for _, tasks := range []int{2, 7} {
		r := newReading(t, b, topic)
		r.tasks = tasks
		got := map[int][]string{}
		for _, in := range r.toEnd() {
			p := in.Field("partition").(int)
			got[p] = append(got[p], valueOf(in))
			same(t, "task", int(in.SourceTask())-1, p%tasks)
		}
		same(t, "values", got, want)
		same(t, "offsets", r.offsets(), b.Ends(topic))
		same(t, "second run", valuesOf(r.toEnd()), nil)
	}
}

func TestSpoutRestartLosesNothing(t *testing.T) {
	t.Parallel()
	b := kafkatest.New(t)
	topic, all := b.Topic(2), numbered("a", 100)
	b.ProduceTo(topic, 0, all...)
	b.ProduceTo(topic, 1, "other")
	r := newReading(t, b, topic)
	r.holds = holding(all[40], all[70])
	job, d := r.start()
	receive(t, d.seen, 101)
	r.awaitOffset(0, 40)
	r.awaitOffset(1, 1)
	job.Abort(nil)
	says(t, job.Wait(), "aborted")

	same(t, "offsets", r.offsets(), map[int32]int64{0: 40, 1: 1})
	same(t, "next run", valuesOf(r.toEnd()), all[40:])
}

func TestSpoutStartsFromTheGroupOrTheEarliest(t *testing.T) {
	t.Parallel()
	b := kafkatest.New(t)
	topic, group := b.Topic(2), kafkatest.Name()
	b.Produce(topic, "a0", "b0", "a1", "b1", "a2", "b2")
	b.SetGroupOffset(group, topic, 0, 2)
	b.Trim(topic, 1, 1)
	got := valuesOf(newReading(t, b, topic).toEnd(Group(group)))
	same(t, "values", slices.Sorted(slices.Values(got)), []string{"a2", "b1", "b2"})
}

func TestSpoutWaitsBehindAnOpenTransaction(t *testing.T) {
	t.Parallel()
	b := kafkatest.New(t)
	topic := b.Topic(1)
	r := newReading(t, b, topic)
	producer := b.Transactional().Produce(topic, 0, "a", "b")
	b.SetGroupOffset(r.group(), topic, 0, 2)
	same(t, "a run to the end", valuesOf(r.toEnd()), nil)
	same(t, "offsets", r.offsets(), map[int32]int64{0: 2})
	job, d := r.start()
	producer.Produce(topic, 0, "c").Commit()
	same(t, "values", valuesOf(receive(t, d.seen, 1)), []string{"c"})
	job.stop()
}

func TestSpoutAtItsBoundIsStalled(t *testing.T) {
	t.Parallel()
	b := kafkatest.New(t)
	topic := b.Topic(1)
	b.Produce(topic, "a", "b")
	r := newReading(t, b, topic)
	r.holds = holding("a")
	_, d := r.start(MaxUncommitted(1))
	for ctx := deadline(t); d.task.Stalled() == 0; {
		if !backoff.Sleep(ctx, time.Millisecond) {
			t.Fatal("the bolt cannot tell that the spout waits for it")
		}
	}
}

func TestSpoutLagReachesZero(t *testing.T) {
	t.Parallel()
	b := kafkatest.New(t)
	topic := b.Topic(2)
	r := newReading(t, b, topic)
	job, d := r.start(MaxUncommitted(1))
	producer := b.Transactional()
	producer.Produce(topic, 0, "1", "2").Commit()
	producer.Produce(topic, 0, "no").Produce(topic, 1, "no").Abort()
	producer.Produce(topic, 0, "3").Commit()
	producer.Produce(topic, 0, "no").Abort()
	b.Grow(topic, 3)
	b.ProduceTo(topic, 2, "4")
	b.AwaitNoLag(r.group(), topic)
	job.stop()
	same(t, "values", slices.Sorted(slices.Values(valuesOf(waiting(d.seen)))), []string{"1", "2", "3", "4"})
}

func TestSpoutReplaysWithBackoff(t *testing.T) {
	t.Parallel()
	b := kafkatest.New(t)
	topic := b.Topic(1)
	b.Produce(topic, "hard", "easy")
	r := newReading(t, b, topic)
	r.holds = holding("hard")
	// The bound has been reached, which must not hold a replay back.
	job, d := r.start(StopAtEnd(), MaxUncommitted(2))
	hard := receive(t, d.seen, 2)[0]
	for wait := defaultTiming.firstReplay; wait <= 4*defaultTiming.firstReplay; wait *= 2 {
		failed := time.Now()
		d.fail(hard)
		again := receive(t, d.seen, 1)[0]
		if waited := time.Since(failed); waited < wait {
			t.Fatalf("came again after %v, before %v", waited, wait)
		}
		same(t, "replay", again.Values(), hard.Values())
		hard = again
	}
	same(t, "offsets", r.offsets(), map[int32]int64{0: 0})
	d.ack(hard)
	must(t, job.Wait())
	same(t, "offsets", r.offsets(), map[int32]int64{0: 2})
}

func TestSpoutWithNoAckers(t *testing.T) {
	t.Parallel()
	b := kafkatest.New(t)
	topic, all := b.Topic(1), numbered("a", 1000)
	b.Produce(topic, all...)
	r := newReading(t, b, topic)
	r.config.Ackers, r.holds = core.NoAckers, func(core.Tuple) bool { return true }
	job, d := r.start(StopAtEnd(), MaxUncommitted(10))
	must(t, job.Wait())
	same(t, "values", valuesOf(waiting(d.seen)), all)
	same(t, "offsets", r.offsets(), b.Ends(topic))
}

// The tuple is held through several commits, with timeouts off.
func TestSpoutGoesOnPastAHeldTupleUpToTheBound(t *testing.T) {
	t.Parallel()
	b := kafkatest.New(t)
	topic, all := b.Topic(1), numbered("a", 1000)
	b.Produce(topic, all...)
	r := newReading(t, b, topic)
	r.config.MessageTimeout, r.holds = core.NoTimeout, holding(all[5], all[10])
	job, d := r.start(MaxUncommitted(300))
	seen := receive(t, d.seen, 305)
	r.awaitOffset(0, 5)
	same(t, "emitted", job.Stats()["in"].Emitted, 305)
	d.ack(seen[5])
	r.awaitOffset(0, 10)
	seen = append(seen, receive(t, d.seen, 5)...)
	same(t, "emitted", job.Stats()["in"].Emitted, 310)
	d.ack(seen[10])
	b.AwaitNoLag(r.group(), topic)
	job.stop()
	same(t, "values", valuesOf(append(seen, waiting(d.seen)...)), all)
}

func TestSpoutBoundsUnackedBytes(t *testing.T) {
	t.Parallel()
	const size, fit = 512 << 10, unackedBytes / (512 << 10)
	b := kafkatest.New(t)
	topic := b.Topic(1)
	b.Send(kafkatest.Records(topic, 0, numbered(strings.Repeat("x", size-6), fit+20)...), kgo.ProducerBatchCompression(kgo.SnappyCompression()))
	r := newReading(t, b, topic)
	r.holds = func(core.Tuple) bool { return true }
	job, d := r.start()
	d.ack(receive(t, d.seen, fit)[0])
	receive(t, d.seen, 1)
	r.awaitOffset(0, 1)
	same(t, "emitted", job.Stats()["in"].Emitted, fit+1)
}

func TestSpoutCommitsOnDeactivateAndClose(t *testing.T) {
	t.Parallel()
	b := kafkatest.New(t)
	topic := b.Topic(1)
	b.Produce(topic, "a", "b", "c")
	r := newReading(t, b, topic)
	r.holds, r.config.MaxSpoutPending = holding("c"), 1
	deactivated := make(chan struct{}, 1)
	d := &desk{holds: r.holds, seen: make(chan core.Tuple, 3)}
	builder := core.NewBuilder(r.name)
	builder.Spout("in", func() core.Spout { return watched{Spout(b.Addrs(), topic)().(*spout), deactivated} }).Output(SpoutFields()...)
	builder.Bolt("desk", func() core.Bolt { return d }).From("in", core.Global())
	job := start(t, builder, r.config)
	held := receive(t, d.seen, 3)[2]

	stopped := make(chan error, 1)
	ctx := deadline(t)
	go func() { stopped <- job.Stop(ctx) }()
	<-deactivated
	same(t, "offsets after Deactivate", r.offsets(), map[int32]int64{0: 2})
	d.ack(held)
	must(t, <-stopped)
	same(t, "offsets after Close", r.offsets(), map[int32]int64{0: 3})
}

// watched tells when a spout has been deactivated.
type watched struct {
	*spout
	deactivated chan struct{}
}

func (w watched) Deactivate() error {
	defer close(w.deactivated)
	return w.spout.Deactivate()
}

func TestSpoutReportsAFailedLastCommit(t *testing.T) {
	t.Parallel()
	b := kafkatest.Fake(t)
	topic := b.Topic(1)
	job, d := newReading(t, b, topic).start()
	b.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Count: -1})
	b.Produce(topic, "a")
	receive(t, d.seen, 1)
	says(t, job.Stop(deadline(t)), "commit to group", "may emit acked records again")
}

func TestSpoutStopsAtLostRecords(t *testing.T) {
	t.Parallel()
	b := kafkatest.New(t)
	topic := b.Topic(1)
	r := newReading(t, b, topic)
	r.toEnd()
	b.Produce(topic, "a", "b", "c")
	b.Trim(topic, 0, 2)
	err := r.refusal()
	says(t, err, "offsets 0 to 1 of partition 0", "reset the group's offsets")
	same(t, "is ErrLost", errors.Is(err, ErrLost), true)
	same(t, "values", valuesOf(r.toEnd(SkipLost())), []string{"c"})
	same(t, "offsets", r.offsets(), map[int32]int64{0: 3})
}

func TestSpoutStopsAtARecordTooLargeToRead(t *testing.T) {
	t.Parallel()
	b := kafkatest.New(t)
	topic := b.Topic(1, "max.message.bytes=33554432")
	b.Send(kafkatest.Records(topic, 0, "a", strings.Repeat("x", batch.MaxRecordSize+1), "b"),
		kgo.ProducerBatchMaxBytes(32<<20), kgo.ProducerBatchCompression(kgo.SnappyCompression()))
	r := newReading(t, b, topic)
	says(t, r.refusal(), "offset 1 of partition 0 cannot be read", "SkipLost")
	if at := r.offsets()[0]; at > 1 {
		t.Fatalf("the group is at %d, past the record", at)
	}
	same(t, "values", valuesOf(newReading(t, b, topic).toEnd(SkipLost())), []string{"a", "b"})
}

func TestSpoutMistakes(t *testing.T) {
	t.Parallel()
	b := kafkatest.New(t)
	topic := b.Topic(1)
	says(t, newReading(t, b, topic+"x").refusal(), "no such topic")
	says(t, newReading(t, b, topic).refusal(MaxUncommitted(0), WriteTimeout(time.Second)), "at least 1 record", "WriteTimeout does not apply to kafka.Spout")

	builder := core.NewBuilder("short")
	builder.Spout("in", Spout(b.Addrs(), topic)).Output("value")
	_, err := tryStart(t, builder, core.Config{})
	says(t, err, "Output(kafka.SpoutFields()...)")

	group := kafkatest.Name()
	b.Produce(topic, "a")
	must(t, b.Client(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit()).PollFetches(deadline(t)).Err())
	says(t, newReading(t, b, topic).refusal(Group(group)), "consumers are using the group")
}

func TestOffsetTrackerAgreesWithAList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var l offsetTracker
	a := &partitionOffsets{}
	var offsets []int64
	var unacked []*pendingRecord
	for range 5000 {
		if len(unacked) == 0 || random.IntN(2) == 0 {
			f := &pendingRecord{offsets: a, offset: a.read + random.Int64N(3)}
			a.read = f.offset + 1 + random.Int64N(2)
			l.add(f)
			offsets, unacked = append(offsets, f.offset), append(unacked, f)
		} else {
			i := random.IntN(len(unacked))
			same(t, "was oldest", l.ack(unacked[i]), i == 0)
			unacked = slices.Delete(unacked, i, i+1)
		}
		want := a.read
		if len(unacked) > 0 {
			want = unacked[0].offset
		}
		before, _ := slices.BinarySearch(offsets, want)
		committable, _ := a.committable()
		same(t, "committable", committable, want)
		same(t, "uncommitted", l.uncommitted, len(offsets)-before)
		same(t, "held", l.held, len(unacked)*recordOverhead)
	}
}
