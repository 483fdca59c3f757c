package kafka

import (
	"context"
	"fmt"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/kafka/internal/recordbatch"
	"github.com/galestream/gale/kafka/internal/wire"
)

// locate checks the partitions' offsets against what their logs hold: when
// reading begins, and again when a fetch finds one out of range.
func (f *fetcher) locate(ctx context.Context, partitions []*served) error {
	extents, err := f.client.Extents(ctx, f.addr, f.topic, places(partitions))
	if err != nil {
		return f.setback(ctx, err, partitions...)
	}
	// Kafka lists offsets by the topic's name, which may have passed to a new topic.
	topic, err := f.client.Topic(ctx, f.topic)
	if err == nil {
		err = sameTopic(topic, f.id, 0)
	}
	if err != nil {
		return f.setback(ctx, err, partitions...)
	}
	for i, p := range partitions {
		if err = extents[i].Err; err != nil {
			err = f.setback(ctx, fmt.Errorf("partition %d: %w", p.number, err), p)
		} else {
			err = f.place(ctx, p, extents[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *fetcher) place(ctx context.Context, p *served, extent wire.Extent) error {
	end := max(p.end, extent.End)
	if f.bounded && p.end != unknown {
		end = p.end
	}
	switch {
	case p.fetched == unknown:
		f.update(func() { p.read, p.fetched = extent.Start, extent.Start })
	case p.fetched > extent.End:
		return coordinator.Permanent(fmt.Errorf("partition %d has been read up to offset %d, but now ends at %d: the cluster has lost records "+
			"that the job has counted; restore the partition, or start the job with new state", p.number, p.fetched, extent.End))
	case p.fetched < extent.Start && !f.skipLost:
		return coordinator.Permanent(fmt.Errorf("offsets %d to %d of partition %d were deleted, by retention or by hand, before the job read them; "+
			"to go on without them use the option SkipLost, or start the job with new state", p.fetched, extent.Start-1, p.number))
	case p.fetched < extent.Start:
		first := p.fetched
		// The jump takes its turn in the queue, behind the records before it.
		if err := f.push(ctx, p.partition, recordbatch.Gap(extent.Start)); err != nil {
			return err
		}
		f.log.Warn("skipping Kafka records that were deleted before they were read", "partition", p.number, "first", first, "last", extent.Start-1)
	}
	f.update(func() { p.end, p.located = end, true })
	if p.fetched >= end {
		f.healed(p)
	}
	return nil
}
