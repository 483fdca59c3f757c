package core

import (
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/internal/codec"
	"github.com/galestream/gale/core/internal/tracking"
	"github.com/galestream/gale/internal/suggest"
)

const opEmit = "Emit"

// An address is where an emit asks for its tuple to go.
type address struct {
	stream string
	task   TaskID
	direct bool
}

// A router checks one task's emits, applies the groupings and sends the copies.
type router struct {
	task      *taskState
	transport transport
	writer    *tupleWriter // the same, if the job has several workers
	encodes   bool         // it has a writer, or Config.Serialize is set
	sender    *sender
	config    *Config
	closed    bool     // emits are refused
	outputs   []output // in the order of the component's
	hasher    codec.KeyHasher
	nodes     tracking.NodeSlab
	batch     *batchTag // that a batch bolt is handling

	wire []byte // scratch

	// The tuple that route last accepted, until it is sent.
	next    envelope
	targets []TaskID
}

type output struct {
	*stream
	origin  *origin
	pickers []picker
}

func newRouter(s *taskState, o *sender) router {
	outputs := lo.Map(s.component.outputs, func(out *stream, _ int) output {
		pickers := lo.Map(out.subscribers, func(sub subscriber, _ int) picker { return newPicker(s, sub) })
		return output{out, &origin{stream: out, task: s.id}, pickers}
	})
	j := s.job
	r := router{task: s, transport: j.transport, encodes: j.config.Serialize, sender: o, config: &j.config, outputs: outputs, hasher: codec.KeyHasher{Codecs: j.topology.codecs}}
	if j.mesh != nil && len(j.mesh.peers) > 0 {
		r.writer = newTupleWriter(j.mesh)
		r.transport = r.writer
		r.encodes = true
	}
	return r
}

func (r *router) stopped() bool { return r.closed || r.task.job.aborted() }

// route finds every receiver of a tuple before any is sent a copy, so that an
// emit takes effect wholly or not at all.
func (r *router) route(to address, values []any) error {
	out := r.output(to.stream)
	if out == nil || len(values) != len(out.Fields) || to.direct != out.Direct {
		return r.mismatch(out, to, len(values))
	}
	t := &r.next.tuple
	t.from = out.origin
	t.fill(values)

	var err error
	r.targets = r.targets[:0]
	for i := 0; i < len(out.pickers) && err == nil; i++ {
		err = r.pick(&out.pickers[i], to.task)
	}
	if err == nil && len(out.batchTasks) > 0 {
		t.from, err = r.tag(out.stream, t.values()[0])
	}
	if err == nil && r.encodes {
		err = r.encode()
	}
	if err != nil {
		return fmt.Errorf("stream %q: %w", out.Name, err)
	}
	if to.direct && len(r.targets) == 0 {
		return fmt.Errorf("task %d does not subscribe to stream %q", to.task, out.Name)
	}
	return nil
}

func (r *router) output(name string) *output {
	for i := range r.outputs {
		if out := &r.outputs[i]; out.Name == name {
			return out
		}
	}
	return nil
}

// mismatch explains how an emit differs from the declarations.
func (r *router) mismatch(out *output, to address, values int) error {
	switch {
	case out == nil:
		return fmt.Errorf("stream %q is not declared%s", to.stream, suggest.Hint(to.stream, streamNames(r.task.component.Streams)))
	case values != len(out.Fields):
		return fmt.Errorf("stream %q has %s (%s) but got %s",
			out.Name, plural(len(out.Fields), "field"), strings.Join(out.Fields, ", "), plural(values, "value"))
	case out.Direct:
		return fmt.Errorf("stream %q is direct; name the receiving task with Direct", out.Name)
	}
	return fmt.Errorf("stream %q is not direct; declare it with DirectStream", out.Name)
}

// encode does all that can go wrong in sending the next tuple as bytes.
func (r *router) encode() (err error) {
	if r.config.Serialize {
		err = r.serialize()
	}
	if err == nil && r.writer != nil {
		err = r.writer.pack(&r.next.tuple, r.targets)
	}
	return err
}

// serialize replaces the next tuple's values by what another process would get.
func (r *router) serialize() (err error) {
	topology := r.task.job.topology
	if r.wire, err = topology.appendTuple(r.wire[:0], &r.next.tuple, nil); err != nil {
		return err
	}
	decoded, err := topology.decodeTuple(r.wire)
	r.next.tuple.few = decoded.few
	return err
}

// send queues the routed tuple for each receiver, anchored to the parents. It
// reports whether any queue was full, which leaves the sender in debt.
func (r *router) send(parents []*tracking.Node) (overdrawn bool) {
	s := r.task
	from := r.next.tuple.from
	s.counters.emitted.Add(1)
	if n := len(r.targets); n != 1 {
		s.counters.extraCopies.Add(int64(n - 1))
	}
	if r.config.Debug {
		r.logEmit(len(parents) > 0)
	}
	overdrawn = r.deliver(r.targets, parents)
	if from.batch != nil && r.batch == nil { // the tuple begins a batch, and is all that this task adds
		overdrawn = r.sendMarks(from.stream.batchTasks, from.batch, markWhole, parents) || overdrawn
	}
	return overdrawn
}

func (r *router) logEmit(tracked bool) {
	t := &r.next.tuple
	r.task.logger.Info("emit", "stream", t.Stream(), "values", fmt.Sprint(t.values()), "to", fmt.Sprint(r.targets), "tracked", tracked)
}

func (r *router) deliver(targets []TaskID, parents []*tracking.Node) (overdrawn bool) {
	for _, to := range targets {
		r.next.to = to
		if len(parents) > 0 {
			r.next.tuple.node = r.nodes.Adopt(parents)
		}
		if t := r.transport.sendTuple(&r.next); t != 0 {
			r.sender.debts = append(r.sender.debts, debt{to, t})
			overdrawn = true
		}
	}
	r.next.tuple = Tuple{}
	return overdrawn
}

// receivers returns the tasks that were sent the last emit, given its result.
func (r *router) receivers(err error) ([]TaskID, error) {
	if err != nil {
		return nil, err
	}
	return append([]TaskID{}, r.targets...), nil
}

// refuse reports a bad emit at once, since the task may ignore the result.
func (r *router) refuse(err error) error {
	r.next.tuple = Tuple{}
	e := r.task.wrap(opEmit, err, nil)
	r.task.record(e)
	return e
}
