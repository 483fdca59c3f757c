package trident

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core/drpc"
	"github.com/galestream/gale/internal/suggest"
	"github.com/galestream/gale/trident/internal/call"
	"github.com/galestream/gale/trident/internal/shuffle"
	tables "github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// The kinds of the first and the last bolt of a DRPC function.
const (
	callKind   = "call"
	returnKind = "return"
)

// DRPC begins a function that callers run with [Call]. Each call is a batch of
// its own, of one row with the string column args. The stream can query tables,
// all as of one committed batch, and ends in [Stream.Return]. A row that would be
// a dead letter fails the call.
//
// A job may have functions and no streams. It then runs until it is stopped.
func (t *Topology) DRPC(function string) *Stream {
	n := t.node(callSite())
	t.claim(n.site, "function", function)
	n.function = function
	t.anew(n, t.newColumns(batch.Schema{call.ArgsField}), "function "+function)
	n.bolt = &bolt{kind: callKind, name: function, factory: func(p *plan) task.Spec {
		return &shuffle.Pass{Output: p.output(n)}
	}}
	return t.add(n)
}

// Return makes the rows of a DRPC stream the answer to each call.
func (s *Stream) Return() {
	t, n := s.topology, s.topology.node(callSite(), s)
	if n.function == "" {
		t.mistake(n, errors.New("only a stream that began with Topology.DRPC can Return"))
		return
	}
	t.claim(n.site, "Return of function", n.function)
	input := n.columns
	n.takesOrder = true
	n.exchange(shuffle.Whole, nil, func(*plan, int) task.Columns { return input })
	n.bolt = &bolt{kind: returnKind, name: n.function, single: true, factory: func(p *plan) task.Spec {
		return &call.Return{Calls: p.calls, Input: input.Schema()}
	}}
	t.add(n)
}

// functions returns each function's last node.
func (t *Topology) functions() map[string]*node {
	return lo.KeyBy(t.heads(func(b *bolt) bool { return b.kind == returnKind }), func(n *node) string { return n.function })
}

func (t *Topology) checkFunctions() (errs []error) {
	for _, n := range t.heads(func(b *bolt) bool { return b.kind == callKind }) {
		if t.functions()[n.function] == nil {
			errs = append(errs, fmt.Errorf("%s: function %s never calls Return", n.site, n.function))
		}
	}
	return errs
}

// Call runs a DRPC function of a job, and reads its rows into structs of the
// columns wanted. It works until the job is closed, also after its input has ended.
func Call[T any](ctx context.Context, job *Job, function, args string) ([]T, At, error) {
	rows, at, err := job.call(ctx, function, args)
	if err != nil {
		return nil, At{}, err
	}
	reader, err := batch.NewReader[T](rows.Schema())
	if err != nil {
		return nil, At{}, fmt.Errorf("function %s: %w", function, err)
	}
	all, err := appendRows(nil, reader, rows)
	return all, at, err
}

// Call is the untyped [Call], which makes a Job a [drpc.Caller]. The answer is
// JSON: an object with the txid, any gaps, and the rows.
func (j *Job) Call(ctx context.Context, function, args string) ([]byte, error) {
	rows, at, err := j.call(ctx, function, args)
	if err != nil {
		return nil, err
	}
	all := answer{At: at}
	for row := range rows.Len() {
		all.rows = append(all.rows, rowJSON(rows, row))
	}
	return append(all.open(), '}'), nil
}

func (j *Job) call(ctx context.Context, function, args string) (rows *batch.Batch, at At, err error) {
	functions := *j.functions.Load()
	gaps, known := functions[function]
	if !known {
		return nil, at, fmt.Errorf("%w %q%s", drpc.ErrUnknownFunction, function, suggest.Hint(function, sortedNames(functions)))
	}
	rows, err = j.calls.Call(ctx, function, args, func() (tables.Pin, protocol.Time, error) {
		s, err := j.pins.snapshot(ctx)
		if err != nil {
			return nil, protocol.Time{}, err
		}
		at = At{Txid: s.txid(), Gaps: slices.Clone(gaps)}
		return s.Pin, s.record.Time, nil
	})
	if errors.Is(err, ErrUnavailable) {
		err = fmt.Errorf("%w: %w", drpc.ErrUnavailable, err)
	}
	if err != nil {
		err = fmt.Errorf("function %s: %w", function, err)
	}
	return rows, at, err
}

// gapsByFunction returns, for each function, the gaps of the tables that it queries.
func (t *Topology) gapsByFunction(c catalog) map[string][]Gap {
	gaps := lo.MapValues(t.functions(), func(*node, string) []Gap { return nil })
	for _, n := range t.queries() {
		if own := c.Tables[n.bolt.query.table.name].Gaps; n.function != "" && len(own) > 0 {
			gaps[n.function] = lo.Union(gaps[n.function], own)
		}
	}
	return gaps
}
