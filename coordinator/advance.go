package coordinator

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
)

// The steps in this file run after every event, in the order in which they
// stand. Each does what has become possible and nothing else.

// open starts an attempt. It waits for a commit that is under way, since that
// decides the positions.
func (m *Machine) open() {
	if m.opened || m.retry.waiting || m.draining || len(m.flights) > 0 {
		return
	}
	m.opened = true
	m.readers = make([]readerState, len(m.config.Readers))
	m.startTrials()
	m.out = append(m.out, Open{m.attempt, m.last.Streams})
}

// judge passes whole batches through the trial, in txid order.
func (m *Machine) judge() {
	for _, f := range m.flights {
		if f.phase > reading {
			continue
		}
		if !f.read() || len(f.decoded) < m.config.Decoders {
			return
		}
		if err := m.try(f); err != nil {
			m.stop(Stop{Err: err})
			return
		}
		f.phase = judged
	}
}

func (m *Machine) allJudged() bool {
	return len(m.flights) == 0 || m.flights[len(m.flights)-1].phase > reading
}

func (m *Machine) prepare() {
	if len(m.flights) == 0 || m.flights[0].phase != judged || m.held() {
		return
	}
	m.flights[0].phase = preparing
	m.out = append(m.out, Prepare{Batch: m.flights[0].id, Previous: m.last.Batch})
}

func (m *Machine) commit() {
	if len(m.flights) == 0 {
		return
	}
	f := m.flights[0]
	switch {
	case f.phase == preparing && len(f.prepared) == m.config.Writers:
		f.phase, f.record = committing, f.after(m.last, m.config.Readers)
	case m.rewrite && !m.retry.waiting:
		m.rewrite = false
	default:
		return
	}
	m.out = append(m.out, Commit{f.record})
}

// admit starts a batch when there is input and room for it.
func (m *Machine) admit() {
	if !m.opened || m.draining || !m.hasRoom() {
		return
	}
	var asked []int
	for i := range m.readers {
		reader := (m.turn + i) % len(m.readers)
		if m.readers[reader].ready && (!m.stuck() || m.trials[reader].holds()) && len(asked) < m.config.Batch.Rows {
			asked = append(asked, reader)
		}
	}
	if len(asked) == 0 {
		return
	}
	m.turn = asked[len(asked)-1] + 1
	limits := make([]Limit, len(m.readers))
	for _, reader := range asked {
		m.readers[reader].ready = false
		limits[reader] = Limit{m.config.Batch.Rows / len(asked), max(1, m.config.Batch.Bytes/len(asked))}
	}
	id := BatchID{m.last.Batch.Txid + uint64(len(m.flights)) + 1, m.attempt}
	m.flights = append(m.flights, newFlight(id, asked))
	onTrial := lo.Map(m.trials, func(t *trial, _ int) bool { return !t.Passed })
	m.out = append(m.out, Read{Batch: id, Limits: limits, Trial: onTrial})
}

func (m *Machine) hasRoom() bool {
	switch n := len(m.flights); {
	case n == 0:
		return true
	case !m.flights[n-1].read():
		// Only when all readers have answered is it known among whom to split the cap.
		return false
	case m.stuck():
		// The trial needs more records. It bounds the memory itself.
		return true
	case m.retry.careful:
		// One batch at a time, so that those before a poisoned one commit.
		return false
	default:
		return n < m.config.InFlight
	}
}

func (m *Machine) finish() {
	ended := m.opened && !slices.ContainsFunc(m.readers, func(r readerState) bool { return !r.ended })
	switch {
	case m.stuck() && m.exhausted() != nil:
		m.stop(Stop{Err: m.exhausted()})
	case m.stuck() && m.draining:
		m.stop(Stop{})
	case len(m.flights) > 0:
	case ended:
		m.stop(Stop{Finished: true})
	case m.draining && !m.opened:
		m.stop(Stop{Err: fmt.Errorf("stopped while retrying: %w", m.retry.cause)})
	case m.draining:
		m.stop(Stop{})
	}
}
