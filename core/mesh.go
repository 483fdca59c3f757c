package core

import (
	"cmp"
	"context"
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/samber/lo"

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

	slots, spouts []*slot // this worker's tasks, and the spouts among them

	hangUp  func()
	readers sync.WaitGroup

	busySpouts atomic.Int64 // this worker's part of the job's
	ending
}

// A route leads to a task on another worker. It is zero for one of this worker.
type route struct {
	peer   *peer
	window *window // nil for a spout
}

// A peer is another worker.
type peer struct {
	index         int
	data, control lane

	// Tuples wait for the messages that were sent before them, as in one process.
	messages  atomic.Uint64 // sent
	awaited   uint64        // by the data link's records so far; its lane guards this
	delivered atomic.Uint64 // of those that came
	delivery  bell

	received atomic.Uint64 // records of work, counted once they are in a mailbox
	opened   chan struct{}
	memory   atomic.Uint64

	spoutsChanged atomic.Bool
	toldErrors    map[TaskID]*datedError // the control lane guards this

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
		for _, service := range []string{dataService, controlService} {
			epoch.Handle(service, func(context.Context, int, provider.Link) error { return err }) // so that the others do not wait
		}
		return nil, err
	}
	m := &mesh{job: j, epoch: epoch, self: epoch.Self(), shares: j.topology.Describe().Assign(workers), ending: ending{news: newBell()}}
	for i := range workers {
		if i != m.self {
			m.peers = append(m.peers, &peer{
				index: i, data: lane{bell: newBell()}, control: lane{bell: newBell()},
				delivery: newBell(), opened: make(chan struct{}), toldErrors: make(map[TaskID]*datedError),
			})
		}
	}
	m.place()
	j.mesh = m
	j.busySpouts.Add(int64(len(m.peers))) // until they say otherwise
	m.noteSpouts(0)
	return j, nil
}

// peer returns the worker with that index, which must be another.
func (m *mesh) peer(index int) *peer { return m.peers[index-int(bit(index > m.self))] }

// place finds each task's worker. Ackers are dealt out after the components.
func (m *mesh) place() {
	j := m.job
	ids := 1 + j.topology.tasks + j.config.Ackers
	m.placement, m.routes = make([]int, ids), make([]route, ids)
	assign := func(worker int, tasks []TaskID, link func(*peer) *lane, size int) {
		var r route
		if worker != m.self {
			r.peer = m.peer(worker)
			if link != nil {
				r.window = &window{lane: link(r.peer), executor: tasks[0], size: uint64(size)}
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
				assign(worker, e.Tasks, func(p *peer) *lane { return &p.data }, j.queueSize(c))
			}
			turn++
		}
	}
	for i := range j.config.Ackers {
		assign((turn+i)%len(m.shares), []TaskID{TaskID(1 + j.topology.tasks + i)}, func(p *peer) *lane { return &p.control }, ackerQueueSize)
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
				j.Abort(j.slots[j.topology.byID[d.id].Tasks[0]-1].fatal("OnEpoch", err, stack))
			}
		}
	}
}

// remote reports whether another worker has the task. It accepts a nil mesh.
func (m *mesh) remote(id TaskID) bool { return m != nil && m.routes[id].peer != nil }

// sendTuple is for tasks of this worker: a [courier] takes tuples to the others.
func (m *mesh) sendTuple(e *envelope) ticket { return m.local.sendTuple(e) }

func (m *mesh) sendAcks(to TaskID, events []ackEvent) (t ticket) {
	w := m.routes[to].window
	if w == nil {
		return m.local.sendAcks(to, events)
	}
	l := w.lane
	for _, e := range events {
		l.put(true, func() {
			l.open = appendID(appendID(appendRecord(l.open, recordAck, uint64(to), uint64(e.kind), uint64(e.spout)), e.root), e.xor)
			t = w.add(0)
		})
	}
	return t
}

func (m *mesh) admitted(to TaskID, t ticket, b bell) bool {
	if w := m.routes[to].window; w != nil {
		return w.admitted(t, b)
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
		p.putData(func() { p.data.open = appendRecord(p.data.open, recordEnded, uint64(s.to), bit(s.msg.(bool))) })
	case signalVerdicts:
		verdicts := s.msg.([]verdict)
		l.put(true, func() {
			l.open = appendRecord(l.open, recordVerdicts, uint64(s.to), uint64(len(verdicts)))
			for _, v := range verdicts {
				l.open = binary.AppendUvarint(appendID(l.open, v.root), uint64(v.end))
			}
		})
	case signalDrop:
		roots := s.msg.(map[rootID]bool)
		l.put(true, func() {
			l.open = appendRecord(l.open, recordDrop, uint64(s.to), uint64(len(roots)))
			for root := range roots {
				l.open = appendID(l.open, root)
			}
		})
	}
}

func (m *mesh) sendMessage(to TaskID, msg any) error {
	var large attachments
	record, err := m.job.topology.codecs.appendValue(appendRecord(nil, recordMessage, uint64(to)), msg, 0, &large)
	if err == nil {
		_, err = measure(record, large)
	}
	if err != nil {
		return err
	}
	p := m.routes[to].peer
	p.control.put(true, func() {
		p.control.attach(large)
		p.control.open = append(p.control.open, record...)
		p.messages.Add(1)
	})
	return nil
}

// putData puts a record that is to arrive after all tuples and messages so far.
func (p *peer) putData(write func()) {
	p.data.put(true, func() {
		if n := p.messages.Load(); n != p.awaited {
			p.awaited, p.data.open = n, appendRecord(p.data.open, recordAfter, n)
		}
		write()
	})
}

func (m *mesh) tellAll(work bool, kind byte, numbers ...uint64) {
	for _, p := range m.peers {
		p.control.say(work, kind, numbers...)
	}
}

func (m *mesh) stopOthers() { m.tellAll(true, recordStop) }
