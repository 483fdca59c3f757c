package drpc

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/provider"
)

// Return declares a bolt that takes tuples of two fields, (id, result), and
// gives each result to its caller as [json.Marshal] encodes it. One such bolt
// can serve any number of functions.
//
// A call has exactly one result; none or several make it fail. With
// [core.NoAckers] the first result answers it, and a failure shows as a timeout.
func (s *Server) Return(b *core.Builder, id string) *core.Declaration {
	return b.BasicBolt(id, func() core.Bolt { return &returner{server: s} }).
		OnEpoch(func(_ context.Context, epoch provider.Epoch, _ []int) { epoch.Handle(serviceOf(id), s.takeResult) })
}

type returner struct {
	server *Server
	task   *core.Task
}

func (r *returner) Prepare(task *core.Task) error {
	r.task = task
	return nil
}

func (r *returner) Execute(in core.Tuple, _ *core.Collector) error {
	if in.IsTick() {
		return nil
	}
	if len(in.Values()) != 2 {
		return fmt.Errorf("%q sent the fields %q; a return bolt takes (id, result)", in.Source(), in.Fields())
	}
	id, ok := in.Value(0).(uint64)
	if !ok {
		return fmt.Errorf("%q sent a %T as the call's id; pass on the id that the spout emitted", in.Source(), in.Value(0))
	}
	result, err := json.Marshal(in.Value(1))
	if err != nil {
		err = fmt.Errorf("%w: its result cannot be written as JSON: %w", ErrFailed, err)
	}
	epoch := r.task.Epoch()
	home := int(id >> workerShift)
	if home == r.task.Worker(r.task.ID()) {
		return r.server.settle(id&serialMask, result, err)
	}
	if epoch == nil || home >= len(epoch.Assignment().Workers) {
		return nil // the id is not one that was emitted
	}
	// Waiting for the reply keeps the ack, which goes another way, behind the result.
	_, err = exchange(r.task.Context(), epoch, home, serviceOf(r.task.Component()), binary.BigEndian.AppendUint64(pack(result, err), id&serialMask))
	return err
}

// takeResult serves a return bolt on another worker.
func (s *Server) takeResult(_ context.Context, _ int, link provider.Link) error {
	request, err := link.Recv()
	if err != nil {
		return err
	}
	end := len(request) - 8
	if end < 0 {
		return errMalformed
	}
	result, err := unpack(request[:end])
	return link.Send(pack(nil, s.settle(binary.BigEndian.Uint64(request[end:]), result, err)))
}

// settle gives a call its result, or the reason why that could not be written.
func (s *Server) settle(id uint64, result []byte, err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.calls[id]
	switch {
	case c == nil || c.spout == nil: // it has been answered, or the id is not one that was emitted
		return nil
	case err != nil:
		c.err = err
	case c.result != nil:
		c.err = fmt.Errorf("%w: it has more than one result; gather them in a batch bolt", ErrFailed)
	default:
		c.result = result
	}
	if !c.spout.tracked {
		s.finish(c, nil)
	}
	return c.err
}
