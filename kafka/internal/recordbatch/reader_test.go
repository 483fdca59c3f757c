package recordbatch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/kafka/internal/pool"
)

func TestWhatIsRead(t *testing.T) {
	empty := func(first int64, lastDelta int32, attributes int16) []byte {
		return build(kmsg.RecordBatch{FirstOffset: first, LastOffsetDelta: lastDelta, Attributes: attributes, ProducerID: 7}, codecs[0])
	}
	thinned := build(kmsg.RecordBatch{FirstOffset: 10, LastOffsetDelta: 9}, codecs[0],
		kmsg.Record{OffsetDelta: 2, Value: []byte("a")}, kmsg.Record{OffsetDelta: 5, Value: []byte("b")})
	for _, c := range []struct {
		name      string
		batches   [][]byte
		aborted   []Aborted
		from, end int64
		want      string
	}{
		{"from inside a batch", [][]byte{plain(0, "a", "b", "c")}, nil, 2, noEnd, "2:c next 3"},
		{"from past a batch", [][]byte{plain(0, "a")}, nil, 5, noEnd, "next 5"},
		{"empty batches in a row", [][]byte{empty(0, 4, 0), empty(5, 0, 1), plain(9, "a"), empty(10, 2, 0)}, nil, 0, noEnd, "9:a next 13"},
		{"compacted at both ends", [][]byte{thinned}, nil, 0, noEnd, "12:a 15:b next 20"},
		{"from past a batch's last record", [][]byte{thinned}, nil, 16, noEnd, "next 20"},
		{"up to an end", [][]byte{plain(0, "a"), plain(1, "b")}, nil, 0, 1, "0:a next 1"},
		{"an end in a gap", [][]byte{plain(0, "a"), plain(9, "b")}, nil, 0, 4, "0:a next 4"},
		{"an emptied marker", [][]byte{empty(0, 0, 0x30), plain(1, "a")}, nil, 0, noEnd, "1:a next 2"},
		{
			"one producer commits, aborts and commits",
			[][]byte{
				inTransaction(7, 0, "a"), marker(7, 1, commitMarker), inTransaction(7, 2, "x"), inTransaction(7, 3, "x"),
				marker(7, 4, abortMarker), inTransaction(7, 5, "b"), marker(7, 6, commitMarker),
			},
			[]Aborted{{7, 2}}, 0, noEnd, "0:a 5:b next 7",
		},
		{
			"aborts that are listed out of order, one begun earlier",
			[][]byte{
				inTransaction(7, 5, "x"), inTransaction(8, 6, "a"), marker(7, 7, abortMarker), inTransaction(7, 8, "b"),
				marker(7, 9, commitMarker), inTransaction(7, 10, "x"), plain(11, "c"),
			},
			[]Aborted{{7, 10}, {7, 1}}, 5, noEnd, "6:a 8:b 11:c next 12",
		},
	} {
		if got := readAll(t, slices.Concat(c.batches...), c.aborted, c.from, c.end); got.err != nil || got.String() != c.want {
			t.Errorf("%s: got %v (%v), want %s", c.name, got, got.err, c.want)
		}
	}
}

func TestCutOffLastBatchIsLeftForTheNextFetch(t *testing.T) {
	whole, last := plain(0, "a"), plain(1, "b", "c")
	for n := range last {
		if got := readAll(t, slices.Concat(whole, last[:n]), nil, 0, noEnd); got.err != nil || got.String() != "0:a next 1" {
			t.Fatalf("cut after %d bytes: got %v (%v)", n, got, got.err)
		}
	}
}

func TestAnyFlippedBitUnderTheChecksumIsFound(t *testing.T) {
	good := plain(0, "some", "records")
	for bit := atCRC * 8; bit < len(good)*8; bit++ {
		bad := bytes.Clone(good)
		bad[bit/8] ^= 1 << (bit % 8)
		if got := readAll(t, bad, nil, 0, noEnd); !errors.Is(got.err, ErrDamaged) || len(got.records) > 0 {
			t.Fatalf("bit %d: got %v (%v)", bit, got, got.err)
		}
	}
}

func TestTimes(t *testing.T) {
	for _, c := range []struct {
		name   string
		header kmsg.RecordBatch
		delta  int64
		want   int64
	}{
		{"create time", kmsg.RecordBatch{FirstTimestamp: 1000, MaxTimestamp: 9000}, -5, 995e6},
		{"log append time", kmsg.RecordBatch{FirstTimestamp: 1000, MaxTimestamp: 9000, Attributes: 8}, 5, 9000e6},
		{"none", kmsg.RecordBatch{FirstTimestamp: -1, MaxTimestamp: -1}, 0, 0},
		{"microseconds by mistake", kmsg.RecordBatch{FirstTimestamp: 1_700_000_000_000_000}, 0, math.MaxInt64 / 1_000_000 * 1_000_000},
	} {
		got := readAll(t, build(c.header, codecs[0], kmsg.Record{TimestampDelta64: c.delta}), nil, 0, noEnd)
		if len(got.records) != 1 || got.records[0].time != c.want {
			t.Errorf("%s: got %+v (%v), want time %d", c.name, got.records, got.err, c.want)
		}
	}
}

func TestMalformedBatchesArePermanentErrors(t *testing.T) {
	none := codecs[0]
	cases := map[string][]byte{
		"format 0":              (&kmsg.MessageV0{MessageSize: 15, Value: []byte("a")}).AppendTo(nil),
		"format 1":              (&kmsg.MessageV1{Magic: 1, MessageSize: 23, Value: []byte("a")}).AppendTo(nil),
		"does not fit":          build(kmsg.RecordBatch{NumRecords: math.MaxInt32}, none, texts("a")...),
		"more records":          build(kmsg.RecordBatch{NumRecords: 1}, none, texts("a", "b")...),
		"lengths or offsets":    build(kmsg.RecordBatch{}, none, kmsg.Record{OffsetDelta: 1}, kmsg.Record{OffsetDelta: 1}),
		"out of range":          plain(math.MaxInt64, "a"),
		"codec 6":               build(kmsg.RecordBatch{Attributes: 6}, none, texts("a")...),
		"marker cannot be read": build(kmsg.RecordBatch{Attributes: 0x30}, none, texts("a")...),
	}
	check := func(data []byte, want string) {
		t.Helper()
		err := readAll(t, data, nil, 0, noEnd).err
		if !coordinator.IsPermanent(err) || !strings.Contains(err.Error(), want) || errors.Is(err, io.EOF) {
			t.Errorf("got %v, want a permanent error with %q", err, want)
		}
	}
	for want, data := range cases {
		check(data, want)
	}
	for _, c := range codecs[1:] {
		body := c.compress(bytes.Repeat([]byte("abc"), 100))
		for _, n := range []int{0, 3, len(body) - 9} {
			check(build(kmsg.RecordBatch{NumRecords: 1, Records: body[:n]}, c), "malformed")
		}
	}
}

func TestBatchThatInflatesPastTheLimitIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("decompresses hundreds of megabytes")
	}
	piece := make([]byte, 1<<20)
	for _, c := range codecs[1:] {
		// Every format but the bare snappy block can be chained, and that one states its size.
		one := c.compress(piece)
		bomb := bytes.Repeat(one, 4096)
		switch c.name {
		case "snappy":
			bomb = binary.AppendUvarint(nil, 1<<30)
		case "framed snappy":
			bomb = append(one, bytes.Repeat(one[16:], maxDecompressed>>20)...)
		}
		data := slices.Concat(
			build(kmsg.RecordBatch{}, c, texts("a")...),
			build(kmsg.RecordBatch{FirstOffset: 1, LastOffsetDelta: 2, NumRecords: 3, Records: bomb}, c),
			build(kmsg.RecordBatch{FirstOffset: 4}, c, texts("b")...))
		got := readAll(t, data, nil, 0, noEnd)
		if got.err != nil || got.String() != "0:a 1: 4:b next 5" {
			t.Fatalf("%s: got %v (%v)", c.name, got, got.err)
		}
		if cause := fmt.Sprint(got.records[1].refused); !strings.Contains(cause, "3 records at offsets 1 to 3") || !strings.Contains(cause, "128 MiB") {
			t.Errorf("%s: the cause is %s", c.name, cause)
		}
	}
}

func TestOversizedKeyIsRefused(t *testing.T) {
	records := texts("a", "b", "c", "d", "e", "f")
	records[4].Key = make([]byte, batch.MaxRecordSize+1)
	got := readAll(t, build(kmsg.RecordBatch{}, codecs[0], records...), nil, 0, noEnd)
	if got.String() != "0:a 1:b 2:c 3:d 4:e 5:f next 6" || len(got.records[4].key) != keptOfRefused {
		t.Fatalf("got %v (%v)", got, got.err)
	}
	for i, r := range got.records {
		if (r.refused != nil) != (i == 4) {
			t.Errorf("record %d: refusal %v", i, r.refused)
		}
	}
}

func TestPartOfAChunkHasOnlyItsOwnData(t *testing.T) {
	data := plain(0, "one", "two", "three")
	err := NewReader(pool.Adopt(data), data, nil, 0, noEnd).Step(t.Context(), decompressors, func(c *Chunk) error {
		c.Take(1, math.MaxInt)
		if records, size := c.Take(5, 1); string(records.Data) != "two" || string(records.Value(0)) != "two" || size != 3 {
			t.Errorf("got %+v, of size %d", records, size)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// randomLog returns batches of mixed sizes and codecs with gaps, and their records.
func randomLog(random *rand.Rand, batches, largest int) (data []byte, want []record) {
	blob := func(size int) []byte {
		if random.IntN(10) == 0 {
			return nil
		}
		return bytes.Repeat([]byte{byte(random.Uint32())}, random.IntN(size))
	}
	var first int64
	for range batches {
		var records []kmsg.Record
		delta := int32(0)
		for range 1 + random.IntN(1+largest>>random.IntN(12)) {
			r := kmsg.Record{OffsetDelta: delta, TimestampDelta64: random.Int64N(2000) - 1000, Key: blob(20), Value: blob(400)}
			if random.IntN(5) == 0 {
				r.Headers = []kmsg.Header{{Key: "header", Value: blob(30)}}
			}
			records = append(records, r)
			want = append(want, record{first + int64(delta), (5000 + r.TimestampDelta64) * 1e6, r.Key, r.Value, nil})
			delta += 1 + random.Int32N(2)
		}
		data = append(data, build(kmsg.RecordBatch{FirstOffset: first, FirstTimestamp: 5000}, codecs[random.IntN(len(codecs))], records...)...)
		first += int64(delta)
	}
	return data, want
}

func TestRandomLogs(t *testing.T) {
	for seed := range uint64(10) {
		if testing.Short() && seed == 2 {
			break
		}
		random := rand.New(rand.NewPCG(seed, 0))
		data, want := randomLog(random, 30, 5000)
		want = want[random.IntN(len(want)):]
		got := readAll(t, data, nil, want[0].offset, noEnd)
		if got.err != nil || !reflect.DeepEqual(got.records, want) {
			t.Fatalf("seed %d: got %d records (%v), which are not the %d that were written", seed, len(got.records), got.err, len(want))
		}
	}
}

func TestChunksAreOfEvenSize(t *testing.T) {
	if testing.Short() {
		t.Skip("it compresses and reads 30 MB")
	}
	for _, c := range codecs {
		for _, perBatch := range []int{10, 3000, 10_000} {
			one := build(kmsg.RecordBatch{}, c, texts(slices.Repeat([]string{strings.Repeat("x", 100)}, perBatch)...)...)
			var data []byte
			for first := 0; first < 20_000; first += perBatch {
				data = append(binary.BigEndian.AppendUint64(data, uint64(first)), one[8:]...)
			}
			chunks := readAll(t, data, nil, 0, noEnd).chunks
			chunks = chunks[:len(chunks)-1]
			if slices.Min(chunks) < chunkSize/2 || slices.Max(chunks) > chunkSize*3/2 {
				t.Errorf("%s, %d records a batch: chunks of %v", c.name, perBatch, chunks)
			}
		}
	}
}

func TestEachChunkHasItsBatchesEpoch(t *testing.T) {
	inEpoch := func(epoch int32, first int64) []byte {
		return build(kmsg.RecordBatch{FirstOffset: first, PartitionLeaderEpoch: epoch}, codecs[0], texts("a")...)
	}
	data := slices.Concat(inEpoch(0, 0), inEpoch(0, 1), inEpoch(3, 2), inEpoch(4, 3), inEpoch(6, 9))
	for end, want := range map[int64]string{noEnd: "2:0 3:3 4:4 10:6 ", 4: "2:0 3:3 4:4 ", 7: "2:0 3:3 7:-1 "} {
		var got string
		for r := NewReader(pool.Adopt(data), data, nil, 0, end); !r.Done(); {
			if err := r.Step(t.Context(), decompressors, func(c *Chunk) error { got += fmt.Sprintf("%d:%d ", c.Next, c.Epoch); return nil }); err != nil {
				t.Fatal(err)
			}
		}
		if got != want {
			t.Errorf("up to %d: got %s, want %s", end, got, want)
		}
	}
}
