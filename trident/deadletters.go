package trident

import (
	"context"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/trident/internal/job"
	"github.com/galestream/gale/trident/internal/plan"
)

// DeadLetter is a record or a row that was set aside, and why. It commits with
// its batch, so there is exactly one for each refusal.
type DeadLetter struct {
	Txid uint64
	// Step names the decoder or function that refused it, or every step that a late row missed.
	Step  string
	Cause string

	// Stream, Partition and Offset give the record's place. An offset is a Kafka
	// offset or a line number. Key and Value are the record's own bytes.
	Stream, Partition string
	Offset            int64
	Key, Value        []byte

	// Row is set in place of those for a row that has left the task that decoded it. It is a JSON object.
	Row string
}

// DeadLettersTo writes the job's dead letters to a sink in place of its store.
// Their columns are the fields of [DeadLetter], in lower case.
func (t *Topology) DeadLettersTo(name string, to coordinator.Sink) {
	t.plan.Add(callSite(), &plan.Sink{Name: name, To: to})
}

// DeadLetters passes every committed dead letter to f, oldest first.
func (j *Job) DeadLetters(ctx context.Context, f func(DeadLetter) error) error {
	return j.job.DeadLetters(ctx, func(letter job.DeadLetter) error { return f(DeadLetter(letter)) })
}

// DeadLetters passes every dead letter to f, oldest first.
func (s *Stored) DeadLetters(ctx context.Context, f func(DeadLetter) error) error {
	return s.stored.DeadLetters(ctx, func(letter job.DeadLetter) error { return f(DeadLetter(letter)) })
}
