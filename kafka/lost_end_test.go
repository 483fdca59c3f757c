package kafka

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/kafka/internal/recordbatch"
	"github.com/galestream/gale/kafka/internal/wire"
	"github.com/galestream/gale/test/kafkatest"
)

var faultyRelease = flag.String("faulty-release", "", "a release of Apache Kafka that loses the ends of transactions, such as 4.3.2, to start two nodes of")

var errCrash = coordinator.Permanent(errors.New("crash"))

// mishap is a sink of two partitions that loses the end of its second transaction.
type mishap struct {
	// rows and markers are the partitions that miss the end.
	rows, markers []int32
	// writeOnly is a user who may not read the output, and restarted a sink that has only what Kafka has.
	writeOnly, restarted bool

	broker             *kafkatest.Broker
	id                 string
	topic, markerTopic string
	denyRead           func(topic string) (allow func())

	allow  func()
	sink   coordinator.Sink
	writer pen
}

func allMishaps() (all []*mishap) {
	for _, lost := range [][2][]int32{{{1}, nil}, {nil, {0}}, {{1}, {0}}, {{0, 1}, {0}}} {
		for _, writeOnly := range []bool{false, true} {
			for _, restarted := range []bool{false, true} {
				all = append(all, &mishap{rows: lost[0], markers: lost[1], writeOnly: writeOnly, restarted: restarted, id: kafkatest.Name()})
			}
		}
	}
	return all
}

func (m *mishap) String() string {
	return fmt.Sprintf("rows %v, markers %v, write only %t, restarted %t", m.rows, m.markers, m.writeOnly, m.restarted)
}

func (m *mishap) newSink(opts ...Option) coordinator.Sink {
	return Sink(m.broker.Addrs(), m.topic, append(opts, justV, MarkerTopic(m.markerTopic), TransactionalID(m.id))...)
}

// begin writes the first transaction. The rows of each go to both partitions.
func (m *mishap) begin(t *testing.T) {
	m.allow = func() {}
	if m.writeOnly {
		m.allow = sync.OnceFunc(m.denyRead(m.topic))
	}
	m.sink = m.newSink()
	m.writer = openPen(t, m.sink, unkeyed, 0)
	must(t, m.writer.write(1, pairs("k=a", "k=b")))
}

// atStep sets what happens at a step, until the returned function is called.
func atStep(step string, do func() error) (remove func()) {
	return failpoint.Set(func(reached string) error {
		if reached != step {
			return nil
		}
		return do()
	})
}

// strike lets an outage begin just before the second transactions end.
func strike(t *testing.T, all []*mishap, end error, outage func()) {
	var waiting, writing sync.WaitGroup
	waiting.Add(len(all))
	begun := make(chan struct{})
	defer atStep("sink/before-commit", func() error {
		waiting.Done()
		<-begun
		return end
	})()
	for _, m := range all {
		writing.Go(func() {
			if m.writer.write(2, pairs("k=c", "k=d")) == nil {
				t.Errorf("%v: the write returned, although consumers cannot see its end", m)
			}
			_ = m.writer.Close()
		})
	}
	waiting.Wait()
	outage()
	close(begun)
	writing.Wait()
}

// goOn does as the job would. A commit follows a lost abort, and an abort a lost commit.
func (m *mishap) goOn(t *testing.T, end error) {
	same(t, "rows that are held up", m.broker.HeldUp(m.topic), m.rows)
	same(t, "markers that are held up", m.broker.HeldUp(m.markerTopic), m.markers)
	if m.restarted {
		m.sink = m.newSink()
	}
	if m.restarted && m.writeOnly && m.markers != nil && len(m.rows) < 2 {
		_, err := m.sink.Open(deadline(t), unkeyed)
		says(t, err, "lost the end", "Give this user Read on topic "+m.topic)
		m.allow()
	}
	// What no consumer has seen is aborted, unless the sink knows better.
	nowhereEnded := m.restarted && len(m.rows) == 2
	if end != nil || nowhereEnded {
		must(t, openPen(t, m.sink, unkeyed, 1).write(2, pairs("k=c", "k=d")))
	} else {
		w := openPen(t, m.sink, unkeyed, 2)
		if held := m.broker.HeldUp(m.topic); held != nil {
			t.Errorf("partitions %v wait for more rows", held)
		}
		remove := atStep("sink/before-commit", func() error { return errCrash })
		says(t, w.write(3, pairs("k=e", "k=f")), "crash")
		remove()
	}
	must(t, openPen(t, m.sink, unkeyed, 2).write(3, pairs("k=e", "k=f")))
	m.allow()
	same(t, "values", sortedValues(m.broker, m.topic), []string{"a", "b", "c", "d", "e", "f"})
}

// throughMishaps takes every mishap through one outage, first with commits and then with aborts.
func throughMishaps(t *testing.T, place func(*testing.T, *mishap), outage, recovery func()) {
	for _, end := range []error{nil, errCrash} {
		t.Run(lo.Ternary(end == nil, "commit", "abort"), func(t *testing.T) {
			all := allMishaps()
			for _, m := range all {
				place(t, m)
				m.begin(t)
			}
			strike(t, all, end, outage)
			recovery()
			for _, m := range all {
				t.Run(m.String(), func(t *testing.T) { m.goOn(t, end) })
			}
		})
	}
}

// onForgetful gives a mishap a cluster of its own.
func (m *mishap) onForgetful(t *testing.T) *kafkatest.Forgetful {
	f := kafkatest.NewForgetful(t, m.id)
	m.broker, m.denyRead = f.Broker, f.DenyRead
	m.topic, m.markerTopic = f.Topic(2), f.Topic(1, "cleanup.policy=compact")
	return f
}

func TestSinkMendsLostEnds(t *testing.T) {
	clusters := map[*mishap]*kafkatest.Forgetful{}
	place := func(t *testing.T, m *mishap) { clusters[m] = m.onForgetful(t) }
	outage := func() {
		for m, f := range clusters {
			f.Skip(m.topic, m.rows...)
			f.Skip(m.markerTopic, m.markers...)
		}
	}
	throughMishaps(t, place, outage, func() {
		for _, f := range clusters {
			f.SkipNone()
		}
	})
}

// The partitions that are to miss an end are on the second node, which is stopped.
func TestSinkMendsLostEndsOnApacheKafka(t *testing.T) {
	if *faultyRelease == "" {
		t.Skip("takes minutes; pass -faulty-release 4.3.2")
	}
	first, second := kafkatest.Pair(t, *faultyRelease)
	node := func(lost []int32, partition int32) int32 {
		return lo.Ternary[int32](slices.Contains(lost, partition), 2, 1)
	}
	place := func(_ *testing.T, m *mishap) {
		m.broker, m.denyRead = first.Broker, first.DenyRead
		m.topic = first.TopicOn("delete", node(m.rows, 0), node(m.rows, 1))
		m.markerTopic = first.TopicOn("compact", node(m.markers, 0))
	}
	throughMishaps(t, place, second.Stop, second.Start)
}

func newMishap(t *testing.T, writeOnly bool) (*mishap, *kafkatest.Forgetful) {
	m := &mishap{id: kafkatest.Name(), writeOnly: writeOnly}
	f := m.onForgetful(t)
	m.begin(t)
	return m, f
}

// Another producer's transaction holds the last stable offset below the sink's rows.
func TestSinkMendsALostEndWithinTheWrite(t *testing.T) {
	m, f := newMishap(t, false)
	other := f.Transactional().Produce(m.topic, 1, "other")
	log, spec := newLogBook(), unkeyed
	spec.Logger = slog.New(slog.NewTextHandler(log, nil))
	w := openPen(t, m.sink, spec, 1)
	must(t, w.write(2, pairs("k=c", "k=d")))
	same(t, "the log", log.with(""), nil)

	f.Skip(m.topic, 1)
	defer atStep("sink/before-end-again", func() error {
		f.SkipNone()
		return nil
	})()
	must(t, w.write(3, pairs("k=e", "k=f")))
	same(t, "warnings", len(log.with("lost the end of a transaction")), 1)
	other.Abort()
	same(t, "held up", f.HeldUp(m.topic), nil)
	same(t, "values", sortedValues(m.broker, m.topic), []string{"a", "b", "c", "d", "e", "f"})
}

func TestSinkThatMayNotReadWaitsForAnotherProducer(t *testing.T) {
	t.Parallel()
	m, f := newMishap(t, true)
	other := f.Transactional().Produce(m.topic, 1, "other")
	w := openPen(t, m.newSink(WriteTimeout(2*time.Second)), unkeyed, 1)
	passing(t, w.write(2, pairs("k=c", "k=d")), "partition 1", "a transaction is open", "Read on the topic")
	other.Commit()
	must(t, openPen(t, m.sink, unkeyed, 1).write(2, pairs("k=c", "k=d")))
	m.allow()
	same(t, "values", sortedValues(m.broker, m.topic), []string{"a", "b", "c", "d", "other"})
}

// At every moment another producer has a transaction open that outlasts the sink's withWriteTimeout.
func TestSinkThatMayNotReadIsNotStarvedByOtherProducers(t *testing.T) {
	t.Parallel()
	m, f := newMishap(t, true)
	first := f.Transactional().Produce(m.topic, 1, "first")
	sink := m.newSink(WriteTimeout(time.Second))
	passing(t, openPen(t, sink, unkeyed, 1).write(2, pairs("k=c", "k=d")), "a transaction is open")
	second := f.Transactional().Produce(m.topic, 1, "second")
	first.Commit()
	passing(t, openPen(t, sink, unkeyed, 1).write(2, pairs("k=c", "k=d")), "see that the last transaction has ended")

	// Those rows are committed, behind the second transaction. A job starts all the same, and holds its next rows back.
	w := openPen(t, m.newSink(WriteTimeout(time.Second)), unkeyed, 2)
	passing(t, w.write(3, pairs("k=e", "k=f")), "a transaction is open")
	second.Commit()
	must(t, openPen(t, m.sink, unkeyed, 2).write(3, pairs("k=e", "k=f")))
	m.allow()
	same(t, "values", sortedValues(m.broker, m.topic), []string{"a", "b", "c", "d", "e", "f", "first", "second"})
}

func TestDoubtsAreVoidOnceAnotherWriterHasHadTheID(t *testing.T) {
	for next, kept := range map[recordbatch.Producer]bool{{ID: 7, Epoch: 4}: true, {ID: 7, Epoch: 5}: false, {ID: 8, Epoch: 4}: false} {
		var h history
		h.doubts.Store(&doubts{producer: recordbatch.Producer{ID: 7, Epoch: 3}})
		h.handOver(next)
		same(t, fmt.Sprint("kept for ", next), h.doubts.Load() != nil, kept)
	}
}

func TestSinkReportsRowsThatWereAbortedAfterTheirCommit(t *testing.T) {
	m, f := newMishap(t, false)
	f.Skip(m.topic, 1)
	remove := atStep("sink/before-end-again", func() error { return errCrash })
	_ = m.writer.write(2, pairs("k=c", "k=d"))
	remove()
	f.SkipNone()
	_, err := m.newSink().Open(deadline(t), unkeyed)
	permanent(t, err, "partition 1 from offset 2", "aborted", "kafka.SkipLost")
	same(t, "is ErrLost", errors.Is(err, ErrLost), true)
	must(t, openPen(t, m.newSink(SkipLost()), unkeyed, 2).write(3, pairs("k=e", "k=f")))
	openPen(t, m.newSink(), unkeyed, 3)
}

func TestSinkReportsALogThatWasCutBelowItsRows(t *testing.T) {
	t.Parallel()
	m, f := newMishap(t, false)
	f.Cluster.ControlKey(kmsg.ListOffsets.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		f.Cluster.KeepControl()
		empty := r.ResponseKind().(*kmsg.ListOffsetsResponse)
		empty.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: m.topic, Partitions: []kmsg.ListOffsetsResponseTopicPartition{{}, {Partition: 1, Offset: 2}}}}
		return empty, nil, r.(*kmsg.ListOffsetsRequest).Topics[0].Topic == m.topic
	})
	_, err := m.newSink().Open(deadline(t), unkeyed)
	passing(t, err, "records are lost", "partition 0 from offset 0", "unclean leader election")
	openPen(t, m.newSink(SkipLost()), unkeyed, 1)
}

func TestSinkRestoresAMarkerThatAnOperatorAborted(t *testing.T) {
	t.Parallel()
	m, f := newMishap(t, false)
	f.Skip(m.markerTopic, 0)
	passing(t, m.writer.write(2, pairs("k=c", "k=d")), "stays open", "kafka-transactions.sh abort")
	f.SkipNone()
	f.Abort(m.markerTopic, 0)
	openPen(t, m.newSink(), unkeyed, 2)
	defer f.DenyRead(m.topic)()
	openPen(t, m.newSink(), unkeyed, 2)
}

func TestSinkGoesOnFromAMarkerOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"nothing", "a commit", "an abort"} {
		t.Run(lost, func(t *testing.T) {
			m := &mishap{id: kafkatest.Name()}
			f := m.onForgetful(t)
			old := f.Client(kgo.TransactionalID(m.id), kgo.MaxVersions(kversion.V3_1_0()))
			written := time.Now().Add(-time.Minute)
			transact := func(end kgo.TransactionEndTry, records ...*kgo.Record) {
				must(t, old.BeginTransaction())
				must(t, old.ProduceSync(deadline(t), records...).FirstErr())
				must(t, old.EndTransaction(deadline(t), end))
			}
			if lost == "a commit" {
				f.Skip(m.topic, 1)
			}
			id := wire.TopicID(f.Cluster.TopicInfo(m.topic).TopicID)
			marker := fmt.Appendf(nil, `{"version":1,"incarnation":"one","txid":1,"topic_id":"%s","writer":"OLD"}`, id)
			transact(kgo.TryCommit,
				&kgo.Record{Topic: m.topic, Partition: 1, Value: []byte("a"), Timestamp: written},
				&kgo.Record{Topic: m.markerTopic, Key: []byte(m.id), Value: marker, Timestamp: written})
			if lost == "an abort" {
				f.Skip(m.topic, 1)
				transact(kgo.TryAbort, &kgo.Record{Topic: m.topic, Partition: 1, Value: []byte("b"), Timestamp: written.Add(time.Millisecond)})
			}
			f.SkipNone()

			w := openPen(t, m.newSink(), unkeyed, 1)
			if lost == "a commit" {
				same(t, "held up", f.HeldUp(m.topic), nil)
			}
			must(t, w.write(2, pairs("k=b", "k=c")))
			same(t, "values", sortedValues(m.broker, m.topic), []string{"a", "b", "c"})
		})
	}
}
