package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"golang.org/x/time/rate"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/kafka/internal/wire"
)

const (
	// mirrorEvery is the least time between two commits to the group.
	mirrorEvery = time.Second
	// mirrorRefresh keeps the offsets of a quiet topic from expiring.
	mirrorRefresh = 10 * time.Minute
	flushTimeout  = 2 * time.Second
)

// mirror copies the committed offsets of one task's partitions to a consumer
// group. The job never depends on them, so a failure is only logged.
type mirror struct {
	client       *wire.Client
	topic, group string
	share        coordinator.Share
	log          *slog.Logger
	warnings     rate.Sometimes
	changed      signal
	// sent is what the group is known to have. Only run, and then flush, use it.
	sent map[int32]position

	mu sync.Mutex
	// latest is replaced, never changed.
	latest map[int32]position
}

func newMirror(client *wire.Client, c *config, share coordinator.Share, log *slog.Logger) *mirror {
	return &mirror{
		client: client, topic: c.topic, group: cmp.Or(c.group, "gale."+share.Job+"."+share.Stream), share: share,
		log: log, warnings: rate.Sometimes{Interval: logEvery}, changed: newSignal(),
	}
}

// set takes the positions of all tasks, and does not block.
func (m *mirror) set(positions map[int32]position) {
	positions = maps.Clone(positions)
	maps.DeleteFunc(positions, func(partition int32, _ position) bool { return !owns(m.share, partition) })
	m.mu.Lock()
	defer m.mu.Unlock()
	m.latest = positions
	m.changed.notify()
}

func (m *mirror) run(ctx context.Context) {
	for failures := 0; ; {
		if err := m.send(ctx); err != nil {
			// The first commit ever fails while Kafka creates its offsets topic.
			if failures++; failures > 2 && ctx.Err() == nil {
				m.warn(err)
			}
			m.changed.notify()
		} else {
			failures = 0
		}
		if !sleep(ctx, mirrorEvery) {
			return
		}
		select {
		case <-m.changed:
		case <-time.After(mirrorRefresh):
			m.sent = nil
		case <-ctx.Done():
			return
		}
	}
}

// flush makes a last try, once run has returned. It repeats only what a broker
// has asked it to, so that closing during an outage is quick.
func (m *mirror) flush() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	for failures := 0; ; failures++ {
		err := m.send(ctx)
		if err == nil {
			return
		}
		code, _ := errors.AsType[kafkago.Error](err)
		if failures > 0 && !code.Temporary() || !sleep(ctx, min(backoff(failures), 100*time.Millisecond)) {
			m.warn(err)
			return
		}
	}
}

func (m *mirror) send(ctx context.Context) error {
	m.mu.Lock()
	latest := m.latest
	m.mu.Unlock()
	if len(latest) == 0 || maps.Equal(latest, m.sent) {
		return nil
	}
	// A group's offsets go by the topic's name, and mean nothing in a new topic.
	topic, err := m.client.Topic(ctx, m.topic)
	if err != nil {
		return err
	}
	offsets := map[int32]int64{}
	for partition, position := range latest {
		if position.topic == topic.ID {
			offsets[partition] = position.next
		}
	}
	if len(offsets) > 0 {
		err = m.client.Commit(ctx, m.group, m.topic, offsets)
	}
	if errors.Is(err, kafkago.UnknownMemberId) {
		return fmt.Errorf("consumers are using the group; name another with the option Group: %w", err)
	}
	if err == nil {
		m.sent = latest
	}
	return err
}

func (m *mirror) warn(err error) {
	m.warnings.Do(func() {
		m.log.Warn("cannot mirror offsets to Kafka; only lag tools are affected", "group", m.group, "error", err)
	})
}
