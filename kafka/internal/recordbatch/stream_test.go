package recordbatch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/kafka/internal/pool"
)

// pastTheBuffer returns records that are too many for a decompressor. Each ends in its index.
func pastTheBuffer() []kmsg.Record {
	values := make([]string, largeBuffer/2000+100)
	for i := range values {
		values[i] = strings.Repeat(" ", 2000) + fmt.Sprint(i)
	}
	return texts(values...)
}

func TestLargeBatchIsStreamedInChunks(t *testing.T) {
	records := pastTheBuffer()
	for _, c := range codecs[1:] {
		data := slices.Concat(
			build(kmsg.RecordBatch{}, c, texts("a")...),
			build(kmsg.RecordBatch{FirstOffset: 1, LastOffsetDelta: 9998}, c, records...),
			build(kmsg.RecordBatch{FirstOffset: 10_000}, c, texts("b")...))
		for _, from := range []int64{0, 3000} {
			got := readAll(t, data, nil, from, noEnd)
			agree(t, got, franzReads(data, nil, from))
			if largest := slices.Max(got.chunks); largest > chunkSize*3/2 {
				t.Errorf("%s: a chunk has %d bytes", c.name, largest)
			}
		}
	}
}

func TestStreamingTakesNoMemoryForTheBatch(t *testing.T) {
	const size = 4 * largeBuffer
	zstd := codecs[4]
	data := build(kmsg.RecordBatch{}, zstd, texts(slices.Repeat([]string{strings.Repeat("x", 1<<10)}, size>>10)...)...)
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // empties the pools
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before, records := heap(), 0
	err := NewReader(pool.Adopt(data), data, nil, 0, noEnd).Step(t.Context(), NewDecompressors(1), func(c *Chunk) error {
		if records == 0 {
			if held := heap() - before; held > DecompressorSize {
				t.Errorf("%d bytes are held", held)
			}
		}
		records += c.Len()
		c.Release()
		return nil
	})
	if err != nil || records != size>>10 {
		t.Fatalf("got %d records (%v)", records, err)
	}
}

func TestMalformedLargeBatches(t *testing.T) {
	records, zstd := pastTheBuffer(), codecs[4]
	n := int32(len(records))
	batches := [][]byte{
		build(kmsg.RecordBatch{NumRecords: n + 1}, zstd, records...),
		build(kmsg.RecordBatch{NumRecords: n - 1}, zstd, records...),
	}
	// The offsets start again at the first record of the second piece.
	for i := range records {
		records[i].OffsetDelta = int32(i % (chunkSize/2010 + 1))
	}
	batches = append(batches, build(kmsg.RecordBatch{}, zstd, records...))
	for i, data := range batches {
		if err := readAll(t, data, nil, 0, noEnd).err; !coordinator.IsPermanent(err) {
			t.Errorf("batch %d: got %v", i, err)
		}
	}
}

func TestRefusedRecordIsNotKept(t *testing.T) {
	records := texts("a", "b", "c")
	records[1].Value = bytes.Repeat([]byte("b"), batch.MaxRecordSize+1)
	got := readAll(t, build(kmsg.RecordBatch{}, codecs[4], records...), nil, 0, noEnd)
	if got.String() != "0:a 1:bbbbbbbbbbbbbbbbbbbb 2:c next 3" || got.records[1].refused == nil || slices.Max(got.chunks) > 2*keptOfRefused {
		t.Fatalf("got %v in chunks of %v (%v)", got, got.chunks, got.err)
	}
}

func TestStepsWaitForADecompressor(t *testing.T) {
	one := NewDecompressors(1)
	step := func(ctx context.Context, c codec, emit func(*Chunk) error) error {
		data := build(kmsg.RecordBatch{}, c, texts("a")...)
		return NewReader(pool.Adopt(data), data, nil, 0, math.MaxInt64).Step(ctx, one, emit)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	ignore := func(*Chunk) error { return nil }
	err := step(t.Context(), codecs[1], func(*Chunk) error {
		if err := step(ended, codecs[1], ignore); !errors.Is(err, context.Canceled) {
			t.Errorf("a second compressed batch: got %v", err)
		}
		return step(ended, codecs[0], ignore)
	})
	if err := errors.Join(err, step(t.Context(), codecs[1], ignore)); err != nil {
		t.Fatal(err)
	}
}
