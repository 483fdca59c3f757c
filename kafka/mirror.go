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
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/backoff"
	"github.com/galestream/gale/kafka/internal/wire"
)

const (
	// mirrorEvery is the least time between two commits to the group.
	mirrorEvery = time.Second
	// mirrorRefresh keeps the offsets of a quiet topic from expiring.
	mirrorRefresh = 10 * time.Minute
	flushTimeout  = 2 * time.Second
)

// mirror copies the offsets of one task's partitions to a consumer group, in the
// background. Offsets that do not arrive lose no record, so a failure is only logged.
type mirror struct {
	client       *wire.Client
	topic, group string
	share        coordinator.Share
	log          *slog.Logger
	// trouble is the warning, which says what a failure costs.
	trouble  string
	warnings rate.Sometimes
	changed  signal
	// turn is held through a commit, so that none overtakes another. It guards
	// sent, which the group was known to have at sentAt.
	turn   *semaphore.Weighted
	sent   map[int32]position
	sentAt time.Time
	// doubtful is set while the last commit may or may not have arrived, and
	// comparedAt is when the group was last read back. The turn guards them too.
	doubtful   bool
	comparedAt time.Time

	mu     sync.Mutex
	latest map[int32]position
}

func newMirror(client *wire.Client, c *config, share coordinator.Share, log *slog.Logger) *mirror {
	trouble := "cannot mirror offsets to Kafka; only lag tools are affected"
	if c.role == asSpout {
		trouble = "cannot commit offsets to Kafka; a restart would emit acked records again"
	}
	return &mirror{
		client: client, topic: c.topic, group: groupName(c, share), share: share,
		log: log, trouble: trouble, warnings: rate.Sometimes{Interval: logEvery}, changed: newSignal(), turn: semaphore.NewWeighted(1),
	}
}

func groupName(c *config, share coordinator.Share) string {
	name := "gale." + share.Job + "." + share.Stream
	if c.uniqueGroup && share.Instance != "" {
		name += "." + share.Instance
	}
	return cmp.Or(c.group, name)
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

// move changes the position of one of the task's partitions, after set.
func (m *mirror) move(partition int32, to position) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.latest[partition] = to
	m.changed.notify()
}

func (m *mirror) run(ctx context.Context) {
	for failures := 0; ; {
		if err := m.send(ctx); err != nil {
			// The first commit ever fails while Kafka creates its offsets topic.
			failures++
			if failures > 2 && ctx.Err() == nil {
				m.warn(err)
			}
			m.changed.notify()
		} else {
			failures = 0
		}
		if !backoff.Sleep(ctx, mirrorEvery) {
			return
		}
		select {
		case <-m.changed:
		case <-time.After(mirrorRefresh):
		case <-ctx.Done():
			return
		}
	}
}

// flush commits now. It repeats only what a broker has asked it to, so that
// closing during an outage is quick.
func (m *mirror) flush() error {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	for failures := 0; ; failures++ {
		err := m.send(ctx)
		if err == nil {
			return nil
		}
		code, _ := errors.AsType[kafkago.Error](err)
		if failures > 0 && !code.Temporary() || !backoff.Sleep(ctx, min(backoff.Request(failures), 100*time.Millisecond)) {
			return err
		}
	}
}

func (m *mirror) send(ctx context.Context) error {
	if err := m.turn.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("an earlier commit has had no answer: %w", err)
	}
	defer m.turn.Release(1)
	m.mu.Lock()
	latest := maps.Clone(m.latest)
	m.mu.Unlock()
	if len(latest) == 0 || maps.Equal(latest, m.sent) && time.Since(m.sentAt) < mirrorRefresh {
		return nil
	}
	// A group's offsets go by the topic's name, and mean nothing in a new topic.
	topic, err := m.client.Topic(ctx, m.topic)
	if err != nil {
		return err
	}
	offsets := map[int32]wire.GroupOffset{}
	for partition, position := range latest {
		if position.topic.Matches(topic.ID) {
			offsets[partition] = wire.GroupOffset{Next: position.next, Epoch: position.epoch}
		}
	}
	if len(offsets) > 0 {
		m.noticeOthers(ctx, topic)
		err = m.client.Commit(ctx, m.group, m.topic, offsets)
		m.doubtful = err != nil
	}
	if errors.Is(err, kafkago.UnknownMemberId) {
		return coordinator.Permanent(fmt.Errorf("consumers are using the group; name another with kafka.Group or --group: %w", err))
	}
	if err == nil {
		m.sent, m.sentAt = latest, time.Now()
	}
	return err
}

// noticeOthers warns if the group no longer has what was last sent to it. It needs the turn.
func (m *mirror) noticeOthers(ctx context.Context, topic wire.Topic) {
	if len(m.sent) == 0 || m.doubtful || time.Since(m.comparedAt) < logEvery {
		return
	}
	m.comparedAt = time.Now()
	offsets, err := m.client.Committed(ctx, m.group, topic)
	if err != nil {
		return // the commit that follows reports the trouble
	}
	for partition, offset := range offsets {
		if sent, ours := m.sent[partition]; ours && offset.Next != sent.next {
			m.log.Warn("something else writes this job's Kafka consumer group, so its offsets and lag are not this job's; "+
				"give each job a group of its own with kafka.Group or --group", "group", m.group, "partition", partition)
			return
		}
	}
}

func (m *mirror) warn(err error) {
	m.warnings.Do(func() {
		m.log.Warn(m.trouble, "group", m.group, "error", err)
	})
}
