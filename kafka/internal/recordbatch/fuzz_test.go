package recordbatch

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// franzReads returns what franz-go's consumer of committed records makes of data.
func franzReads(data []byte, aborted []Aborted, from int64) result {
	partition := kmsg.FetchResponseTopicPartition{RecordBatches: data}
	for _, a := range aborted {
		partition.AbortedTransactions = append(partition.AbortedTransactions,
			kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: a.Producer, FirstOffset: a.First})
	}
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted()},
		&partition, kgo.DefaultDecompressor(), nil)
	got := result{next: next, err: fetched.Err}
	for _, r := range fetched.Records {
		got.records = append(got.records, record{offset: r.Offset, time: nanoseconds(r.Timestamp.UnixMilli()), key: r.Key, value: r.Value})
	}
	return got
}

func agree(t *testing.T, got, want result) {
	t.Helper()
	if got.err != nil || want.err != nil || got.next != want.next || !reflect.DeepEqual(got.records, want.records) {
		t.Fatalf("got %+v up to %d (%v);\nfranz-go has %+v up to %d (%v)", got.records, got.next, got.err, want.records, want.next, want.err)
	}
}

// FuzzReader relies on the checks in readAll. It also mends the checksum, which
// would otherwise stop nearly every input at the door.
func FuzzReader(f *testing.F) {
	for _, c := range codecs {
		f.Add(build(kmsg.RecordBatch{FirstOffset: 1}, c, texts("one", "two")...), marker(7, 3, abortMarker), int64(0), int64(9))
	}
	f.Add(inTransaction(7, 0, "x"), inTransaction(8, 1, "a", "b"), int64(2), int64(0))
	f.Fuzz(func(t *testing.T, one, other []byte, from, aborted int64) {
		readAll(t, slices.Concat(one, other), []Aborted{{7, aborted}}, max(from, 0), noEnd)
		if len(one) >= headerSize && len(other) >= headerSize {
			readAll(t, slices.Concat(seal(bytes.Clone(one)), seal(bytes.Clone(other))), []Aborted{{7, aborted}}, max(from, 0), noEnd)
		}
	})
}

// FuzzRecords changes a batch's records before they are compressed, and compares with franz-go
// where both take all of them. Gale checks the offsets, and franz-go the headers.
func FuzzRecords(f *testing.F) {
	records := texts("one", "", strings.Repeat("long", 40), "four", "the fifth, by which the others are plain")
	records[1].Key, records[2].TimestampDelta64, records[3].Value = []byte("key"), -70_000, nil
	records[1].TimestampDelta64, records[0].Headers = 5, []kmsg.Header{{Key: "h", Value: []byte("v")}}
	for i := range codecs {
		f.Add(build(kmsg.RecordBatch{}, codecs[0], records...)[headerSize:], uint8(len(records)), uint8(i), uint8(i), i%2 == 1)
	}
	f.Fuzz(func(t *testing.T, body []byte, count, codec, from uint8, appendTime bool) {
		c := codecs[int(codec)%len(codecs)]
		h := kmsg.RecordBatch{LastOffsetDelta: 1 << 20, NumRecords: int32(count), FirstTimestamp: 1 << 40, MaxTimestamp: 1 << 41, Records: c.compress(body)}
		if appendTime {
			h.Attributes = logAppendTime
		}
		data := build(h, c)
		got, want := readAll(t, data, nil, int64(from), noEnd), franzReads(data, nil, int64(from))
		if errors.Is(got.err, ErrDamaged) {
			t.Fatal("the input did not get past the checksum")
		}
		if got.err == nil && want.err == nil && got.next == want.next {
			agree(t, got, want)
		}

		// What franz-go made of it, written properly, must not be refused.
		var proper []kmsg.Record
		for i, r := range want.records {
			proper = append(proper, kmsg.Record{OffsetDelta: int32(i * 100), TimestampDelta64: r.time/1e6 - h.FirstTimestamp, Key: r.key, Value: r.value})
		}
		h.NumRecords = 0
		h.Records = nil
		if len(proper) > 0 {
			data = build(h, c, proper...)
			agree(t, readAll(t, data, nil, 0, noEnd), franzReads(data, nil, 0))
		}
	})
}

// FuzzTransactions takes each byte for a step of one of three producers, and reads
// the log that results from a batch on. What was aborted is known from the script.
func FuzzTransactions(f *testing.F) {
	f.Add([]byte{0, 1, 6, 0, 3, 9, 1, 7, 12, 2, 0, 6, 0, 3}, uint8(2))
	f.Fuzz(func(t *testing.T, script []byte, start uint8) {
		var data []byte
		var aborted []Aborted
		var committed []int64
		from, open := int64(start), map[int64][]int64{}
		// Every transaction ends, since a broker sends nothing past one that is open.
		for i, step := range append(script[:min(len(script), 300):min(len(script), 300)], 3, 4, 5) {
			offset, producer := int64(i), int64(step%3)
			var next []byte
			switch step / 3 % 5 {
			case 0:
				next, open[producer] = inTransaction(producer, offset, "v"), append(open[producer], offset)
			case 1:
				next, committed, open[producer] = marker(producer, offset, commitMarker), append(committed, open[producer]...), nil
			case 2:
				if len(open[producer]) > 0 && offset >= from {
					aborted = append(aborted, Aborted{producer, open[producer][0]})
				}
				next, open[producer] = marker(producer, offset, abortMarker), nil
			case 3:
				next = build(kmsg.RecordBatch{FirstOffset: offset, ProducerID: -1, PartitionLeaderEpoch: int32(step)}, codecs[2*producer], texts("v")...)
				committed = append(committed, offset)
			}
			if offset >= from {
				data = append(data, next...)
			}
		}
		got := readAll(t, data, slices.Clone(aborted), from, noEnd)
		agree(t, got, franzReads(data, aborted, from))
		committed = slices.DeleteFunc(committed, func(offset int64) bool { return offset < from })
		slices.Sort(committed)
		if !slices.EqualFunc(got.records, committed, func(r record, offset int64) bool { return r.offset == offset }) {
			t.Fatalf("got %v, want the offsets %v", got, committed)
		}
	})
}
