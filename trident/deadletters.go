package trident

import (
	"context"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/trident/internal/deadletter"
	"github.com/galestream/gale/trident/internal/task"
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

func readDeadLetters(ctx context.Context, from *pins, f func(DeadLetter) error) error {
	s, err := from.snapshot(ctx)
	if err != nil {
		return err
	}
	defer s.Release()
	return deadletter.Read(s.Pin, func(letter task.DeadLetter) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return f(DeadLetter(letter))
	})
}

// DeadLettersTo writes the job's dead letters to a sink in place of its store.
// Their columns are the fields of [DeadLetter], in lower case.
func (t *Topology) DeadLettersTo(name string, to coordinator.Sink) {
	n := t.node(callSite())
	t.claim(n.site, "sink for", "dead-letters")
	n.columns, t.deadLetters = t.newColumns(lo.Must(batch.SchemaOf[task.DeadLetter]())), n
	t.sink(n, name, to)
}
