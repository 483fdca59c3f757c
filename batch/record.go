package batch

// MaxRecordSize is the largest record that Gale decodes. A larger one is a dead letter.
const MaxRecordSize = 16 << 20

// Span locates bytes in Records.Data. A negative Len means null.
type Span struct{ Start, Len int32 }

// Null is the span of an absent key or value.
var Null = Span{Len: -1}

// Record is one raw input record. It holds no pointers, so a slice of them
// costs the garbage collector nothing.
type Record struct {
	// Offset is the place in the partition: a Kafka offset, or a line number from 1.
	Offset int64
	// Time is the source's own stamp in nanoseconds since the Unix epoch, or zero.
	Time int64
	Key  Span
	// Value is null for a tombstone.
	Value Span
}

// Records is a run of records from one partition, in offset order.
type Records struct {
	// Partition names the origin for people: a file's path, or "topic/3".
	Partition string
	Data      []byte
	Items     []Record
	// Refused lists, in order, the items that the source could not hand over
	// whole, such as a line past MaxRecordSize. Their values hold what was kept.
	// A decoder passes these on as refused.
	Refused []Refusal
	// Layout is set when the records were framed by what their FileFormat made of their file.
	Layout Layout
	// Release, if set, is called at most once, when nothing refers to Data or
	// Items any more. The source may then use their memory again.
	Release func()
}

// Key returns the key of item i, or nil if it has none.
func (r *Records) Key(i int) []byte { return r.bytes(r.Items[i].Key) }

// Value returns the value of item i, or nil for a tombstone.
func (r *Records) Value(i int) []byte { return r.bytes(r.Items[i].Value) }

func (r *Records) bytes(s Span) []byte {
	if s.Len < 0 {
		return nil
	}
	if r.Data == nil {
		return []byte{}
	}
	return r.Data[s.Start : s.Start+s.Len : s.Start+s.Len]
}

// Refusal says why one record or row was set aside.
type Refusal struct {
	// Index is the record's or row's place in the input that was given.
	Index int
	Cause error
}

// Format describes how records become rows. Package format has the usual ones.
type Format interface {
	// Schema returns every column that the format can fill.
	Schema() (Schema, error)
	// NewDecoder returns a decoder that fills only the columns at the given
	// indexes, in that order. Which records it refuses does not depend on them.
	// It is called only after Schema has succeeded.
	NewDecoder(columns []int) Decoder
}

// Decoder turns records into rows. Each task has its own.
type Decoder interface {
	// Decode reports bad records in its result. An error means that the decoder
	// itself could not work, and fails the batch, which is retried unless the error is
	// from coordinator.Permanent. The result does not refer to the memory of records.
	// Its columns are new, and are the caller's to [Recycle].
	Decode(records *Records) (Decoded, error)
}

// Decoded is what became of some records. One that is neither a row's origin
// nor refused held nothing to decode: a tombstone or a blank line.
type Decoded struct {
	Rows *Batch
	// Origins has the index of each row's record, ascending. It is valid until
	// the next call of Decode.
	Origins []int32
	// Refused is in the order of the records.
	Refused []Refusal
}

// Encoder turns rows into records.
type Encoder interface {
	// AppendRow appends one row's encoding to dst.
	AppendRow(dst []byte, rows *Batch, row int) ([]byte, error)
}
