package source

import (
	"github.com/samber/lo"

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

	// These are set by decoding. origins is the chunk itself, or its sample.
	decoded *batch.Decoded
	stream  string
	origins task.Origins
	// changes has what each row does, if the source is a table's.
	changes *batch.Column
	// added counts the records that splitting has added.
	added int

	// These are what a Parse task has made of it, for the decoding task to pass on.
	held      []heldRows
	heldBytes int
	letters   *batch.Batch
	filtered  int

	// behind has those of the rows now going through the decoding task that are behind their limits.
	behind []behindRow
	// late counts the rows that have gone to a stream of late rows.
	late int
	// A record gets one dead letter for rows without a time, and one for late rows, however many it has.
	refused, drafted onceEach
}

// onceEach tells the first row of each record from the others. It is asked in their order.
type onceEach struct{ next int32 }

func (o *onceEach) isFirst(origin int32) bool {
	first := origin >= o.next
	o.next = origin + 1
	return first
}

// chunkOf returns the one whose rows are going through a task.
func chunkOf(w *task.Work) *chunk {
	if s, ok := w.Origins.(*sample); ok {
		return s.chunk
	}
	return w.Origins.(*chunk)
}

func (c *chunk) Letter(i int) task.DeadLetter {
	r := c.records
	return task.DeadLetter{Stream: c.stream, Partition: r.Partition, Offset: r.Items[i].Offset, Key: r.Key(i), Value: c.value(i)}
}

// value returns a record's value, or what stands for it if the record was stored in columns.
func (c *chunk) value(i int) []byte {
	if c.records.Columnar != nil {
		return c.records.Columnar.AppendJSON(nil, i)
	}
	return c.records.Value(i)
}

// fieldsOf lists a record's fields for people to read.
func (c *chunk) fieldsOf(i int, format batch.Sparse) []string {
	if c.records.Columnar != nil {
		return c.records.Columnar.Fields()
	}
	return format.FieldsOf(c.records.Value(i))
}

// maxRepeatedKey is the longest key that the dead letters of all a record's rows have. A longer one goes with its first row.
const maxRepeatedKey = 1 << 10

// setDecoded takes what became of the records. If some have made several rows, each of those gets a record of its
// own, with just its part of the value. So it has its own place in the order, and a small dead letter.
func (c *chunk) setDecoded(d batch.Decoded) {
	c.decoded = &d
	if d.Parts == nil {
		return
	}
	split := *c.records
	split.Items = make([]batch.Record, 0, len(c.records.Items)+len(d.Origins))
	// moved has the new index of each record, and origins that of each row's.
	moved := make([]int, len(c.records.Items))
	origins := make([]int32, 0, len(d.Origins))
	for i, item := range c.records.Items {
		moved[i] = len(split.Items)
		for row := len(origins); row < len(d.Origins) && int(d.Origins[row]) == i; row++ {
			item.Value = d.Parts[row]
			origins = append(origins, int32(len(split.Items)))
			split.Items = append(split.Items, item)
			if item.Key.Len > maxRepeatedKey {
				item.Key = batch.Null
			}
		}
		if len(split.Items) == moved[i] {
			split.Items = append(split.Items, item)
		}
	}
	move := func(r batch.Refusal, _ int) batch.Refusal {
		return batch.Refusal{Index: moved[r.Index], Cause: r.Cause}
	}
	split.Refused = lo.Map(split.Refused, move)
	d.Refused = lo.Map(d.Refused, move)
	d.Origins = origins
	c.added = len(split.Items) - len(c.records.Items)
	c.records = &split
}
