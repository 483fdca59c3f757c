// Package digest sums up a job's result in a form that does not depend on the order of its rows.
// The Java class Digest computes the same.
package digest

import (
	"fmt"
	"io"
	"maps"
	"slices"
)

// Sum is the number of some rows, and the wrapping sum of their hashes.
type Sum struct{ Rows, Hash int64 }

// Digest has a Sum for each window, by its start in milliseconds. A job without windows has only window 0.
type Digest map[int64]Sum

// Add adds a row. Every workload's rows fit a text and two numbers.
func (d Digest) Add(window int64, text string, a, b int64) {
	hash := uint64(0xcbf29ce484222325) // FNV-1a
	for i := range len(text) {
		hash = (hash ^ uint64(text[i])) * 0x100000001b3
	}
	sum := d[window]
	d[window] = Sum{sum.Rows + 1, sum.Hash + int64(Mix(Mix(Mix(hash)+uint64(a))+uint64(b)))}
}

// Mix is SplitMix64's finalizer.
func Mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// Rows counts the rows of all windows.
func (d Digest) Rows() (n int64) {
	for _, sum := range d {
		n += sum.Rows
	}
	return n
}

// Print writes the lines that the harness reads.
func (d Digest) Print(w io.Writer) {
	for window, sum := range d {
		fmt.Fprintln(w, "digest", window, sum.Rows, sum.Hash)
	}
}

// Check returns an error unless d is the same as want in all windows up to the one that starts at last.
func (d Digest) Check(want Digest, last int64) error {
	windows := slices.AppendSeq(slices.Collect(maps.Keys(d)), maps.Keys(want))
	slices.Sort(windows)
	for _, window := range windows {
		if got, want := d[window], want[window]; window <= last && got != want {
			return fmt.Errorf("window %d has %d rows with hash %x; want %d with %x",
				window, got.Rows, uint64(got.Hash), want.Rows, uint64(want.Hash))
		}
	}
	return nil
}
