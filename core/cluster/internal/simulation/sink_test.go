package simulation

import (
	"context"
	"fmt"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/failpoint"
)

// A sink is a database that stores rows and a marker in one transaction.
type sink struct {
	marker coordinator.Marker
	rows   []*batch.Batch
}

func (s *sink) write(d coordinator.Delivery) error {
	if s.marker != d.From && !failpoint.Without("sink-marker") {
		return fmt.Errorf("the marker is %v, not %v", s.marker, d.From)
	}
	s.marker, s.rows = d.To, append(s.rows, d.Rows...)
	return nil
}

// mostFrames is far more than a job makes rows. It ends one that writes without end before that costs much.
const mostFrames = 3000

// sinkClient is a process's way to a sink.
type sinkClient struct {
	name   string
	server *sink
	p      *process
}

func (p *process) sink(name string) coordinator.Sink {
	if p.world.sinks[name] == nil {
		p.world.sinks[name] = new(sink)
	}
	return sinkClient{name, p.world.sinks[name], p}
}

// Info has one of the sinks retain its deliveries, so that both kinds of outbox are tried.
func (c sinkClient) Info() coordinator.SinkInfo {
	return coordinator.SinkInfo{Output: c.name, TakesParts: true, Rewinds: c.name == rowsSink}
}

func (c sinkClient) Open(context.Context, coordinator.SinkSpec) (coordinator.Writer, error) {
	return c, nil
}

func (c sinkClient) Marker(ctx context.Context) (coordinator.Marker, error) {
	return request(ctx, c.p, "the marker of "+c.name, func() (coordinator.Marker, error) {
		if isWithinBatch(c.server.marker) && c.name != rowsSink { // that one is also asked while it is idle
			c.p.world.count("writers that resumed within a batch")
		}
		return c.server.marker, nil
	})
}

func (c sinkClient) Write(ctx context.Context, d coordinator.Delivery) error {
	if len(c.server.rows) > mostFrames {
		c.p.world.fail("exactly once: the sink %s has got %d frames, and is given more", c.name, mostFrames)
	}
	if isWithinBatch(d.To) {
		c.p.world.count("writes that ended within a batch")
	}
	return order(ctx, c.p, fmt.Sprintf("sink %s from %d to %d", c.name, d.From.Txid, d.To.Txid), func() error { return c.server.write(d) })
}

func (sinkClient) Close() error { return nil }

func isWithinBatch(m coordinator.Marker) bool {
	_, rows := m.Split()
	return rows > 0
}
