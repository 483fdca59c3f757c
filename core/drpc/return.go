package drpc

import (
	"encoding/json"
	"fmt"

	"github.com/galestream/gale/core"
)

// Return declares a bolt that takes tuples of two fields, (id, result), and
// gives each result to its caller as [json.Marshal] encodes it. One such bolt
// can serve any number of functions.
//
// A call has exactly one result; none or several make it fail. With
// [core.NoAckers] the first result answers it, and a failure shows as a timeout.
func (s *Server) Return(b *core.Builder, id string) *core.Declaration {
	return b.BasicBolt(id, func() core.Bolt { return core.BoltFunc(s.returnResult) })
}

func (s *Server) returnResult(in core.Tuple, _ *core.Collector) error {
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

	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.calls[id]
	switch {
	case c == nil || c.spout == nil: // it has been answered, or the id is not one that was emitted
		return nil
	case err != nil:
		c.err = fmt.Errorf("%w: its result cannot be written as JSON: %w", ErrFailed, err)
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
