package core

import (
	"sync/atomic"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/internal/codec"
	"github.com/galestream/gale/core/internal/queue"
	"github.com/galestream/gale/core/internal/wire"
	"github.com/galestream/gale/internal/backoff"
)

// A termination is the state by which the workers of an epoch end gracefully together.
//
// The leader counts, in waves, the records of work that all have sent and received.
// A worker answers only when it has nothing to do, so while any spout is alive the
// first wave just waits, at no cost. When one wave finds as many sent as the wave
// before found received, all were at rest between the two with nothing on its way.
//
// Each stage is then closed on all workers before the next is on any. Last, nobody
// leaves until all have said that they know of the end, since those that did not
// would take the broken links for a loss.
type termination struct {
	news    queue.Bell  // rings at each change here, or in a peer's part
	probed  atomic.Bool // the leader awaits a tally
	closing atomic.Bool
	over    atomic.Bool // all tasks have ended, on every worker
	parted  atomic.Bool // and a link has broken since

	finished bool // it is over, and every spout had come to the end of its input
}

type tally struct{ sent, received uint64 }

// quickWaves is how many waves go without a pause. Two are always needed, and a few
// more while the last tuples are on their way. Later ones go in pairs, since a timer
// that sends during every pause would otherwise spoil them all.
const quickWaves = 16

// supervise returns when this worker's executors have ended.
func (m *mesh) supervise() {
	defer m.disconnect()
	j := m.job
	if m.self == 0 {
		m.countWaves()
	} else {
		m.answerWaves()
	}
	for stage := range len(j.topology.components) + 1 {
		j.closeStage(stage)
		if j.aborted() {
			continue
		}
		for _, p := range m.peers {
			p.putData(func() { p.data.Open = append(p.data.Open, wire.RecordClosed) })
		}
		m.untilAll(func(p *peer) bool { return p.closed.Load() > int64(stage) })
	}
	if !j.aborted() {
		m.part()
	}
}

// until waits for news that makes ready true. It returns false on an abort.
func (m *mesh) until(ready func() bool) bool {
	for !ready() {
		if !m.job.await(m.news) {
			return false
		}
	}
	return true
}

func (m *mesh) untilAll(ready func(*peer) bool) bool {
	return m.until(func() bool { return lo.EveryBy(m.peers, ready) })
}

// rest waits until this worker has nothing to do. The order of its readings
// matters: all that it counts as received has been dealt with, and all that was
// sent in doing so is counted.
func (m *mesh) rest() (t tally, ok bool) {
	for {
		t.received = lo.SumBy(m.peers, func(p *peer) uint64 { return p.received.Load() })
		if m.job.activity.Idle() {
			t.sent = lo.SumBy(m.peers, func(p *peer) uint64 { return p.data.WorkSent() + p.control.WorkSent() })
			return t, true
		}
		if !m.job.await(m.job.activity.Quiet) {
			return t, false
		}
	}
}

func (m *mesh) countWaves() {
	var last tally
	for wave := 0; ; wave++ {
		if wave >= quickWaves && wave%2 == 0 && !backoff.Sleep(m.job.ctx, min(time.Duration(1+wave-quickWaves)*minPause, maxPause)) {
			return
		}
		all, ok := m.rest()
		if !ok {
			return
		}
		m.tellAll(false, wire.RecordProbe)
		if !m.untilAll(func(p *peer) bool { return p.quiet.Load() != nil }) {
			return
		}
		for _, p := range m.peers {
			t := p.quiet.Swap(nil)
			all = tally{all.sent + t.sent, all.received + t.received}
		}
		if wave > 0 && all.sent == last.received {
			m.tellAll(false, wire.RecordClose)
			return
		}
		last = all
	}
}

func (m *mesh) answerWaves() {
	for m.until(func() bool { return m.closing.Load() || m.probed.Load() }) && m.probed.Swap(false) {
		if t, ok := m.rest(); ok {
			m.peer(0).control.PutRecord(false, wire.RecordQuiet, t.sent, t.received)
		}
	}
}

// part exchanges the last counts, and whether the input has ended or was just stopped.
func (m *mesh) part() {
	finished := m.job.spoutsFinished()
	for _, p := range m.peers {
		m.tellStats(p)
	}
	m.tellAll(false, wire.RecordDone, wire.Bit(finished))
	if !m.untilAll(func(p *peer) bool { return p.done.Load() }) {
		return
	}
	m.finished = finished && lo.EveryBy(m.peers, func(p *peer) bool { return p.finished.Load() })
	m.over.Store(true)
	m.tellAll(false, wire.RecordBye)
	m.untilAll(func(p *peer) bool { return p.bye.Load() || m.parted.Load() })
}

func (in *linkReader) readTermination(record byte) {
	m := in.mesh
	p := in.peer
	switch record {
	case wire.RecordProbe:
		m.probed.Store(true)
	case wire.RecordQuiet:
		p.quiet.Store(&tally{in.Uvarint(), in.Uvarint()})
	case wire.RecordClose:
		m.closing.Store(true)
	case wire.RecordClosed:
		p.closed.Add(1)
	case wire.RecordDone:
		p.finished.Store(in.Flag())
		p.done.Store(true)
	case wire.RecordBye:
		p.bye.Store(true)
	default:
		in.Fail(codec.ErrMalformed)
	}
	m.news.Ring()
}
