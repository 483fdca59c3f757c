package core

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

// maxEncoded leaves room in a link's largest message for the records around one.
const maxEncoded = math.MaxInt32 - 64<<20

// A courier is one task's transport on a mesh. It encodes an emit's values once,
// and sends them once to each worker, however many tasks get them.
type courier struct {
	*mesh
	sharesBatches bool // another worker has a task of a batch bolt

	// The tuple that was last packed, until it has been sent.
	body   []byte
	large  attachments
	size   int
	due    int    // copies for other workers
	shares []owed // of those, by worker
}

type owed struct {
	copies int
	begun  bool
}

func newCourier(m *mesh) *courier {
	return &courier{mesh: m, sharesBatches: slices.ContainsFunc(m.job.topology.batchExecutors, m.remote), shares: make([]owed, len(m.shares))}
}

// pack encodes a tuple if any of the targets needs that. sendTuple cannot then fail.
func (c *courier) pack(t *Tuple, targets []TaskID) (err error) {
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
			c.shares[p.index] = owed{copies: c.shares[p.index].copies + 1}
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

func (c *courier) encodeTag(tag *batchTag) ([]byte, error) {
	t := c.job.topology
	b := binary.AppendUvarint(appendID(nil, tag.attempt), uint64(t.byID[tag.start.source].Tasks[0]))
	return t.codecs.appendValue(binary.AppendUvarint(b, uint64(tag.start.index)), tag.id, 0, nil)
}

// measure returns the size of an encoding, or an error if no link would take it.
func measure(body []byte, large attachments) (int, error) {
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
func (c *courier) forget() {
	clear(c.large)
	c.large = c.large[:0]
	c.due = 0
	if cap(c.body) > fullMessage {
		c.body = nil
	}
}

func (c *courier) sendTuple(e *envelope) (t ticket) {
	r := c.routes[e.to]
	if r.peer == nil {
		return c.local.sendTuple(e)
	}
	from := e.tuple.from
	flags := uint64(from.mark)<<markShift | bit(e.tuple.node != nil)*flagTracked
	if from.batch != nil && c.job.slots[e.to-1].component.Kind == KindBatchBolt {
		flags |= flagBatch
	}
	size, whole := 0, false
	if from.mark == noMark {
		o := &c.shares[r.peer.index]
		o.copies--
		flags |= bit(o.begun)*flagRepeat | bit(o.copies > 0)*flagKeep
		size, whole, o.begun = c.size, !o.begun, true
	}

	l := &r.peer.data
	r.peer.putData(func() {
		if whole {
			l.attach(c.large)
		}
		b := appendRecord(l.open, recordTuple, flags, uint64(e.to))
		if flags&flagBatch != 0 {
			b = appendSized(b, from.batch.wire)
		}
		if n := e.tuple.node; n != nil {
			b = appendEdges(b, n)
		}
		size += len(b) - len(l.open)
		if whole {
			l.open = append(b, c.body...)
		} else {
			l.open = binary.AppendUvarint(b, uint64(from.task))
		}
		t = r.window.add(size)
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
func appendEdges(b []byte, n *node) []byte {
	b = appendID(appendID(b, n.first.root), n.first.id)
	if n.rest == nil {
		return append(b, 0)
	}
	b = binary.AppendUvarint(b, uint64(len(*n.rest)))
	for _, e := range *n.rest {
		b = appendID(appendID(b, e.root), e.id)
	}
	return b
}
