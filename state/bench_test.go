package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state/internal/codec"
)

// randomBatch returns rows of keys drawn evenly from a number of keys, in chunks.
func randomBatch(rng *rand.Rand, rows, keys int) (chunks []Keys) {
	for ; rows > 0; rows -= 25_000 {
		chunk := make([]string, min(rows, 25_000))
		for i := range chunk {
			chunk[i] = fmt.Sprintf("user-%07d", rng.IntN(keys))
		}
		chunks = append(chunks, keysOf(chunk...))
	}
	return chunks
}

// count commits one batch of addRows.
func (j *job) count(chunks []Keys) {
	id := j.nextID()
	must(j.t, addRows(j.part, id, j.store.Head().Batch, chunks))
	must(j.t, j.store.Commit(id, nil))
	must(j.t, j.part.Publish(id))
}

// addRows stages a batch that adds each key's rows to a count. The value has
// the count and a sum as varints, as an aggregate's row has, so it grows now and then.
func addRows(part *Part, id, previous BatchID, chunks []Keys) error {
	touched, err := part.Load(id, previous, chunks)
	if err != nil {
		return err
	}
	counts := make([]uint64, touched.Keys.Len())
	for _, groups := range touched.Groups {
		for _, g := range groups {
			counts[g]++
		}
	}
	values := batch.NewBuilder(batch.Bytes)
	values.Grow(len(counts), 8*len(counts))
	var value [2 * binary.MaxVarintLen64]byte
	for i, n := range counts {
		if !touched.Values.IsNull(i) {
			old, _ := binary.Uvarint(touched.Values.Bytes(i))
			n += old
		}
		values.AppendBytes(codec.AppendNumbers(value[:0], n, n*500_000))
	}
	_, err = part.Stage(values.Finish())
	return errors.Join(err, part.AwaitFlush())
}

func (j *job) total() (sum uint64) {
	pin, err := j.store.Pin()
	must(j.t, err)
	defer pin.Release()
	must(j.t, pin.Scan("t", func(_, values *batch.Column) error {
		for i := range values.Len() {
			n, _ := binary.Uvarint(values.Bytes(i))
			sum += n
		}
		return nil
	}))
	return sum
}

// BenchmarkJob is a whole run: open, 5 million rows in 20 batches, a scan, and close.
func BenchmarkJob(b *testing.B) {
	const batches, rows = 20, 250_000
	for _, c := range []struct{ keys, mib int }{{1000, 512}, {1_000_000, 512}, {1_000_000, 16}} {
		b.Run(fmt.Sprintf("keys=%d/MiB=%d", c.keys, c.mib), func(b *testing.B) {
			rng := rand.New(rand.NewPCG(1, 1))
			var input [batches][]Keys
			for i := range input {
				input[i] = randomBatch(rng, rows, c.keys)
			}
			b.ReportAllocs()
			for b.Loop() {
				j := newJob(b, int64(c.mib)<<20)
				for _, chunks := range input {
					j.count(chunks)
				}
				if sum := j.total(); sum != batches*rows {
					b.Fatalf("counted %d rows of %d", sum, batches*rows)
				}
				must(b, j.store.Close())
				j.store.tables, j.store.byName, j.part = nil, nil, nil // the clean-up keeps the job
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batches*rows), "ns/row")
		})
	}
}

func BenchmarkGet(b *testing.B) {
	for _, keys := range []int{1000, 1_000_000} {
		for _, where := range []string{"hot", "evicted"} {
			b.Run(fmt.Sprintf("keys=%d/%s", keys, where), func(b *testing.B) {
				j := newJob(b, 0)
				chunks := randomBatch(rand.New(rand.NewPCG(1, 1)), keys, keys)
				j.count(chunks)
				if where == "evicted" {
					j.flushAll()
					j.store.tuning.memory = 1
				}
				column := chunks[0].Keys
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					if _, found, _, err := j.part.table.Get(column.Bytes(i % column.Len())); !found {
						b.Fatal("not found:", err)
					}
				}
			})
		}
	}
}

// BenchmarkLargeValues is batches that each replace 50,000 values of 16 KiB, with a budget of 64 MiB.
func BenchmarkLargeValues(b *testing.B) {
	j := newJob(b, 64<<20)
	changes := numbered(0, 50_000, "")
	for i := 0; b.Loop(); i++ {
		value := fmt.Sprintf("%*d", 16<<10, i)
		for key := range changes {
			changes[key] = value
		}
		id := j.prepare(changes)
		must(b, j.store.Commit(id, nil))
		must(b, j.part.Publish(id))
	}
	b.ReportMetric(float64(j.store.Stats().PeakMemory>>20), "peak-MiB")
}
