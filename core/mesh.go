package core

import (
	"cmp"
	"context"
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/internal/codec"
	"github.com/galestream/gale/core/internal/queue"
	"github.com/galestream/gale/core/internal/tracking"
	"github.com/galestream/gale/core/internal/wire"
	"github.com/galestream/gale/core/provider"
)

// A mesh is the transport of one worker in one epoch. Tasks of this process are
// reached as in a job that has no cluster, and nothing is encoded for them.
type mesh struct {
	job       *Job
	epoch     provider.Epoch
	self      int
	shares    [][]Executor // by worker
	placement []int        // each task's worker, by task id
	local     *localTransport
	peers     []*peer // the other workers
	routes    []route // by task id
	layout    []byte  // a digest of all that workers must agree on

	tasks, spouts []*taskState // this worker's tasks, and the spouts among them

	hangUp  func()
	readers sync.WaitGroup

	busySpouts atomic.Int64 // this worker's part of the job's
	termination
}

// A route leads to a task on another worker. It is zero for one of this worker.
type route struct {
	peer    *peer
	credits *wire.Credits // nil for a spout
}

// A peer is another worker.
type peer struct {
	index         int
	data, control wire.Buffer

	// Tuples wait for the messages that were sent before them, as in one process.
	messages  atomic.Uint64 // sent
	awaited   uint64        // by the data link's records so far; its buffer guards this
	delivered atomic.Uint64 // of those that came
	delivery  queue.Bell

	received atomic.Uint64 // records of work, counted once they are in a mailbox
	opened   chan struct{}
	memory   atomic.Uint64

	spoutsChanged atomic.Bool
	toldErrors    map[TaskID]*datedError // the control buffer guards this

	quiet               atomic.Pointer[tally] // its answer to the last probe
	closed              atomic.Int64          // stages
	done, finished, bye atomic.Bool
}

// newShare returns the job, yet to be launched, for this worker's share of an epoch.
func (t *Topology) newShare(ctx context.Context, epoch provider.Epoch, config Config) (*Job, error) {
	workers := len(epoch.Assignment().Workers)
	config.Ackers = cmp.Or(config.Ackers, workers)
	j, err := t.newJob(ctx, config)
	if err != nil {
		for _, service := range []string{wire.DataService, wire.ControlService} {
			epoch.Handle(service, func(context.Context, int, provider.Link) error { return err }) // so that the others do not wait
		}
		return nil, err
	}
	m := &mesh{job: j, epoch: epoch, self: epoch.Self(), shares: j.topology.Describe().Assign(workers), termination: termination{news: queue.NewBell()}}
	for i := range workers {
		if i != m.self {
			m.peers = append(m.peers, &peer{
				index: i, data: wire.Buffer{Bell: queue.NewBell()}, control: wire.Buffer{Bell: queue.NewBell()},
				delivery: queue.NewBell(), opened: make(chan struct{}), toldErrors: make(map[TaskID]*datedError),
			})
		}
	}
	m.planRoutes()
	j.mesh = m
	j.busySpouts.Add(int64(len(m.peers))) // until they say otherwise
	m.noteSpouts(0)
	return j, nil
}

// peer returns the worker with that index, which must be another.
func (m *mesh) peer(index int) *peer { return m.peers[index-int(wire.Bit(index > m.self))] }

// planRoutes finds each task's worker. Ackers are dealt out after the components.
func (m *mesh) planRoutes() {
	j := m.job
	ids := 1 + j.topology.tasks + j.config.Ackers
	m.placement = make([]int, ids)
	m.routes = make([]route, ids)
	assign := func(worker int, tasks []TaskID, link func(*peer) *wire.Buffer, size int) {
		var r route
		if worker != m.self {
			r.peer = m.peer(worker)
			if link != nil {
				r.credits = wire.NewCredits(link(r.peer), int(tasks[0]), size)
			}
		}
		for _, id := range tasks {
			m.placement[id], m.routes[id] = worker, r
		}
	}
	turn := 0
	for worker, share := range m.shares {
		for _, e := range share {
			if c := j.topology.byID[e.Component]; c.Kind == KindSpout {
				assign(worker, e.Tasks, nil, 0)
			} else {
				assign(worker, e.Tasks, func(p *peer) *wire.Buffer { return &p.data }, j.queueSize(c))
			}
			turn++
		}
	}
	for i := range j.config.Ackers {
		assign((turn+i)%len(m.shares), []TaskID{TaskID(1 + j.topology.tasks + i)}, func(p *peer) *wire.Buffer { return &p.control }, ackerQueueSize)
	}
}

// announceEpoch calls the functions of [Declaration.OnEpoch].
func (m *mesh) announceEpoch() {
	j := m.job
	for _, d := range j.topology.decls {
		for _, f := range d.onEpoch {
			if j.aborted() {
				return
			}
			workers := lo.UniqMap(j.topology.byID[d.id].Tasks, func(id TaskID, _ int) int { return m.placement[id] })
			if stack, err := guard(func() error { f(j.ctx, m.epoch, workers); return nil }); err != nil {
				j.Abort(j.tasks[j.topology.byID[d.id].Tasks[0]-1].fatal("OnEpoch", err, stack))
			}
		}
	}
}

// remote reports whether another worker has the task. It accepts a nil mesh.
func (m *mesh) remote(id TaskID) bool { return m != nil && m.routes[id].peer != nil }

// sendTuple is for tasks of this worker: a [tupleWriter] takes tuples to the others.
func (m *mesh) sendTuple(e *envelope) queue.Ticket { return m.local.sendTuple(e) }

func (m *mesh) sendAcks(to TaskID, events []tracking.Event) (t queue.Ticket) {
	w := m.routes[to].credits
	if w == nil {
		return m.local.sendAcks(to, events)
	}
	l := w.Buffer
	for _, e := range events {
		l.Put(true, func() {
			l.Open = wire.AppendID(wire.AppendID(wire.AppendRecord(l.Open, wire.RecordAck, uint64(to), uint64(e.Kind), uint64(e.Spout)), e.Root), e.XOR)
			t = w.Add(0)
		})
	}
	return t
}

func (m *mesh) admitted(to TaskID, t queue.Ticket, b queue.Bell) bool {
	if w := m.routes[to].credits; w != nil {
		return w.Admitted(t, b)
	}
	return m.local.admitted(to, t, b)
}

// sendSignal knows the kinds that one executor sends to another, but for the
// user's messages: those can fail, and go through sendMessage.
func (m *mesh) sendSignal(s signal) {
	p := m.routes[s.to].peer
	if p == nil {
		m.local.sendSignal(s)
		return
	}
	l := &p.control
	switch s.kind {
	case signalEnded:
		p.putData(func() {
			p.data.Open = wire.AppendRecord(p.data.Open, wire.RecordEnded, uint64(s.to), wire.Bit(s.msg.(bool)))
		})
	case signalVerdicts:
		verdicts := s.msg.([]tracking.Verdict)
		l.Put(true, func() {
			l.Open = wire.AppendRecord(l.Open, wire.RecordVerdicts, uint64(s.to), uint64(len(verdicts)))
			for _, v := range verdicts {
				l.Open = binary.AppendUvarint(wire.AppendID(l.Open, v.Root), uint64(v.End))
			}
		})
	case signalDrop:
		roots := s.msg.(map[tracking.RootID]bool)
		l.Put(true, func() {
			l.Open = wire.AppendRecord(l.Open, wire.RecordDrop, uint64(s.to), uint64(len(roots)))
			for root := range roots {
				l.Open = wire.AppendID(l.Open, root)
			}
		})
	}
}

func (m *mesh) sendMessage(to TaskID, msg any) error {
	var large codec.Attachments
	record, err := m.job.topology.codecs.AppendValue(wire.AppendRecord(nil, wire.RecordMessage, uint64(to)), msg, 0, &large)
	if err == nil {
		_, err = measure(record, large)
	}
	if err != nil {
		return err
	}
	p := m.routes[to].peer
	p.control.Put(true, func() {
		p.control.Attach(large)
		p.control.Open = append(p.control.Open, record...)
		p.messages.Add(1)
	})
	return nil
}

// putData puts a record that is to arrive after all tuples and messages so far.
func (p *peer) putData(write func()) {
	p.data.Put(true, func() {
		if n := p.messages.Load(); n != p.awaited {
			p.awaited = n
			p.data.Open = wire.AppendRecord(p.data.Open, wire.RecordAfter, n)
		}
		write()
	})
}

func (m *mesh) tellAll(work bool, kind byte, numbers ...uint64) {
	for _, p := range m.peers {
		p.control.PutRecord(work, kind, numbers...)
	}
}

func (m *mesh) stopOthers() { m.tellAll(true, wire.RecordStop) }
