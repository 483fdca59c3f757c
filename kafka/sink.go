package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/backoff"
	"github.com/galestream/gale/kafka/internal/recordbatch"
	"github.com/galestream/gale/kafka/internal/wire"
)

// commitPace spaces transactions out, as each adds a control record to every partition that it touches.
const commitPace = 100 * time.Millisecond

// Sink returns a sink that writes each row to a topic as one record. A consumer
// with isolation.level=read_committed sees each exactly once. The topic must exist.
//
// The value is the row as a JSON object, unless [Encoder] is given. A keyed
// stream's records have a key: a single string column's own bytes, and otherwise
// a JSON object of the key columns. It decides the partition as in Java's producer.
// A change stream's deletes are tombstones, so it needs a key.
// [Key], [Value], [Header] and [Time] choose the columns of each part of a record.
//
// Each transaction also stores how far the job has come, in a small compacted
// topic that the sink creates. See [MarkerTopic].
func Sink(brokers []string, topic string, opts ...Option) coordinator.Sink {
	return &sink{config: newConfig(asSink, brokers, topic, opts)}
}

type sink struct {
	*config
	// histories has a *history for each transactional id that has been opened.
	histories sync.Map
}

// history is what one writer of a transactional id leaves to the next in the same process.
type history struct {
	// fencings counts the writers that were fenced since the last commit.
	fencings atomic.Int32
	last     atomic.Pointer[attempt]
	// doubts is nil while aborted rows could be open anywhere in the output.
	doubts atomic.Pointer[doubts]
}

// doubts bounds where aborted rows may be open, until a producer or one after it writes more. A new
// writer goes on from it, or overlapping transactions of other producers could hold each one up in turn.
type doubts struct {
	producer recordbatch.Producer
	// upTo has the last offset in doubt in each partition that has any.
	upTo starts
}

// handOver gives the doubts to a new producer. They are void if a writer elsewhere has had an epoch between.
func (h *history) handOver(to recordbatch.Producer) {
	d := h.doubts.Swap(nil)
	if d != nil && to.ID == d.producer.ID && to.Epoch == d.producer.Epoch+1 {
		h.doubts.Store(&doubts{to, d.upTo})
	}
}

// attempt is a marker that was written, and what becomes of it if its writer does no more.
type attempt struct {
	marker storedMarker
	end    outcome
}

func (h *history) outcomeOf(marker storedMarker) outcome {
	last := h.last.Load()
	if last == nil || !last.marker.is(marker) {
		return inDoubt
	}
	return last.end
}

func (s *sink) Info() coordinator.SinkInfo {
	return coordinator.SinkInfo{Output: "kafka topic " + s.topic, TakesParts: true, Deletes: true, Pace: commitPace}
}

// CheckColumns implements [coordinator.ColumnChecker].
func (s *sink) CheckColumns(spec coordinator.SinkSpec) error {
	_, err := s.layout.Bind(spec)
	return err
}

func (s *sink) Open(ctx context.Context, spec coordinator.SinkSpec) (coordinator.Writer, error) {
	client := wire.New(s.client)
	w, err := s.open(ctx, client, spec)
	if err != nil {
		client.Close()
		return nil, s.wrap(err)
	}
	return w, nil
}

// idOf escapes the names, so that no two sinks' ids are the same.
func (s *sink) idOf(spec coordinator.SinkSpec) string {
	return cmp.Or(s.transactionalID, "gale/"+url.PathEscape(spec.Job)+"/"+url.PathEscape(spec.Name)+"/"+s.topic)
}

func (s *sink) open(ctx context.Context, client *wire.Client, spec coordinator.SinkSpec) (w *sinkWriter, err error) {
	rows, err := s.layout.Bind(spec)
	if err != nil {
		return nil, coordinator.Permanent(err)
	}
	id := s.idOf(spec)
	w = &sinkWriter{
		config: s.config, cluster: client, rows: rows, token: rand.Text(),
		history: new(history), log: cmp.Or(spec.Logger, slog.Default()).With("sink", spec.Name),
	}
	earlier, again := s.histories.Load(id)
	if again {
		w.history = earlier.(*history)
		s.awaitTopic(ctx, client)
	}
	err = s.examine(ctx, client, func(ctx context.Context, client *wire.Client, topic wire.Topic) error {
		w.output = topic
		if err := reachable(ctx, client, topic); err != nil {
			return err
		}
		return w.checkSettings(ctx)
	})
	if err != nil {
		return nil, err
	}

	err = w.register(ctx)
	if coordinator.IsPermanent(err) {
		return nil, err
	}
	if err != nil && !again {
		// A registry that is down must not keep a job from starting. Its rows wait in the outbox.
		w.log.Warn("the Kafka sink cannot register its schemas yet, and tries again before it writes", "error", err)
	}

	ctx, cancel := s.withWriteTimeout(ctx)
	defer cancel()
	w.markers = markers{client: client, topic: cmp.Or(s.markerTopic, defaultMarkerTopic(s.topic, id)), key: id}
	if err := w.markers.prepare(ctx, w.output.Replicas); err != nil {
		return nil, err
	}
	w.inRows = &inspector{client: client, name: s.topic}
	w.inMarkers = &inspector{client: client, name: w.markers.topic}
	if err := w.takeOver(ctx, id); err != nil {
		return nil, err
	}
	err = w.checkStored(ctx)
	if errors.Is(err, errUnlisted) && !again {
		// Another producer's transaction must not keep a job from starting.
		w.log.Warn("the Kafka sink cannot see its last transaction's end yet, and looks again before it writes", "error", err)
	} else if err != nil {
		return nil, err
	}
	s.histories.Store(id, w.history)
	return w, nil
}

// awaitTopic gives a broker that is catching up time to hear of a topic that is known to have existed.
func (s *sink) awaitTopic(ctx context.Context, client *wire.Client) {
	ctx, cancel := context.WithTimeout(ctx, s.missing)
	defer cancel()
	for failures := 0; backoff.Sleep(ctx, backoff.Request(failures)); failures++ {
		if _, err := client.Topic(ctx, s.topic); !errors.Is(err, kafkago.UnknownTopicOrPartition) {
			return
		}
	}
}
