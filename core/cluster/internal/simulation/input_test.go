package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/memlog"
)

// A fate is what must become of a record.
type fate int

const (
	counted fate = iota
	filtered
	blank
	broken   // it is no JSON
	rejected // by the function
	fates
)

const lateness = 5 * time.Second

// A record's key is always in one partition, so its rows have an order. Times count from the Unix epoch.
type record struct {
	id, v             int64
	partition, offset int
	key               string
	fate              fate
	// limit is its partition's watermark as it comes. No partition is ever idle, so the stream's is no higher.
	time, limit time.Duration
}

// input is the job's source, and says by itself what must become of each record.
type input struct {
	log     *memlog.Log
	keys    int
	records []record
	// chunks has the records in the pieces in which they are to come.
	chunks [][]record
	ending ending
	// Each partition's next offset and largest time.
	next    []int
	largest []time.Duration
}

// newInput draws the records. The last chunk closes the windows of all before, unless the job is to be finished.
func newInput(rng *rand.Rand, finished bool) *input {
	partitions := 1 + rng.IntN(3)
	in := &input{log: memlog.New("in", partitions), keys: partitions + rng.IntN(8), next: make([]int, partitions), largest: make([]time.Duration, partitions)}
	// A fault follows each chunk. Most schedules are short, so that more of them can be run.
	chunks := make([][]record, []int{1, 1, 2, 2, 2, 2, 3, 6}[rng.IntN(8)])
	now := 100 * time.Second
	for i := range chunks {
		for range 1 + rng.IntN(20) {
			now += seconds(rng, 0, 2)
			f := counted
			if n := fate(rng.IntN(25)); n < fates {
				f = n
			}
			behind := seconds(rng, 0, 5)
			if rng.IntN(4) == 0 {
				behind = seconds(rng, 0, 30)
			}
			chunks[i] = append(chunks[i], in.add(rng.IntN(in.keys), now-behind, 1+rng.Int64N(50), f))
		}
	}
	if !finished {
		now += time.Hour
	}
	var last []record
	for partition := range in.next {
		last = append(last, in.add(partition, now, 1, counted))
	}
	in.chunks = append(chunks, last)
	in.ending = ending{watermark: now - lateness, finished: finished}
	return in
}

func (in *input) add(key int, at time.Duration, v int64, f fate) record {
	p := key % len(in.next)
	r := record{
		id: int64(len(in.records)), v: v, partition: p, offset: in.next[p], key: fmt.Sprint("k", key), fate: f,
		time: at, limit: in.largest[p] - lateness,
	}
	if f != blank && f != broken {
		in.largest[p] = max(in.largest[p], at)
	}
	in.next[p]++
	in.records = append(in.records, r)
	return r
}

func (r record) text() string {
	at := time.Unix(0, int64(r.time)).UTC().Format(time.RFC3339)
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
