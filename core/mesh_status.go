package core

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/internal/codec"
	"github.com/galestream/gale/core/internal/wire"
)

// statsPeriod is how often a worker sends its counts to the others.
const statsPeriod = 500 * time.Millisecond

func (m *mesh) findTasks() {
	m.tasks = lo.Reject(m.job.tasks, func(s *taskState, _ int) bool { return m.remote(s.id) })
	m.spouts = lo.Filter(m.tasks, func(s *taskState, _ int) bool { return s.component.Kind == KindSpout })
}

// sums lists the counters that another worker can take as they are.
func (c *counters) sums() []*atomic.Int64 {
	return []*atomic.Int64{
		&c.emitted, &c.extraCopies, &c.executed, &c.acked, &c.failed, &c.timedOut, &c.errors, &c.restarts,
		&c.execute.total, &c.execute.samples, &c.process.total, &c.process.samples, &c.complete.total, &c.complete.samples,
	}
}

// tellStats reads the counts with the buffer locked, so that they never arrive out of order.
func (m *mesh) tellStats(p *peer) {
	l := &p.control
	memory := memoryHeld()
	l.Put(false, func() {
		b := wire.AppendRecord(l.Open, wire.RecordStats, memory, uint64(len(m.tasks)))
		for _, s := range m.tasks {
			b = binary.AppendUvarint(b, uint64(s.id))
			for _, sum := range s.counters.sums() {
				b = binary.AppendVarint(b, sum.Load())
			}
			b = binary.AppendVarint(b, int64(s.counters.busy.read(m.job)))
			last := s.counters.lastError.Load()
			fresh := last != p.toldErrors[s.id]
			b = binary.AppendUvarint(b, wire.Bit(fresh))
			if fresh {
				p.toldErrors[s.id] = last
				b = codec.AppendSized(codec.AppendSized(codec.AppendSized(b, last.err.Op), fmt.Sprint(last.err.Err)), last.err.Stack)
				b = binary.AppendVarint(b, last.at.UnixNano())
			}
		}
		l.Open = b
	})
}

// peerTasks reads a list whose items each begin with one of the peer's tasks.
func (in *linkReader) peerTasks(read func(*taskState)) {
	in.Items(func() {
		if id := in.task(); in.Require(in.mesh.routes[id].peer == in.peer) {
			read(in.mesh.job.tasks[id-1])
		}
	})
}

func (in *linkReader) readStats() {
	in.peer.memory.Store(in.Uvarint())
	in.peerTasks(func(s *taskState) {
		for _, sum := range s.counters.sums() {
			sum.Store(in.Varint())
		}
		s.counters.busy.value.Store(max(0, in.Varint()))
		if in.Flag() {
			e := s.wrap(string(in.Sized()), errors.New(string(in.Sized())), append([]byte(nil), in.Sized()...))
			s.counters.lastError.Store(&datedError{e, time.Unix(0, in.Varint())})
		}
	})
}

// noteSpouts has the other workers told that a spout has stalled or gone on, or that
// the number of busy ones has changed. It accepts a nil mesh.
func (m *mesh) noteSpouts(busy int64) {
	if m == nil {
		return
	}
	m.busySpouts.Add(busy)
	for _, p := range m.peers {
		if !p.spoutsChanged.Swap(true) {
			p.control.Bell.Ring()
		}
	}
}

// tellSpouts sends how long each stall has lasted, as workers share no clock.
func (m *mesh) tellSpouts(p *peer) {
	l := &p.control
	l.Put(false, func() {
		l.Open = wire.AppendRecord(l.Open, wire.RecordSpouts, wire.Bit(m.busySpouts.Load() > 0), uint64(len(m.spouts)))
		for _, s := range m.spouts {
			var lasted int64
			if at := s.stalledAt.Load(); at != 0 {
				lasted = 1 + int64(m.job.now()) - at
			}
			l.Open = binary.AppendVarint(binary.AppendUvarint(l.Open, uint64(s.id)), lasted)
		}
	})
}

func (in *linkReader) readSpouts() {
	j := in.mesh.job
	if busy := in.Flag(); busy != in.busy {
		in.busy = busy
		j.busySpouts.Add(busyChange(busy))
	}
	in.peerTasks(func(s *taskState) {
		var at int64
		if lasted := in.Varint(); lasted > 0 {
			at = max(1, 1+int64(j.now())-lasted)
		}
		s.stalledAt.Store(at)
	})
}
