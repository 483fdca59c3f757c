package recordbatch

import (
	"bytes"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The sizes lie on both sides of where a varint grows.
func TestBuilderAgreesWithFranzAndItsLimit(t *testing.T) {
	fields := [][]byte{nil, {}}
	for _, size := range []int{1, 56, 57, 58, 63, 64, 8191, 8192} {
		fields = append(fields, bytes.Repeat([]byte{'x'}, size))
	}
	stamp := Stamp{Producer: Producer{ID: 1 << 40, Epoch: 3}, Sequence: 77, Transactional: true, Time: time.UnixMilli(12345)}
	var records []kmsg.Record
	var body []byte
	for _, key := range fields {
		for _, value := range fields {
			record := kmsg.Record{OffsetDelta: int32(len(records)), Key: key, Value: value}
			record.Length = int32(len(record.AppendTo(nil)) - 1)
			records, body = append(records, record), record.AppendTo(body)
			want := seal((&kmsg.RecordBatch{
				Length: int32(headerSize - afterLength + len(body)), PartitionLeaderEpoch: -1, Magic: 2, Attributes: 0x10,
				LastOffsetDelta: record.OffsetDelta, FirstTimestamp: 12345, MaxTimestamp: 12345,
				ProducerID: 1 << 40, ProducerEpoch: 3, FirstSequence: 77, NumRecords: int32(len(records)), Records: body,
			}).AppendTo(nil))

			exact, short := NewBuilder(len(want)), NewBuilder(len(want)-1)
			for i, r := range records {
				if !exact.Add(r.Key, r.Value) || short.Add(r.Key, r.Value) != (i == 0 || i < len(records)-1) {
					t.Fatalf("record %d of %d is misjudged against the limit", i, len(records))
				}
			}
			if !bytes.Equal(exact.Seal(stamp), want) {
				t.Fatalf("the batch of %d records differs", len(records))
			}
		}
	}
}
