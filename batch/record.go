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
