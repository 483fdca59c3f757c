package core

import (
	"bytes"
	"context"
	"errors"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/internal/tracking"
	"github.com/galestream/gale/core/internal/wire"
	"github.com/galestream/gale/core/provider"
)

// A bareEpoch has two workers and no links.
type bareEpoch struct {
	provider.Epoch
	self int
}

func (bareEpoch) Assignment() provider.Assignment {
	return provider.Assignment{Workers: make([]provider.WorkerInfo, 2)}
}

func (e bareEpoch) Self() int { return e.self }

// wiredMesh has a spout (tasks 1 and 2), a bolt (3, 4) and a batch bolt (5, 6),
// with the odd tasks on worker 0. Nothing runs.
func wiredMesh(self int) *mesh {
	b := NewBuilder("test")
	b.Spout("s", func() Spout { return nil }).Output("id", "v").Executors(2)
	b.Bolt("b", func() Bolt { return nil }).From("s", All()).Executors(2).QueueSize(1)
	b.BatchBolt("bb", func() BatchBolt { return nil }).From("s", All()).Executors(2)
	j := lo.Must(lo.Must(b.Build()).newShare(context.Background(), bareEpoch{self: self}, Config{}))
	j.makeExecutors()
	j.mesh.findTasks()
	return j.mesh
}

// sampleMessages returns what worker 0 sends on the data and the control link.
func sampleMessages() [][]byte {
	m := wiredMesh(0)
	p, spout := m.peers[0], m.job.runners[0].executor.(*spoutExecutor).tasks[0]
	lo.Must0(spout.out.Track(1).Emit("batch", []any{1.5, map[string]any{"k": nil}}))
	spout.record(spout.wrap("Next", errors.New("oops"), nil))
	m.sendAcks(8, []tracking.Event{{Kind: tracking.EventStart, Root: 1, XOR: 2, Spout: 1}})
	m.sendSignal(signal{kind: signalEnded, to: 4, msg: true})
	m.sendSignal(signal{kind: signalVerdicts, to: 2, msg: []tracking.Verdict{{Spout: 2, Root: 7, End: tracking.Acked}}})
	m.sendSignal(signal{kind: signalDrop, to: 6, msg: map[tracking.RootID]bool{7: true}})
	lo.Must0(m.sendMessage(4, "hello"))
	m.tellStats(p)
	m.tellSpouts(p)
	m.tellAll(false, wire.RecordOpened)
	m.tellAll(false, wire.RecordQuiet, 1, 2)
	return append(p.data.Take(), p.control.Take()...)
}

func receiveAll(messages ...[]byte) (err error) {
	m := wiredMesh(1)
	m.job.Abort(nil) // so that no record waits for the other link
	in := newLinkReader(m, m.peers[0])
	for i := 0; i < len(messages) && err == nil; i++ {
		err = in.accept(bytes.Clone(messages[i]))
	}
	for id, box := range m.local.tuples {
		if box != nil {
			checkDelivered(m, TaskID(id), box)
		}
	}
	return err
}

// checkDelivered panics at whatever would make an executor do so, as executors trust their mailboxes.
func checkDelivered(m *mesh, id TaskID, box *mailbox[envelope]) {
	kind := m.job.tasks[id-1].component.Kind
	for _, e := range box.Take(nil) {
		from := e.tuple.from
		lo.Must0(e.to == id && kind != KindSpout && (from.batch != nil) == (kind == KindBatchBolt), "a tuple went to the wrong kind of task")
		lo.Must0(from.mark != noMark || len(e.tuple.Values()) == len(e.tuple.Fields()), "a tuple lacks values")
		lo.Must0(e.tuple.node == nil || e.tuple.node.First.Root != 0, "a tuple's tree has no root")
	}
	for _, s := range box.TakeSignals(nil) {
		lo.Must0(s.to == id && (s.kind != signalVerdicts || kind == KindSpout) && (s.kind != signalDrop || kind == KindBatchBolt), "a signal went to the wrong kind of task")
	}
}

func TestDamagedMessagesNeverPanic(t *testing.T) {
	for _, message := range sampleMessages() {
		if err := receiveAll(message); err != nil {
			t.Fatal(err)
		}
		refused := 0
		for i := range message {
			for _, flip := range []byte{1, 2, 4, 0x80} {
				damaged := bytes.Clone(message)
				damaged[i] ^= flip
				refused += int(wire.Bit(receiveAll(damaged) != nil) + wire.Bit(receiveAll(damaged[:i]) != nil))
			}
		}
		if refused < len(message) {
			t.Errorf("only %d changes of %d bytes were refused", refused, len(message))
		}
	}
}

func FuzzLinkReader(f *testing.F) {
	samples := sampleMessages()
	f.Add(samples[0], samples[1], []byte{wire.RecordCredit, 3})
	f.Add([]byte{wire.RecordLarge, 1}, []byte("large"), []byte{wire.RecordMessage, 4, 24 /* bytes that go beside the record */})
	f.Fuzz(func(_ *testing.T, a, b, c []byte) { _ = receiveAll(a, b, c) })
}
