package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/backoff"
	"github.com/galestream/gale/kafka/internal/wire"
)

func (s *spout) Open(task *core.Task) error {
	if out := streamOf(task, task.Component(), core.DefaultStream); len(out.Fields) != len(SpoutFields()) || out.Direct {
		return s.wrap(errors.New("declare the spout with Output(kafka.SpoutFields()...)"))
	}
	s.task = task
	client := wire.New(s.client)
	if err := s.connect(task.Context(), client); err != nil {
		client.Close()
		return cannotStart(task, s.wrap(err))
	}
	s.alarm = time.AfterFunc(s.lastReplay, task.Wake)
	s.alarm.Stop()
	life, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.background.Go(func() { s.commits.run(life) })
	s.background.Go(func() { s.reader.watch(life, task.Wake) })
	return nil
}

func (s *spout) connect(ctx context.Context, client *wire.Client) error {
	if err := s.examine(ctx, client, probe); err != nil {
		return err
	}
	share := coordinator.Share{
		Job: s.task.Topology().Name(), Stream: s.task.Component(), Logger: s.task.Logger(),
		Task: s.task.Index(), Tasks: len(s.task.Tasks(s.task.Component())),
		Temporary: true, // the spout commits, not its reader
	}
	s.commits = newMirror(client, s.config, share, share.Logger.With("topic", s.topic))

	// A new cluster takes a while to make its topic of offsets.
	began := time.Now()
	var err error
	for failures := 0; ; failures++ {
		if share.From, err = s.resume(ctx, client); err == nil {
			break
		}
		if coordinator.IsPermanent(err) || time.Since(began) > s.giveUp || !backoff.Sleep(ctx, backoff.Request(failures)) {
			return fmt.Errorf("resume from group %s: %w", s.commits.group, err)
		}
	}
	s.reader, err = openReader(ctx, s.config, share)
	return err
}

// resume returns where each partition is to be read from. It also commits that,
// which shows that the group can be written, and lets the next run tell records
// that it has lost from those that were gone before the first.
func (s *spout) resume(ctx context.Context, client *wire.Client) (coordinator.Positions, error) {
	topic, err := client.Topic(ctx, s.topic)
	if err != nil {
		return nil, err
	}
	offsets, err := client.Committed(ctx, s.commits.group, topic)
	if err != nil {
		return nil, err
	}
	from := map[int32]position{}
	if len(offsets) < len(topic.Leaders) {
		if from, err = earliest(ctx, client, topic); err != nil {
			return nil, err
		}
	}
	for partition, start := range from {
		if _, known := offsets[partition]; !known && start.next > 0 && owns(s.commits.share, partition) {
			// Kafka keeps no trace of offsets that expired, so this may as well be the spout's first run.
			s.commits.log.Warn("the Kafka group has no offset in a partition whose first records are gone; if the spout has run before, "+
				"its offsets have expired and it may have missed some of them", "group", s.commits.group, "partition", partition, "start", start.next)
		}
	}
	for partition, offset := range offsets {
		from[partition] = position{next: offset.Next, topic: topic.ID, epoch: offset.Epoch}
	}
	positions := coordinator.Positions{}
	for partition, at := range from {
		positions[partitionName(s.topic, partition)] = at.encode()
	}
	s.id = topic.ID
	s.commits.set(from)
	return positions, s.commits.send(ctx)
}

// Deactivate commits what has been acked so far, in case the drain is cut short.
func (s *spout) Deactivate() error { return s.commit() }

func (s *spout) Close() error {
	err := s.commit()
	s.alarm.Stop()
	s.stop()
	s.background.Wait()
	s.commits.client.Close()
	return errors.Join(err, s.reader.Close())
}

func (s *spout) commit() error {
	if err := s.commits.flush(); err != nil {
		return s.wrap(fmt.Errorf("commit to group %s failed, so the next run may emit acked records again: %w", s.commits.group, err))
	}
	return nil
}
