package source

import (
	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/task"
)

// chunk is about 256 KiB of one partition's records, on their way to becoming rows. It is
// the task.Origins of those rows.
type chunk struct {
	records *batch.Records
	// now is the batch's time on the clock.
	now int64
	// onTrial asks for a protocol.Sample.
	onTrial bool

	// For a stream with a lateness, a Parse sets decoded and a Clock sets behind.
	decoded *batch.Decoded
	behind  []behindRow

	// stream is set by the decoding task.
	stream string
}

func (c *chunk) Letter(i int) task.DeadLetter {
	r := c.records
	return task.DeadLetter{Stream: c.stream, Partition: r.Partition, Offset: r.Items[i].Offset, Key: r.Key(i), Value: r.Value(i)}
}
