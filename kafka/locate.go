package kafka

import (
	"context"
	"fmt"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/kafka/internal/recordbatch"
	"github.com/galestream/gale/kafka/internal/wire"
)

// earliest returns the position at which a new job starts in each partition.
func earliest(ctx context.Context, client *wire.Client, topic wire.Topic) (map[int32]position, error) {
	led := byLeader(topic)
	if len(led[""]) > 0 || len(led) == 0 {
		return nil, kafkago.LeaderNotAvailable
	}
	starts := make([]int64, len(topic.Leaders))
	var asking errgroup.Group
	for addr, places := range led {
		asking.Go(func() error {
			extents, err := client.Extents(ctx, addr, topic.Name, places)
			for i, extent := range extents {
				if extent.Err != nil {
					return fmt.Errorf("partition %d: %w", places[i].Partition, extent.Err)
				}
				starts[places[i].Partition] = extent.Start
			}
			return err
		})
	}
	if err := asking.Wait(); err != nil {
		return nil, err
	}
	positions := map[int32]position{}
	for partition, start := range starts {
		positions[int32(partition)] = bareOffset(topic.ID, start)
	}
	return positions, nil
}

// byLeader groups a topic's partitions by their leader's address.
func byLeader(topic wire.Topic) map[string][]wire.Place {
	led := map[string][]wire.Place{}
	for partition, leader := range topic.Leaders {
		led[leader.Addr] = append(led[leader.Addr], wire.Place{Partition: int32(partition), Epoch: leader.Epoch, LastEpoch: recordbatch.NoEpoch})
	}
	return led
}

// locate checks the partitions' offsets against what their logs hold: when
// reading begins, and again when a fetch finds one out of range.
func (f *fetcher) locate(ctx context.Context, partitions []*assignment) error {
	asked := time.Now()
	extents, err := f.client.Extents(ctx, f.addr, f.topic, places(partitions))
	if err != nil {
		return f.noteFailure(ctx, err, partitions...)
	}
	// Kafka lists offsets by the topic's name, which may have passed to a new topic.
	topic, err := f.client.Topic(ctx, f.topic)
	if err == nil {
		err = f.sameTopic(topic, f.id, 0)
	}
	if err != nil {
		return f.noteFailure(ctx, err, partitions...)
	}
	for i, p := range partitions {
		if err = extents[i].Err; err != nil {
			err = f.noteFailure(ctx, fmt.Errorf("partition %d: %w", p.number, err), p)
		} else {
			err = f.place(ctx, p, extents[i], asked)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *fetcher) place(ctx context.Context, p *assignment, extent wire.Extent, asked time.Time) error {
	end := max(p.end, extent.End)
	if f.bounded && p.end != unknown {
		end = p.end
	}
	// A group's offset may lie in or past an open transaction. Fetches then wait for its end.
	written := extent.End
	if p.fetched > written {
		whole, err := f.client.WholeExtent(ctx, f.addr, f.topic, wire.Place{Partition: p.number, Epoch: p.epoch})
		if err != nil {
			return f.noteFailure(ctx, fmt.Errorf("partition %d: %w", p.number, err), p)
		}
		written = whole.End
	}
	switch {
	case p.fetched > written:
		return f.cutShort(p, fmt.Sprint("now ends at ", written))
	case p.fetched < extent.Start && !f.skipLost:
		return coordinator.Permanent(fmt.Errorf("%w: offsets %d to %d of partition %d were deleted, by retention or by hand, before the job read them; "+
			"to go on without them use kafka.SkipLost, or %s", ErrLost, p.fetched, extent.Start-1, p.number, f.startOver()))
	case p.fetched < extent.Start:
		first := p.fetched
		// The jump takes its turn in the queue, behind the records before it.
		f.pushGap(p.partition, extent.Start, recordbatch.NoEpoch)
		f.log.Warn("skipping Kafka records that were deleted before they were read", "partition", p.number, "first", first, "last", extent.Start-1)
	}
	// This comes first, since a bounded reader may end as soon as it knows its end.
	f.sampleEnd(p.partition, extent.End, asked)
	f.update(func() {
		p.end = end
		p.located = true
		if p.firstEnd == unknown {
			p.firstEnd = end
		}
	})
	if p.fetched >= end {
		f.recovered(p)
	}
	return nil
}

// diverged acts on a log that lacks the epoch of the last batch read. If the next
// epoch begins late enough, nothing was cut: a replica that was made after compaction
// had emptied an epoch has never heard of it. Without compaction, an earlier epoch that
// goes on past what was read has other records in its place, as two unclean elections leave it.
func (f *fetcher) diverged(p *assignment, fork int64) error {
	if fork < p.fetched {
		return f.cutShort(p, fmt.Sprintf("was cut back to %d and written again", fork))
	}
	if fork > p.fetched && f.policy == "delete" {
		return f.cutShort(p, "now has an earlier leader's records in their place")
	}
	f.update(func() { p.fetchedEpoch = recordbatch.NoEpoch })
	return nil
}

func (f *fetcher) cutShort(p *assignment, how string) error {
	return coordinator.Permanent(fmt.Errorf("partition %d has been read up to offset %d, but %s: the cluster has lost records "+
		"that the job has counted; restore the partition, or %s", p.number, p.fetched, how, f.startOver()))
}

// startOver says how to make a reader forget its offsets.
func (r *reader) startOver() string {
	if r.role == asSpout {
		return "reset the group's offsets or name a new Group"
	}
	return "start the job with new state, or " + r.readAgain()
}

// readAgain says how to make one stream's tables anew.
func (r *reader) readAgain() string {
	return fmt.Sprintf("read this stream's tables again and keep the others, with 'gale state drop --stream %s --with-tables' while the job is stopped", r.share.Stream)
}
