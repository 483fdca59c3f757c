package core

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/galestream/gale/core/internal/codec"
	"github.com/galestream/gale/core/internal/queue"
	"github.com/galestream/gale/core/internal/tracking"
	"github.com/galestream/gale/core/internal/wire"
)

// maxEncoded leaves room in a link's largest message for the records around one.
const maxEncoded = math.MaxInt32 - 64<<20

// A tupleWriter is one task's transport on a mesh. It encodes an emit's values once,
// and sends them once to each worker, however many tasks get them.
type tupleWriter struct {
	*mesh
	sharesBatches bool // another worker has a task of a batch bolt

	// The tuple that was last packed, until it has been sent.
	body   []byte
	large  codec.Attachments
	size   int
	due    int             // copies for other workers
	shares []pendingCopies // of those, by worker
}

type pendingCopies struct {
	copies int
	begun  bool
}

func newTupleWriter(m *mesh) *tupleWriter {
	return &tupleWriter{mesh: m, sharesBatches: slices.ContainsFunc(m.job.topology.batchExecutors, m.remote), shares: make([]pendingCopies, len(m.shares))}
}

// pack encodes a tuple if any of the targets needs that. sendTuple cannot then fail.
func (c *tupleWriter) pack(t *Tuple, targets []TaskID) (err error) {
	if c.due > 0 { // the last emit was refused
		c.forget()
		clear(c.shares)
	}
	if tag := t.from.batch; tag != nil && tag.wire == nil && c.sharesBatches {
		if tag.wire, err = c.encodeTag(tag); err != nil {
			return fmt.Errorf("the batch's id: %w", err)
		}
	}
	for _, to := range targets {
		if p := c.routes[to].peer; p != nil {
			c.shares[p.index] = pendingCopies{copies: c.shares[p.index].copies + 1}
			c.due++
		}
	}
	if c.due == 0 {
		return nil
	}
	if c.body, err = c.job.topology.appendTuple(c.body[:0], t, &c.large); err == nil {
		c.size, err = measure(c.body, c.large)
	}
	return err
}

func (c *tupleWriter) encodeTag(tag *batchTag) ([]byte, error) {
	t := c.job.topology
	b := binary.AppendUvarint(wire.AppendID(nil, tag.attempt), uint64(t.byID[tag.start.source].Tasks[0]))
	return t.codecs.AppendValue(binary.AppendUvarint(b, uint64(tag.start.index)), tag.id, 0, nil)
}

// measure returns the size of an encoding, or an error if no link would take it.
func measure(body []byte, large codec.Attachments) (int, error) {
	size := len(body)
	for _, data := range large {
		size += len(data)
	}
	if size > maxEncoded {
		return 0, fmt.Errorf("it takes %d MiB, and at most %d can go to another worker; send it in parts", size>>20, maxEncoded>>20)
	}
	return size, nil
}

// forget lets go of the packed tuple.
func (c *tupleWriter) forget() {
	clear(c.large)
	c.large = c.large[:0]
	c.due = 0
	if cap(c.body) > wire.FullMessage {
		c.body = nil
	}
}

func (c *tupleWriter) sendTuple(e *envelope) (t queue.Ticket) {
	r := c.routes[e.to]
	if r.peer == nil {
		return c.local.sendTuple(e)
	}
	from := e.tuple.from
	flags := uint64(from.mark)<<wire.MarkShift | wire.Bit(e.tuple.node != nil)*wire.FlagTracked
	if from.batch != nil && c.job.tasks[e.to-1].component.Kind == KindBatchBolt {
		flags |= wire.FlagBatch
	}
	size := 0
	whole := false
	if from.mark == noMark {
		o := &c.shares[r.peer.index]
		o.copies--
		flags |= wire.Bit(o.begun)*wire.FlagRepeat | wire.Bit(o.copies > 0)*wire.FlagKeep
		size = c.size
		whole = !o.begun
		o.begun = true
	}

	l := &r.peer.data
	r.peer.putData(func() {
		if whole {
			l.Attach(c.large)
		}
		b := wire.AppendRecord(l.Open, wire.RecordTuple, flags, uint64(e.to))
		if flags&wire.FlagBatch != 0 {
			b = codec.AppendSized(b, from.batch.wire)
		}
		if n := e.tuple.node; n != nil {
			b = appendEdges(b, n)
		}
		size += len(b) - len(l.Open)
		if whole {
			l.Open = append(b, c.body...)
		} else {
			l.Open = binary.AppendUvarint(b, uint64(from.task))
		}
		t = r.credits.Add(size)
	})
	if from.mark == noMark {
		c.due--
		if c.due == 0 {
			c.forget()
		}
	}
	return t
}

// appendEdges writes the first edge, and then a list of the others.
func appendEdges(b []byte, n *tracking.Node) []byte {
	b = wire.AppendID(wire.AppendID(b, n.First.Root), n.First.ID)
	if n.Rest == nil {
		return append(b, 0)
	}
	b = binary.AppendUvarint(b, uint64(len(*n.Rest)))
	for _, e := range *n.Rest {
		b = wire.AppendID(wire.AppendID(b, e.Root), e.ID)
	}
	return b
}
