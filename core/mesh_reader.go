package core

import (
	"bytes"
	"fmt"
	"math"

	"github.com/galestream/gale/core/internal/queue"
	"github.com/galestream/gale/core/internal/tracking"
	"github.com/galestream/gale/core/internal/wire"
)

// A linkReader reads the messages of one link and hands their records out. It waits for
// no executor, and it checks every id, since the executors trust them.
type linkReader struct {
	tupleReader
	mesh *mesh
	peer *peer

	announced int // messages to come that are attachments
	work      uint64

	tuples   []*queue.Inlet[envelope, signal] // by task id
	acks     []*queue.Inlet[tracking.Event, signal]
	gathered []interface{ Flush(receipt func()) } // the inlets that may have items

	nodes tracking.NodeSlab
	kept  map[TaskID]Tuple // to be repeated, by source
	batch *batchTag        // the last that came

	opened, busy bool // what the peer has said
}

func newLinkReader(m *mesh, p *peer) *linkReader {
	return &linkReader{
		tupleReader: m.job.topology.newReader(nil), mesh: m, peer: p, busy: true,
		tuples: newInlets(m.local.tuples), acks: newInlets(m.local.acks), kept: make(map[TaskID]Tuple),
	}
}

// newInlets makes one for each mailbox. The tasks that share one have consecutive ids.
func newInlets[T any](boxes []*mailbox[T]) []*queue.Inlet[T, signal] {
	inlets := make([]*queue.Inlet[T, signal], len(boxes))
	for id, box := range boxes {
		switch box {
		case nil:
		case boxes[id-1]:
			inlets[id] = inlets[id-1]
		default:
			inlets[id] = &queue.Inlet[T, signal]{Box: box}
		}
	}
	return inlets
}

// accept takes the link's next message, for good.
func (in *linkReader) accept(message []byte) error {
	if in.announced > 0 {
		in.announced--
		in.Large = append(in.Large, message)
		return nil
	}
	for in.Rest = message; len(in.Rest) > 0; {
		switch kind := in.Take(1)[0]; kind {
		case wire.RecordTuple:
			in.readTuple()
		case wire.RecordAck:
			in.readAck()
		case wire.RecordReceipt:
			in.readReceipt()
		case wire.RecordCredit:
			r := in.mesh.routes[in.address()]
			in.Require(r.peer == in.peer && r.credits != nil && r.credits.Grant())
		case wire.RecordLarge:
			in.announced = in.Below(math.MaxInt32)
			in.Require(len(in.Rest) == 0 && len(in.Large) == 0)
		default:
			in.flush() // so that a notice follows its sender's tuples
			in.readSignal(kind)
		}
	}
	in.flush()
	in.Rest = nil
	return in.Err
}

func (in *linkReader) flush() {
	for _, inlet := range in.gathered {
		inlet.Flush(nil)
	}
	in.gathered = in.gathered[:0]
	in.peer.received.Add(in.work)
	in.work = 0
}

func gather[T any](in *linkReader, to *queue.Inlet[T, signal], item *T) {
	if len(to.Items) == 0 {
		in.gathered = append(in.gathered, to)
	}
	to.Items = append(to.Items, *item)
	in.work++
}

// address reads the id of any task or acker.
func (in *linkReader) address() TaskID { return TaskID(in.Below(len(in.mesh.routes))) }

// target reads the id of one of this worker's tasks, and returns its kind too.
func (in *linkReader) target() (TaskID, Kind) {
	if id := in.task(); in.Require(!in.mesh.remote(id)) {
		return id, in.kind(id)
	}
	return 0, ""
}

func (in *linkReader) kind(id TaskID) Kind { return in.mesh.job.tasks[id-1].component.Kind }

func (in *linkReader) root() tracking.RootID {
	root := tracking.RootID(in.Word())
	in.Require(root != 0)
	return root
}

func (in *linkReader) readReceipt() {
	to := in.address()
	credit := func() {
		if !in.mesh.job.halted.Load() { // room that an abort makes must not let a blocked emit succeed
			in.peer.control.PutRecord(false, wire.RecordCredit, uint64(to))
		}
	}
	if tuples := in.tuples[to]; tuples != nil && len(tuples.Items) > 0 {
		tuples.Flush(credit)
	} else if acks := in.acks[to]; in.Require(acks != nil && len(acks.Items) > 0) {
		acks.Flush(credit)
	}
}

func (in *linkReader) readAck() {
	to := in.address()
	e := tracking.Event{Kind: tracking.EventKind(in.Below(int(tracking.EventReset) + 1)), Spout: in.Below(1 + in.topology.tasks), Root: in.root(), XOR: in.Word()}
	if in.Require(in.acks[to] != nil && (e.Kind != tracking.EventStart || e.Spout != 0 && in.kind(TaskID(e.Spout)) == KindSpout)) {
		gather(in, in.acks[to], &e)
	}
}

func (in *linkReader) readTuple() {
	flags := in.Below(int(markBroken+1) << wire.MarkShift)
	m := mark(flags >> wire.MarkShift)
	to, kind := in.target()
	batched := kind == KindBatchBolt
	if !in.Require(kind != KindSpout && batched == (flags&wire.FlagBatch != 0) && (batched || m == noMark)) {
		return
	}
	if batched {
		in.readBatch()
	}
	var n *tracking.Node
	if flags&wire.FlagTracked != 0 {
		n = in.readNode()
	}

	e := envelope{to: to}
	t := &e.tuple
	switch {
	case m != noMark:
		t.from = &origin{task: in.task()}
	case flags&wire.FlagRepeat != 0:
		*t = in.kept[in.task()]
		if in.Require(t.from != nil) && flags&wire.FlagKeep == 0 {
			delete(in.kept, t.from.task)
		}
	default:
		in.tuple(t)
		if in.Err != nil && t.from != nil {
			in.Err = fmt.Errorf("a tuple of stream %q of %q: %w", t.from.stream.Name, t.from.stream.source, in.Err)
		} else if in.Err == nil && flags&wire.FlagKeep != 0 {
			in.kept[t.from.task] = *t
		}
	}
	if in.Err != nil {
		return
	}
	if batched {
		from := e.tuple.from
		e.tuple.from = &origin{stream: from.stream, task: from.task, batch: in.batch, mark: m}
	}
	e.tuple.node = n
	gather(in, in.tuples[to], &e)
}

func (in *linkReader) readBatch() {
	encoded := in.Sized()
	if in.batch != nil && bytes.Equal(encoded, in.batch.wire) {
		return
	}
	r := in.topology.newReader(encoded)
	attempt := r.Word()
	start := r.origin()
	id := r.Value(0)
	in.Fail(r.Err)
	if in.Err == nil {
		in.batch = &batchTag{attempt: attempt, start: start.stream, id: id, wire: bytes.Clone(encoded)}
	}
}

func (in *linkReader) readNode() *tracking.Node {
	n := in.nodes.Next()
	n.First = tracking.Edge{Root: in.root(), ID: in.Word()}
	in.Items(func() {
		if n.Rest == nil {
			n = &tracking.Node{First: n.First, Rest: new([]tracking.Edge)}
		}
		*n.Rest = append(*n.Rest, tracking.Edge{Root: in.root(), ID: in.Word()})
	})
	return n
}

// readSignal reads a record that is for an executor but passes its queue.
func (in *linkReader) readSignal(record byte) {
	var s signal
	var kind Kind
	switch record {
	case wire.RecordMessage:
		s.to, _ = in.target()
		s.kind = signalMessage
		s.msg = in.Value(0)
		if in.Err != nil {
			in.Err = fmt.Errorf("a message for task %d: %w", s.to, in.Err)
		}
	case wire.RecordEnded:
		s.to, kind = in.target()
		s.kind = signalEnded
		s.msg = in.Flag()
		in.Require(kind != KindSpout)
	case wire.RecordVerdicts:
		s.to, kind = in.target()
		var verdicts []tracking.Verdict
		in.Items(func() {
			verdicts = append(verdicts, tracking.Verdict{Spout: int(s.to), Root: in.root(), End: tracking.Outcome(in.Below(int(tracking.TimedOut) + 1))})
		})
		s.kind = signalVerdicts
		s.msg = verdicts
		in.Require(kind == KindSpout)
	case wire.RecordDrop:
		s.to, kind = in.target()
		roots := make(map[tracking.RootID]bool)
		in.Items(func() { roots[in.root()] = true })
		s.kind = signalDrop
		s.msg = roots
		in.Require(kind == KindBatchBolt)
	default:
		in.readNews(record)
		return
	}
	if in.Err != nil {
		return
	}
	in.mesh.local.sendSignal(s)
	in.work++
	if record == wire.RecordMessage {
		in.peer.delivered.Add(1)
		in.peer.delivery.Ring()
	}
}

// readNews reads a record that is for the worker as a whole.
func (in *linkReader) readNews(record byte) {
	j := in.mesh.job
	p := in.peer
	switch record {
	case wire.RecordAfter:
		for n := in.Uvarint(); p.delivered.Load() < n && j.await(p.delivery); {
		}
	case wire.RecordStop:
		j.tellSpouts(signalStop)
		in.work++
	case wire.RecordOpened:
		if in.Require(!in.opened) {
			in.opened = true
			close(p.opened)
		}
	case wire.RecordSpouts:
		in.readSpouts()
	case wire.RecordStats:
		in.readStats()
	default:
		in.readTermination(record)
	}
}
