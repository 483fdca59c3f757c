package trident

import (
	"context"
	"fmt"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/job"
	"github.com/galestream/gale/trident/internal/plan"
)

// DRPC begins a function that callers run with [Call]. Each call is a batch of
// its own, of one row with the string column args. The stream can query tables,
// all as of one committed batch, and ends in [Stream.Return]. A row that would be
// a dead letter fails the call.
//
// A job may have functions and no streams. It then runs until it is stopped.
func (t *Topology) DRPC(function string) *Stream {
	return t.stream(t.plan.Add(callSite(), &plan.Call{Function: function}))
}

// Return makes the rows of a DRPC stream the answer to each call.
func (s *Stream) Return() { s.then(callSite(), &plan.Return{}) }

// Call runs a DRPC function of a job, and reads its rows into structs of the
// columns wanted. It works until the job is closed, also after its input has ended.
func Call[T any](ctx context.Context, j *Job, function, args string) ([]T, At, error) {
	rows, at, err := j.job.Call(ctx, function, args)
	if err != nil {
		return nil, At{}, err
	}
	reader, err := batch.NewReader[T](rows.Schema())
	if err != nil {
		return nil, At{}, fmt.Errorf("function %s: %w", function, err)
	}
	all, err := job.AppendRows(nil, reader, rows)
	return all, atOf(at), err
}

// Call is the untyped [Call], which makes a Job a drpc.Caller. The answer is
// JSON: an object with the txid, any gaps, and the rows.
func (j *Job) Call(ctx context.Context, function, args string) ([]byte, error) {
	return j.server.Call(ctx, function, args)
}
