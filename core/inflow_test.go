package core

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/samber/lo"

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
	j.mesh.findSlots()
	return j.mesh
}

// sampleMessages returns what worker 0 sends on the data and the control link.
func sampleMessages() [][]byte {
	m := wiredMesh(0)
	p, spout := m.peers[0], m.job.runners[0].executor.(*spoutExecutor).tasks[0]
	lo.Must0(spout.out.Track(1).Emit("batch", []any{1.5, map[string]any{"k": nil}}))
	spout.record(spout.wrap("Next", errors.New("oops"), nil))
	m.sendAcks(8, []ackEvent{{kind: eventStart, root: 1, xor: 2, spout: 1}})
	m.sendSignal(signal{kind: signalEnded, to: 4, msg: true})
	m.sendSignal(signal{kind: signalVerdicts, to: 2, msg: []verdict{{2, 7, acked}}})
	m.sendSignal(signal{kind: signalDrop, to: 6, msg: map[rootID]bool{7: true}})
	lo.Must0(m.sendMessage(4, "hello"))
	m.tellStats(p)
	m.tellSpouts(p)
	m.tellAll(false, recordOpened)
	m.tellAll(false, recordQuiet, 1, 2)
	return append(p.data.take(), p.control.take()...)
}

func receiveAll(messages ...[]byte) (err error) {
	m := wiredMesh(1)
	m.job.Abort(nil) // so that no record waits for the other link
	in := newInflow(m, m.peers[0])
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
	kind := m.job.slots[id-1].component.Kind
	for _, e := range box.take(nil) {
		from := e.tuple.from
		lo.Must0(e.to == id && kind != KindSpout && (from.batch != nil) == (kind == KindBatchBolt), "a tuple went to the wrong kind of task")
		lo.Must0(from.mark != noMark || len(e.tuple.Values()) == len(e.tuple.Fields()), "a tuple lacks values")
		lo.Must0(e.tuple.node == nil || e.tuple.node.first.root != 0, "a tuple's tree has no root")
	}
	for _, s := range box.takeSignals(nil) {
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
				refused += int(bit(receiveAll(damaged) != nil) + bit(receiveAll(damaged[:i]) != nil))
			}
		}
		if refused < len(message) {
			t.Errorf("only %d changes of %d bytes were refused", refused, len(message))
		}
	}
}

func FuzzInflow(f *testing.F) {
	samples := sampleMessages()
	f.Add(samples[0], samples[1], []byte{recordCredit, 3})
	f.Add([]byte{recordLarge, 1}, []byte("large"), []byte{recordMessage, 4, wireLargeBytes})
	f.Fuzz(func(_ *testing.T, a, b, c []byte) { _ = receiveAll(a, b, c) })
}

func TestMailboxGivesReceiptsForVisitsInTurn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	box := newMailbox[int](4, &activity{quiet: newBell()})
	var own []bool // for each item ever queued
	var ends []int // of the visits, in own
	done, receipts := 0, 0
	for range 5000 {
		n := 1 + random.IntN(3)
		switch random.IntN(3) {
		case 0:
			box.put(&n)
			own = append(own, true)
		case 1:
			box.host(make([]int, n), func() { receipts++ })
			own = append(own, make([]bool, n)...)
			ends = append(ends, len(own))
		default:
			n = min(2*n-1, len(own)-done)
			box.release(n)
			done += n
		}
		if due, _ := slices.BinarySearch(ends, done+1); receipts != due || int(box.released) != lo.Count(own[:done], true) {
			t.Fatalf("after %d items: %d receipts, want %d; %d of its own released", done, receipts, due, box.released)
		}
	}
	box.host([]int{0}, func() { receipts++ })
	box.close()
	box.host([]int{0}, func() { receipts++ })
	if receipts != len(ends)+2 {
		t.Errorf("a closed mailbox gave %d receipts of %d", receipts, len(ends)+2)
	}
}
