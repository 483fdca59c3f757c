// Package workload generates the benchmark's inputs, and works out the right results without parsing them.
//
// Record i of an input is a function of i alone, and so is its partition. So the
// result is known wherever an engine stops.
package workload

import (
	"iter"
	"math"
	"strconv"
	"time"

	"github.com/galestream/gale/bench/internal/digest"
)

// The windows of all workloads but Orders, and the size of a ranking.
const (
	Window   = 10 * time.Second
	Slide    = 2 * time.Second
	Lateness = time.Second
	Top      = 10
)

const (
	// Version is part of a kept topic's name. Raise it when any record changes.
	Version = 2

	seed      = 0x67616c65
	epoch     = 1_767_225_600_000 // 2026-01-01
	perMilli  = 10                // records in a millisecond of event time
	windowLen = int64(Window / time.Millisecond)
	slideLen  = int64(Slide / time.Millisecond)
)

// A Generator is an input, and a job's result for it.
type Generator interface {
	// Append appends record i.
	Append(dst []byte, i int64) []byte
	// Want returns the result for a prefix. Windows that start after last are left out: they may be open.
	Want(read Prefix) (want digest.Digest, last int64)
}

// A Keyed input has record keys, which decide the partitions.
type Keyed interface {
	// AppendKey appends the key of record i.
	AppendKey(dst []byte, i int64) []byte
	// Partition returns the partition of record i.
	Partition(i int64) int
}

// A Span is the records that were read from one partition: First, First+Step and so on.
type Span struct{ First, Step, Records int64 }

// Prefix has a span for each partition. A record counts once for each span that has it.
type Prefix []Span

// Records returns their total.
func (p Prefix) Records() (n int64) {
	for _, span := range p {
		n += span.Records
	}
	return n
}

// all yields the indexes of the records, partition by partition.
func (p Prefix) all() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for _, span := range p {
			for n := range span.Records {
				if !yield(span.First + n*span.Step) {
					return
				}
			}
		}
	}
}

// lastClosed returns the latest start of a window that every partition's watermark has passed.
func (p Prefix) lastClosed() int64 {
	slowest := int64(math.MaxInt64)
	for _, span := range p {
		slowest = min(slowest, span.First+(span.Records-1)*span.Step)
	}
	return Time(slowest) - Lateness.Milliseconds() - windowLen - 1
}

// Time returns record i's event time, in milliseconds.
func Time(i int64) int64 { return epoch + i/perMilli }

// random is a record's own stream of numbers, from SplitMix64.
type random uint64

func randomFor(i int64) random { return random(digest.Mix(uint64(i) ^ seed<<32)) }

func (r *random) next() uint64 {
	*r += 0x9e3779b97f4a7c15
	return digest.Mix(uint64(*r))
}

func (r *random) below(n int64) int64 { return int64(r.next() % uint64(n)) }

// zipf draws from 0 to n-1 by the continuous form of Zipf's law with exponent 1:
// the chance of k is in proportion to log(1 + 1/(k+1)).
func (r *random) zipf(n int64) int64 {
	u := float64(r.next()>>11) / (1 << 53)
	return min(n, int64(math.Exp(u*math.Log(float64(n+1))))) - 1
}

func (r *random) pick(choices ...string) string { return choices[r.below(int64(len(choices)))] }

// number appends a text and then a number.
func number(dst []byte, text string, n int64) []byte {
	return strconv.AppendInt(append(dst, text...), n, 10)
}

func text(dst []byte, texts ...string) []byte {
	for _, t := range texts {
		dst = append(dst, t...)
	}
	return dst
}
