package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/memlog"
)

// A fate is what must become of a record.
type fate int

const (
	counted fate = iota
	filtered
	blank
	broken   // it is no JSON
	rejected // by the function
	late     // for its window, and counted by the other steps
)

// Times are in seconds.
const lateness, windowSize = 5, 20

// A record's key is always in one partition, so its rows have an order.
type record struct {
	id, time, v       int64
	partition, offset int
	key               string
	fate              fate
}

// input is the job's source, and says by itself what must become of each record.
type input struct {
	log  *memlog.Log
	keys int
	// windows is set if the pipeline has them. Otherwise no record is late.
	windows bool
	records []record
	// Each partition's next offset and largest time.
	next    []int
	largest []int64
}

func newInput(rng *rand.Rand, windows bool) *input {
	partitions := 1 + rng.IntN(3)
	return &input{log: memlog.New("in", partitions), keys: partitions + rng.IntN(8), windows: windows, next: make([]int, partitions), largest: make([]int64, partitions)}
}

func (in *input) chunks(rng *rand.Rand) [][]record {
	chunks, now := make([][]record, 3+rng.IntN(5)), int64(100)
	for i := range chunks {
		for range 1 + rng.IntN(20) {
			now += rng.Int64N(3)
			f := counted
			if n := rng.IntN(25); n < int(late) {
				f = fate(n)
			}
			chunks[i] = append(chunks[i], in.add(rng.IntN(in.keys), now-rng.Int64N(lateness+windowSize), 1+rng.Int64N(50), f))
		}
	}
	return chunks
}

// closingTime is past the end of every window that the chunks touch.
const closingTime = 10_000

// last returns a record for each partition that closes the windows of all before.
func (in *input) last() (records []record) {
	for partition := range in.next {
		records = append(records, in.add(partition, closingTime, 1, counted))
	}
	return records
}

func (in *input) add(key int, time, v int64, f fate) record {
	p := key % len(in.next)
	if f != blank && f != broken {
		if end := time - time%windowSize + windowSize; f == counted && in.windows && end <= in.largest[p]-lateness {
			f = late
		}
		in.largest[p] = max(in.largest[p], time)
	}
	r := record{id: int64(len(in.records)), time: time, v: v, partition: p, offset: in.next[p], key: fmt.Sprint("k", key), fate: f}
	in.next[p]++
	in.records = append(in.records, r)
	return r
}

func (r record) text() string {
	at := time.Unix(r.time, 0).UTC().Format(time.RFC3339)
	text := fmt.Sprintf(`{"id":%d,"key":%q,"time":%q,"v":%d,"keep":%t,"bad":%t}`, r.id, r.key, at, r.v, r.fate != filtered, r.fate == rejected)
	switch r.fate {
	case blank:
		return ""
	case broken:
		return text[:len(text)/2]
	}
	return text
}

func (in *input) feed(records []record) {
	for _, r := range records {
		in.log.Append(r.partition, r.text())
	}
}

// source is a process's way to the input.
type source struct {
	coordinator.Source
	p *process
}

func (s source) Open(ctx context.Context, share coordinator.Share) (coordinator.Reader, error) {
	inner, err := s.Source.Open(ctx, share)
	return reader{inner, inner.(coordinator.Lister), s.p}, err
}

type reader struct {
	coordinator.Reader
	coordinator.Lister
	p *process
}

func (r reader) Read(ctx context.Context, limit coordinator.Limit, emit func(*batch.Records)) (coordinator.Progress, error) {
	if err := r.p.wait(ctx, "reads input"); err != nil {
		return coordinator.Progress{}, err
	}
	// What is at hand differs from one attempt to the next.
	limit.Rows = max(limit.Rows-r.p.world.IntN(3), 1)
	progress, err := r.Reader.Read(ctx, limit, emit)
	if r.p.world.befalls("source failed") {
		return progress, errMishap
	}
	return progress, err
}
