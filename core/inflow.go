package core

import (
	"bytes"
	"fmt"
	"math"
)

// An inflow reads the messages of one link and hands their records out. It waits for
// no executor, and it checks every id, since the executors trust them.
type inflow struct {
	wireReader
	mesh *mesh
	peer *peer

	announced int // messages to come that are attachments
	work      uint64

	tuples   []*inlet[envelope] // by task id
	acks     []*inlet[ackEvent]
	gathered []interface{ flush(receipt func()) } // the inlets that may have items

	nodes nodeSlab
	kept  map[TaskID]Tuple // to be repeated, by source
	batch *batchTag        // the last that came

	opened, busy bool // what the peer has said
}

func newInflow(m *mesh, p *peer) *inflow {
	return &inflow{
		wireReader: wireReader{topology: m.job.topology}, mesh: m, peer: p, busy: true,
		tuples: newInlets(m.local.tuples), acks: newInlets(m.local.acks), kept: make(map[TaskID]Tuple),
	}
}

// newInlets makes one for each mailbox. The tasks that share one have consecutive ids.
func newInlets[T any](boxes []*mailbox[T]) []*inlet[T] {
	inlets := make([]*inlet[T], len(boxes))
	for id, box := range boxes {
		switch box {
		case nil:
		case boxes[id-1]:
			inlets[id] = inlets[id-1]
		default:
			inlets[id] = &inlet[T]{box: box}
		}
	}
	return inlets
}

// accept takes the link's next message, for good.
func (in *inflow) accept(message []byte) error {
	if in.announced > 0 {
		in.announced--
		in.large = append(in.large, message)
		return nil
	}
	for in.rest = message; len(in.rest) > 0; {
		switch kind := in.take(1)[0]; kind {
		case recordTuple:
			in.readTuple()
		case recordAck:
			in.readAck()
		case recordReceipt:
			in.readReceipt()
		case recordCredit:
			r := in.mesh.routes[in.address()]
			in.require(r.peer == in.peer && r.window != nil && r.window.credit())
		case recordLarge:
			in.announced = in.below(math.MaxInt32)
			in.require(len(in.rest) == 0 && len(in.large) == 0)
		default:
			in.flush() // so that a notice follows its sender's tuples
			in.readSignal(kind)
		}
	}
	in.flush()
	in.rest = nil
	return in.err
}

func (in *inflow) flush() {
	for _, inlet := range in.gathered {
		inlet.flush(nil)
	}
	in.gathered = in.gathered[:0]
	in.peer.received.Add(in.work)
	in.work = 0
}

func gather[T any](in *inflow, to *inlet[T], item *T) {
	if len(to.items) == 0 {
		in.gathered = append(in.gathered, to)
	}
	to.items = append(to.items, *item)
	in.work++
}

// address reads the id of any task or acker.
func (in *inflow) address() TaskID { return TaskID(in.below(len(in.mesh.routes))) }

// target reads the id of one of this worker's tasks, and returns its kind too.
func (in *inflow) target() (TaskID, Kind) {
	if id := in.task(); in.require(!in.mesh.remote(id)) {
		return id, in.kind(id)
	}
	return 0, ""
}

func (in *inflow) kind(id TaskID) Kind { return in.mesh.job.slots[id-1].component.Kind }

func (in *inflow) root() rootID {
	root := rootID(in.word())
	in.require(root != 0)
	return root
}

func (in *inflow) readReceipt() {
	to := in.address()
	credit := func() {
		if !in.mesh.job.halted.Load() { // room that an abort makes must not let a blocked emit succeed
			in.peer.control.say(false, recordCredit, uint64(to))
		}
	}
	if tuples := in.tuples[to]; tuples != nil && len(tuples.items) > 0 {
		tuples.flush(credit)
	} else if acks := in.acks[to]; in.require(acks != nil && len(acks.items) > 0) {
		acks.flush(credit)
	}
}

func (in *inflow) readAck() {
	to := in.address()
	e := ackEvent{kind: ackKind(in.below(int(eventReset) + 1)), spout: TaskID(in.below(1 + in.topology.tasks)), root: in.root(), xor: in.word()}
	if in.require(in.acks[to] != nil && (e.kind != eventStart || e.spout != 0 && in.kind(e.spout) == KindSpout)) {
		gather(in, in.acks[to], &e)
	}
}

func (in *inflow) readTuple() {
	flags := in.below(int(markBroken+1) << markShift)
	m := mark(flags >> markShift)
	to, kind := in.target()
	batched := kind == KindBatchBolt
	if !in.require(kind != KindSpout && batched == (flags&flagBatch != 0) && (batched || m == noMark)) {
		return
	}
	if batched {
		in.readBatch()
	}
	var n *node
	if flags&flagTracked != 0 {
		n = in.readNode()
	}

	e := envelope{to: to}
	t := &e.tuple
	switch {
	case m != noMark:
		t.from = &origin{task: in.task()}
	case flags&flagRepeat != 0:
		*t = in.kept[in.task()]
		if in.require(t.from != nil) && flags&flagKeep == 0 {
			delete(in.kept, t.from.task)
		}
	default:
		in.tuple(t)
		if in.err != nil && t.from != nil {
			in.err = fmt.Errorf("a tuple of stream %q of %q: %w", t.from.stream.Name, t.from.stream.source, in.err)
		} else if in.err == nil && flags&flagKeep != 0 {
			in.kept[t.from.task] = *t
		}
	}
	if in.err != nil {
		return
	}
	if batched {
		from := e.tuple.from
		e.tuple.from = &origin{stream: from.stream, task: from.task, batch: in.batch, mark: m}
	}
	e.tuple.node = n
	gather(in, in.tuples[to], &e)
}

func (in *inflow) readBatch() {
	wire := in.sized()
	if in.batch != nil && bytes.Equal(wire, in.batch.wire) {
		return
	}
	r := wireReader{rest: wire, topology: in.topology}
	attempt, start, id := r.word(), r.origin(), r.value(0)
	in.fail(r.err)
	if in.err == nil {
		in.batch = &batchTag{attempt: attempt, start: start.stream, id: id, wire: bytes.Clone(wire)}
	}
}

func (in *inflow) readNode() *node {
	n := in.nodes.next()
	n.first = edge{in.root(), in.word()}
	in.items(func() {
		if n.rest == nil {
			n = &node{first: n.first, rest: new([]edge)}
		}
		*n.rest = append(*n.rest, edge{in.root(), in.word()})
	})
	return n
}

// readSignal reads a record that is for an executor but passes its queue.
func (in *inflow) readSignal(record byte) {
	var s signal
	var kind Kind
	switch record {
	case recordMessage:
		s.to, _ = in.target()
		s.kind, s.msg = signalMessage, in.value(0)
		if in.err != nil {
			in.err = fmt.Errorf("a message for task %d: %w", s.to, in.err)
		}
	case recordEnded:
		s.to, kind = in.target()
		s.kind, s.msg = signalEnded, in.flag()
		in.require(kind != KindSpout)
	case recordVerdicts:
		s.to, kind = in.target()
		var verdicts []verdict
		in.items(func() { verdicts = append(verdicts, verdict{s.to, in.root(), outcome(in.below(int(timedOut) + 1))}) })
		s.kind, s.msg = signalVerdicts, verdicts
		in.require(kind == KindSpout)
	case recordDrop:
		s.to, kind = in.target()
		roots := make(map[rootID]bool)
		in.items(func() { roots[in.root()] = true })
		s.kind, s.msg = signalDrop, roots
		in.require(kind == KindBatchBolt)
	default:
		in.readNews(record)
		return
	}
	if in.err != nil {
		return
	}
	in.mesh.local.sendSignal(s)
	in.work++
	if record == recordMessage {
		in.peer.delivered.Add(1)
		in.peer.delivery.ring()
	}
}

// readNews reads a record that is for the worker as a whole.
func (in *inflow) readNews(record byte) {
	j, p := in.mesh.job, in.peer
	switch record {
	case recordAfter:
		for n := in.uvarint(); p.delivered.Load() < n && j.await(p.delivery); {
		}
	case recordStop:
		j.tellSpouts(signalStop)
		in.work++
	case recordOpened:
		if in.require(!in.opened) {
			in.opened = true
			close(p.opened)
		}
	case recordSpouts:
		in.readSpouts()
	case recordStats:
		in.readStats()
	default:
		in.readEnding(record)
	}
}
