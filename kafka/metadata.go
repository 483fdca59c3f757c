package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/backoff"
	"github.com/galestream/gale/kafka/internal/wire"
)

// metadataWatcher watches the topic's identity, partitions and leaders for a reader, and
// runs the fetchers that they call for.
type metadataWatcher struct {
	*reader
	// from has the positions of all tasks at opening. A new job has none until the first refresh.
	from map[int32]position
	// last is the topic as the running fetchers know it.
	last wire.Topic
	// missingSince is zero unless the last answer was that there is no such topic.
	missingSince time.Time
	// settingsAt is when the topic's settings were last asked for.
	settingsAt     time.Time
	fetchers       sync.WaitGroup
	cancelFetchers context.CancelFunc
}

// run returns nil when ctx ends, and else the error that ends the reader.
func (s *metadataWatcher) run(ctx context.Context) error {
	s.cancelFetchers = func() {}
	defer s.stopFetchers()
	// hurried counts the refreshes since the last that came on schedule. It paces them when
	// they fail, or when a fetcher keeps asking for one.
	for hurried := 0; backoff.Sleep(ctx, backoff.Request(hurried)); hurried++ {
		err := s.refresh(ctx)
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			if err := s.noteFailure(err); err != nil {
				return err
			}
			continue
		}
		select {
		case <-s.refreshNow:
		case <-time.After(s.metadataAge):
			hurried = -1
		case <-ctx.Done():
		}
	}
	return nil
}

// noteFailure notes a failed refresh, and returns an error if the reader must end.
func (s *metadataWatcher) noteFailure(err error) error {
	if coordinator.IsPermanent(err) {
		return err
	}
	s.update(func() { s.troubled = true })
	// Once the fetchers run, only their own failures make a bounded reader give up.
	err = s.health.failed(wholeTopic, err)
	if !s.hasMetadata {
		return err
	}
	return nil
}

func (s *metadataWatcher) refresh(ctx context.Context) error {
	topic, err := s.client.Topic(ctx, s.topic)
	if errors.Is(err, kafkago.UnknownTopicOrPartition) {
		return s.notFound(ctx)
	}
	s.missingSince = time.Time{}
	if err != nil {
		return err
	}
	if err := s.recognise(topic); err != nil {
		return err
	}
	if len(s.from) == 0 {
		if s.from, err = earliest(ctx, s.client, topic); err != nil {
			return err
		}
		s.update(func() { s.starts = encodeStarts(s.from) })
	}
	s.health.recovered(wholeTopic)
	s.readSettings(ctx)
	if !s.hasMetadata || topic.ID != s.last.ID || !slices.Equal(topic.Leaders, s.last.Leaders) {
		s.stopFetchers()
		s.update(func() { s.adopt(topic) })
		s.startFetchers(ctx)
	}
	return nil
}

func (s *metadataWatcher) notFound(ctx context.Context) error {
	if len(s.from) == 0 {
		return noSuchTopic(ctx, s.client, s.topic)
	}
	if s.missingSince.IsZero() {
		s.missingSince = time.Now()
	}
	err := fmt.Errorf("the topic no longer exists; if it was deleted, its records are gone, so %s", s.startOver())
	if time.Since(s.missingSince) >= s.missing {
		return coordinator.Permanent(err)
	}
	return err
}

// recognise checks that the topic is the one that has been read so far.
func (s *metadataWatcher) recognise(topic wire.Topic) error {
	if s.hasMetadata {
		return s.sameTopic(topic, s.last.ID, len(s.last.Leaders)-1)
	}
	for partition, position := range s.from {
		if err := s.sameTopic(topic, position.topic, int(partition)); err != nil {
			return err
		}
	}
	return nil
}

// sameTopic checks that a topic has the id and a partition that are known of it.
func (r *reader) sameTopic(topic wire.Topic, id wire.TopicID, partition int) error {
	if !id.Matches(topic.ID) {
		return coordinator.Permanent(fmt.Errorf("this is not the topic that the job has been reading (its id was %v and is now %v): "+
			"it was deleted and made again, or this is another cluster; to read it, %s", id, topic.ID, r.startOver()))
	}
	// A topic never loses partitions, so the broker that answered is behind.
	if partition >= len(topic.Leaders) {
		return fmt.Errorf("the cluster does not list partition %d", partition)
	}
	return nil
}

// adopt adds the task's new partitions. It needs the lock.
func (s *metadataWatcher) adopt(topic wire.Topic) {
	for number := int32(len(s.last.Leaders)); int(number) < len(topic.Leaders); number++ {
		if !owns(s.share, number) || s.bounded && s.hasMetadata {
			continue
		}
		// A partition that appeared after the job began is behind from offset 0.
		from := cmp.Or(s.from[number], bareOffset(topic.ID, 0))
		if !s.share.Tombstones {
			from.checkpoint = checkpoint{}
		}
		name := partitionName(s.topic, number)
		_, resumed := s.share.From[name]
		s.partitions = append(s.partitions, &partition{
			number: number, name: name, end: unknown, firstEnd: unknown,
			stored: from.next, read: from.next, fetched: from.next, readEpoch: from.epoch, fetchedEpoch: from.epoch,
			storedCheckpoint: from.checkpoint, readCheckpoint: from.checkpoint,
			watch: tombstoneWatch{reached: from.checkpoint, queued: from.checkpoint, first: from.checkpoint == checkpoint{}, resumed: resumed},
		})
	}
	s.id, s.hasMetadata, s.last = topic.ID, true, topic
}

// startFetchers starts a fetcher for each leader. The partitions that have none share one
// too, which reports their outage.
func (s *metadataWatcher) startFetchers(ctx context.Context) {
	ctx, s.cancelFetchers = context.WithCancel(ctx)
	fetchers := map[string]*fetcher{}
	for _, p := range s.partitions {
		leader := s.last.Leaders[p.number]
		if fetchers[leader.Addr] == nil {
			fetchers[leader.Addr] = &fetcher{reader: s.reader, addr: leader.Addr}
		}
		f := fetchers[leader.Addr]
		f.assigned = append(f.assigned, &assignment{partition: p, epoch: leader.Epoch})
	}
	for _, f := range fetchers {
		s.fetchers.Go(func() { s.fail(f.run(ctx)) })
	}
}

// stopFetchers stops the fetchers. What they have not queued is fetched again.
func (s *metadataWatcher) stopFetchers() {
	s.cancelFetchers()
	s.fetchers.Wait()
}
