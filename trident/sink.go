package trident

import (
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/trident/internal/shuffle"
	sinks "github.com/galestream/gale/trident/internal/sink"
	"github.com/galestream/gale/trident/internal/task"
)

// ErrMarker is the class of errors that refuse an output which does not belong
// with the job's state: one of the two was wiped, or restored from an older copy.
var ErrMarker = coordinator.ErrMarker

// RefusedError stops a job when a sink will never take a row. Its fields Sink, Txid
// and Row name the row for [Stored.SetAside], JSON shows it, and Cause is the sink's error.
type RefusedError = sinks.Refused

type sink struct {
	sink coordinator.Sink
	spec coordinator.SinkSpec
}

// To writes the stream's rows to a sink, each exactly once and in the order of
// their batches. They commit with their batch, and are delivered after that. While
// the sink is down they wait, and when too many do the job stops reading.
//
// A table's new values and closed windows are keyed, which lets a database update
// rows in place. They stay so through steps that keep the key and repeat no row.
func (s *Stream) To(name string, to coordinator.Sink) {
	n := s.topology.node(callSite(), s)
	if n.function != "" {
		s.topology.mistake(n, errors.New("a DRPC stream ends in Return, not in a sink"))
	}
	input := n.columns
	n.takesOrder = true
	n.exchange(shuffle.Whole, nil, func(*plan, int) task.Columns { return input })
	s.topology.sink(n, name, to)
}

// sink finishes a sink's node.
func (t *Topology) sink(n *node, name string, to coordinator.Sink) {
	t.claim(n.site, "sink", name)
	if to == nil {
		t.mistake(n, fmt.Errorf("sink %q is nil", name))
		return
	}
	spec := coordinator.SinkSpec{Name: name, Schema: n.columns.Schema(), Keyed: n.keyed}
	if n.keyed {
		spec.Keys = lo.Map(n.key, func(key task.Column, _ int) int { return indexOf(n.columns, key) })
	}
	n.bolt = &bolt{kind: "sink", name: name, single: true, role: writes, does: to.Info().Output, sink: &sink{to, spec}}
	n.bolt.factory = func(p *plan) task.Spec {
		s := &sinks.Sink{
			Outbox: p.outboxes[n], Number: slices.Index(t.sinks(), n),
			Temporary: p.config.Temporary && p.config.Cluster == nil,
		}
		return s
	}
	t.add(n)
}

// SinkStatus says how a sink is doing.
type SinkStatus struct {
	Name, Output string
	// Batches and Bytes measure the rows that have committed and are not yet delivered.
	Batches int
	Bytes   int64
	// Err is why the last delivery failed, or nil.
	Err error
}

// Sinks returns the status of each of the job's sinks.
func (j *Job) Sinks() []SinkStatus { return j.Status().Sinks }
