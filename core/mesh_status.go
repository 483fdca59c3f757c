package core

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
)

// statsPeriod is how often a worker sends its counts to the others.
const statsPeriod = 500 * time.Millisecond

func (m *mesh) findSlots() {
	m.slots = lo.Reject(m.job.slots, func(s *slot, _ int) bool { return m.remote(s.id) })
	m.spouts = lo.Filter(m.slots, func(s *slot, _ int) bool { return s.component.Kind == KindSpout })
}

// sums lists the counters that another worker can take as they are.
func (c *counters) sums() []*atomic.Int64 {
	return []*atomic.Int64{
		&c.emitted, &c.extraCopies, &c.executed, &c.acked, &c.failed, &c.timedOut, &c.errors, &c.restarts,
		&c.execute.total, &c.execute.samples, &c.process.total, &c.process.samples, &c.complete.total, &c.complete.samples,
	}
}

// tellStats reads the counts with the lane locked, so that they never arrive out of order.
func (m *mesh) tellStats(p *peer) {
	l, memory := &p.control, memoryHeld()
	l.put(false, func() {
		b := appendRecord(l.open, recordStats, memory, uint64(len(m.slots)))
		for _, s := range m.slots {
			b = binary.AppendUvarint(b, uint64(s.id))
			for _, sum := range s.counters.sums() {
				b = binary.AppendVarint(b, sum.Load())
			}
			b = binary.AppendVarint(b, int64(s.counters.busy.read(m.job)))
			last := s.counters.lastError.Load()
			fresh := last != p.toldErrors[s.id]
			b = binary.AppendUvarint(b, bit(fresh))
			if fresh {
				p.toldErrors[s.id] = last
				b = appendSized(appendSized(appendSized(b, last.err.Op), fmt.Sprint(last.err.Err)), last.err.Stack)
				b = binary.AppendVarint(b, last.at.UnixNano())
			}
		}
		l.open = b
	})
}

// peerSlots reads a list whose items each begin with one of the peer's tasks.
func (in *inflow) peerSlots(read func(*slot)) {
	in.items(func() {
		if id := in.task(); in.require(in.mesh.routes[id].peer == in.peer) {
			read(in.mesh.job.slots[id-1])
		}
	})
}

func (in *inflow) readStats() {
	in.peer.memory.Store(in.uvarint())
	in.peerSlots(func(s *slot) {
		for _, sum := range s.counters.sums() {
			sum.Store(in.varint())
		}
		s.counters.busy.value.Store(max(0, in.varint()))
		if in.flag() {
			e := s.wrap(string(in.sized()), errors.New(string(in.sized())), append([]byte(nil), in.sized()...))
			s.counters.lastError.Store(&datedError{e, time.Unix(0, in.varint())})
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
			p.control.bell.ring()
		}
	}
}

// tellSpouts sends how long each stall has lasted, as workers share no clock.
func (m *mesh) tellSpouts(p *peer) {
	l := &p.control
	l.put(false, func() {
		l.open = appendRecord(l.open, recordSpouts, bit(m.busySpouts.Load() > 0), uint64(len(m.spouts)))
		for _, s := range m.spouts {
			var lasted int64
			if at := s.stalledAt.Load(); at != 0 {
				lasted = 1 + int64(m.job.now()) - at
			}
			l.open = binary.AppendVarint(binary.AppendUvarint(l.open, uint64(s.id)), lasted)
		}
	})
}

func (in *inflow) readSpouts() {
	j := in.mesh.job
	if busy := in.flag(); busy != in.busy {
		in.busy = busy
		j.busySpouts.Add(lo.Ternary[int64](busy, 1, -1))
	}
	in.peerSlots(func(s *slot) {
		var at int64
		if lasted := in.varint(); lasted > 0 {
			at = max(1, 1+int64(j.now())-lasted)
		}
		s.stalledAt.Store(at)
	})
}
