package recordbatch

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/galestream/gale/kafka/internal/pool"
)

const benchRecords = 30_000

// events returns batches of about 16 KiB, the Java producer's default, of JSON
// records of about 100 bytes.
func events(c codec) (data []byte) {
	random := rand.New(rand.NewPCG(1, 1))
	values := make([]string, 150)
	for first := 0; first < benchRecords; first += len(values) {
		for i := range values {
			values[i] = fmt.Sprintf(`{"time":%d,"user":"user%06d","path":"/items/%d","status":200,"bytes":%d,"ok":true}`,
				1_700_000_000_000+int64(first+i), random.IntN(1e6), random.IntN(1e6), random.IntN(1e5))
		}
		data = append(data, build(kmsg.RecordBatch{FirstOffset: int64(first)}, c, texts(values...)...)...)
	}
	return data
}

func consume(t testing.TB, data []byte) {
	count := 0
	for r := NewReader(pool.Adopt(data), data, nil, 0, noEnd); !r.Done(); {
		err := r.Step(t.Context(), decompressors, func(c *Chunk) error {
			records, _ := c.Take(math.MaxInt, math.MaxInt)
			count += len(records.Items)
			records.Release()
			c.Release()
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if count != benchRecords {
		t.Fatalf("read %d records", count)
	}
}

func TestRecordsAreNeitherCopiedNorAllocated(t *testing.T) {
	data := events(codecs[0])
	if allocations := testing.AllocsPerRun(5, func() { consume(t, data) }); allocations > benchRecords/100 {
		t.Errorf("%v allocations for %d records", allocations, benchRecords)
	}
	err := NewReader(pool.Adopt(data), data, nil, 0, noEnd).Step(t.Context(), decompressors, func(c *Chunk) error {
		if records, _ := c.Take(math.MaxInt, math.MaxInt); &records.Data[0] != &data[0] {
			t.Error("the records do not point into the fetch buffer")
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func BenchmarkReader(b *testing.B) {
	for _, c := range codecs {
		b.Run(c.name, func(b *testing.B) {
			data := events(c)
			b.ReportAllocs()
			for b.Loop() {
				consume(b, data)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/benchRecords, "ns/record")
		})
	}
}
